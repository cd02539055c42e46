//! What a back end finds for each point of a range.

use std::ops::Range;

use crate::numeric::simd::tile::TILE_ROWS;

/// Each slice has a number for each point. Those that can be written to are padded to whole tiles.
pub struct ResponsibilityTable {
    /// It starts at a multiple of [`TILE_ROWS`].
    pub rows: Range<usize>,
    stride: usize,
    log_densities: Vec<f64>,
    responsibilities: Vec<f64>,
    scores: Vec<f64>,
}

impl ResponsibilityTable {
    /// With a place for this many kernels and factor scores.
    pub fn new(rows: Range<usize>, kernels: usize, scores: usize) -> Self {
        let stride = rows.len().next_multiple_of(TILE_ROWS).max(TILE_ROWS);
        let zeros = |count: usize| vec![0.0; count * stride];
        Self {
            rows,
            stride,
            log_densities: zeros(1),
            responsibilities: zeros(kernels),
            scores: zeros(scores),
        }
    }

    /// ln p.
    pub fn log_densities(&self) -> &[f64] {
        &self.log_densities[..self.rows.len()]
    }

    /// P(kernel k | y).
    pub fn responsibilities(&self, k: usize) -> &[f64] {
        &self.padded_responsibilities(k)[..self.rows.len()]
    }

    #[inline(always)]
    pub fn padded_responsibilities(&self, k: usize) -> &[f64] {
        &self.responsibilities[k * self.stride..][..self.stride]
    }

    #[inline(always)]
    pub fn padded_scores(&self, j: usize) -> &[f64] {
        &self.scores[j * self.stride..][..self.stride]
    }

    #[inline(always)]
    pub(super) fn has_scores(&self) -> bool {
        !self.scores.is_empty()
    }

    #[inline(always)]
    pub(super) fn log_densities_mut(&mut self) -> &mut [f64] {
        &mut self.log_densities
    }

    #[inline(always)]
    pub(super) fn responsibilities_mut(&mut self, k: usize) -> &mut [f64] {
        &mut self.responsibilities[k * self.stride..][..self.stride]
    }

    #[inline(always)]
    pub(super) fn all_responsibilities_mut(&mut self) -> impl Iterator<Item = &mut [f64]> {
        self.responsibilities.chunks_exact_mut(self.stride)
    }

    #[inline(always)]
    pub(super) fn scores_mut(&mut self, j: usize) -> &mut [f64] {
        &mut self.scores[j * self.stride..][..self.stride]
    }
}
