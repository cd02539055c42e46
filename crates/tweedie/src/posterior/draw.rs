//! A draw from the posterior mixture: first a kernel, then a point of its normal law.

use rand::RngExt;
use rand_distr::StandardNormal;
use tweedie_kde::density::e_step::responsibilities::Responsibilities;
use tweedie_kde::numeric::columns::Columns;
use tweedie_kde::numeric::random;
use tweedie_kde::numeric::simd::triangle::{self, at, size};
use tweedie_kde::numeric::simd::{Lanes, Simd};

use crate::conjugate::Posterior;

/// Fills `normals`, and returns a uniform variate. Each row has a stream of its own.
pub fn variates(seed: u64, row: u64, normals: &mut [f64]) -> f64 {
    let mut generator = random::stream(seed, row);
    normals.fill_with(|| generator.sample(StandardNormal));
    generator.random()
}

pub struct Draw<S: Simd> {
    pub place: Vec<Lanes<S>>,
    /// For each row, d normal variates and a uniform one.
    variates: Columns,
    covariance: Vec<Lanes<S>>,
}

impl<S: Simd> Draw<S> {
    #[inline(always)]
    pub fn new(simd: S, d: usize, seed: u64, rows: impl Iterator<Item = u64>) -> Self {
        let (mut all, mut own) = (Columns::new(d + 1), vec![0.0; d + 1]);
        for row in rows {
            own[d] = variates(seed, row, &mut own[..d]);
            all.push(&own);
        }
        Self { place: Lanes::zeros(simd, d), variates: all, covariance: Lanes::zeros(simd, size(d)) }
    }

    #[inline(always)]
    pub fn take<const D: usize>(
        &mut self,
        responsibilities: &Responsibilities<S, D>,
        posterior: &Posterior<S, D>,
        row: usize,
    ) {
        let (simd, d, moments) = (responsibilities.simd, responsibilities.dimensions(), &posterior.moments);
        let mut left = self.variates.load(simd, row, d);
        for (k, &share) in responsibilities.of_kernels.iter().enumerate() {
            let chosen = !left.below(0.0) & share.above(0.0);
            for a in 0..d {
                self.place[a] = chosen.select(moments.vectors[k * d + a], self.place[a]);
            }
            for entry in 0..size(d) {
                self.covariance[entry] =
                    chosen.select(moments.matrices[k * size(d) + entry], self.covariance[entry]);
            }
            left = left - share;
        }
        // A coordinate without variance is given a token one, so that it can be factorised, and does not move.
        for a in 0..d {
            self.covariance[at(a, a)] = self.covariance[at(a, a)].max(TOKEN_VARIANCE);
        }
        triangle::factorise(d, &mut self.covariance);
        for a in 0..d {
            let mut offset = self.variates.load(simd, row, a) / self.covariance[at(a, a)];
            for b in 0..a {
                offset = self.covariance[at(a, b)].mul_add(self.variates.load(simd, row, b), offset);
            }
            self.place[a] += offset.abs().above(1e3 * TOKEN_VARIANCE.sqrt()).select(offset, 0.0);
        }
    }
}

const TOKEN_VARIANCE: f64 = 1e-280;
