//! The two matrix products of one tile of kernels with one panel of rows, with rows in lanes.
//!
//! With e a row's offset from the tile's centre and δ a kernel's, the first gives the exponents
//! e·δ − |δ|²/2 + ln weight, and the second the sums of their heights times δ and its products.

use super::Order;
use super::tree::{Quad, TILE, Tile};
use crate::numeric::simd::{Lanes, Simd, WIDEST};

/// Vectors in a panel. Four by two sums keep the multipliers busy; with four by three, AVX2 spills registers.
const VECTORS: usize = 2;
/// With this many registers, two quads are summed at once, which halves the loads of the panel.
const REGISTERS_FOR_PAIRS: usize = 32;
/// A multiple of this many rows fills whole panels on every processor.
pub const WIDEST_PANEL: usize = VECTORS * WIDEST;

/// One number for each row of a panel.
type Line<S> = [Lanes<S>; VECTORS];
pub type Numbers = [f64; WIDEST_PANEL];

pub struct Panel<S: Simd> {
    simd: S,
    /// e, by coordinate.
    pub offsets: Vec<Numbers>,
    loaded: Vec<Line<S>>,
    /// By kernel: the exponents, and then the heights.
    heights: Vec<Line<S>>,
    weighted: Vec<Line<S>>,
    /// Each row's greatest exponent, to which its heights are relative.
    pub peaks: Numbers,
    /// Σ height
    pub masses: Numbers,
    /// Σ height·δ, for each coordinate and feature.
    pub first: Vec<Numbers>,
    /// Σ height·δₐ², or the lower triangle of Σ height·δδᵀ in a square of whole quads.
    pub second: Vec<Numbers>,
}

impl<S: Simd> Panel<S> {
    pub const ROWS: usize = VECTORS * Lanes::<S>::COUNT;

    /// For `width` coordinates, and `first` and `second` sums.
    #[inline(always)]
    pub fn new(simd: S, width: usize, first: usize, second: usize) -> Self {
        let (line, numbers) = ([Lanes::splat(simd, 0.0); VECTORS], [0.0; WIDEST_PANEL]);
        Self {
            simd,
            offsets: vec![numbers; width],
            loaded: vec![line; width],
            heights: vec![line; TILE],
            weighted: vec![line; TILE],
            peaks: numbers,
            masses: numbers,
            first: vec![numbers; first],
            second: vec![numbers; second],
        }
    }

    /// Fills `peaks` from `offsets`.
    #[inline(always)]
    pub fn find_exponents(&mut self, tile: &Tile) {
        for (line, numbers) in self.loaded.iter_mut().zip(&self.offsets) {
            for v in 0..VECTORS {
                line[v] = Lanes::load(self.simd, &numbers[v * Lanes::<S>::COUNT..]);
            }
        }
        let (count, mut peaks) = (tile.biases.len() / 4, [Lanes::splat(self.simd, f64::MIN); VECTORS]);
        for at in (0..paired::<S>(count)).step_by(2) {
            self.find_exponents_of::<2>(tile, at, &mut peaks);
        }
        for at in paired::<S>(count)..count {
            self.find_exponents_of::<1>(tile, at, &mut peaks);
        }
        store(&peaks, &mut self.peaks);
    }

    /// Those of `QUADS` times four kernels, from the quad `at` on.
    #[inline(always)]
    fn find_exponents_of<const QUADS: usize>(&mut self, tile: &Tile, at: usize, peaks: &mut Line<S>) {
        let (blocks, biases) = (tile.offsets.as_chunks::<4>().0, tile.biases.as_chunks::<4>().0);
        let mut sums = [[*peaks; 4]; QUADS];
        for (sums, bias) in sums.iter_mut().zip(&biases[at..][..QUADS]) {
            for k in 0..4 {
                sums[k] = [Lanes::splat(self.simd, bias[k]); VECTORS];
            }
        }
        for (strip, lines) in self.loaded.as_chunks::<4>().0.iter().enumerate() {
            let blocks = &blocks[strip * biases.len() + at..][..QUADS];
            for a in 0..4 {
                for (sums, block) in sums.iter_mut().zip(blocks) {
                    add_outer(sums, [block[0][a], block[1][a], block[2][a], block[3][a]], &lines[a]);
                }
            }
        }
        for (sums, exponents) in sums.iter().zip(&mut self.heights.as_chunks_mut::<4>().0[at..][..QUADS]) {
            *exponents = *sums;
            for v in 0..VECTORS {
                peaks[v] = peaks[v].max(sums[0][v].max(sums[1][v]).max(sums[2][v].max(sums[3][v])));
            }
        }
    }

    /// Then fills `masses`, `first` and `second`. `squares` holds the strips of δₐ² for [`Order::Diagonal`].
    #[inline(always)]
    pub fn sum_moments(&mut self, tile: &Tile, order: Order, squares: &[Quad]) {
        let (simd, count) = (self.simd, tile.biases.len());
        let heights = &mut self.heights[..count];
        for v in 0..VECTORS {
            let peak = Lanes::load(simd, &self.peaks[v * Lanes::<S>::COUNT..]);
            let mut mass = Lanes::splat(simd, 0.0);
            for lines in heights.as_chunks_mut::<4>().0 {
                let mut four = [peak; 4];
                for k in 0..4 {
                    four[k] = lines[k][v] - peak;
                }
                let four = Lanes::rough_exps(four);
                for k in 0..4 {
                    lines[k][v] = four[k];
                }
                mass += (four[0] + four[1]) + (four[2] + four[3]);
            }
            mass.store(&mut self.masses[v * Lanes::<S>::COUNT..]);
        }
        multiply(simd, &tile.offsets, heights, &mut self.first);
        match order {
            Order::First => {}
            Order::Diagonal => multiply(simd, squares, heights, &mut self.second),
            Order::Full => {
                let weighted = &mut self.weighted[..count];
                for (a, row) in self.second.chunks_exact_mut(self.offsets.len()).enumerate() {
                    let strip = &tile.offsets[a / 4 * count..];
                    for ((weighted, heights), quad) in weighted.iter_mut().zip(&*heights).zip(strip) {
                        for v in 0..VECTORS {
                            weighted[v] = heights[v] * quad[a % 4];
                        }
                    }
                    multiply(simd, &tile.offsets, weighted, &mut row[..(a + 1).next_multiple_of(4)]);
                }
            }
        }
    }
}

/// `into[a] = Σₖ strips[k][a]·lines[k]`, for as many coordinates a as `into` holds.
#[inline(always)]
fn multiply<S: Simd>(simd: S, strips: &[Quad], lines: &[Line<S>], into: &mut [Numbers]) {
    let into = into.as_chunks_mut::<4>().0;
    for at in (0..paired::<S>(into.len())).step_by(2) {
        multiply_strips::<S, 2>(simd, &strips[at * lines.len()..], lines, &mut into[at..]);
    }
    for at in paired::<S>(into.len())..into.len() {
        multiply_strips::<S, 1>(simd, &strips[at * lines.len()..], lines, &mut into[at..]);
    }
}

/// For the first `QUADS` strips.
#[inline(always)]
fn multiply_strips<S: Simd, const QUADS: usize>(
    simd: S,
    strips: &[Quad],
    lines: &[Line<S>],
    into: &mut [[Numbers; 4]],
) {
    let strips: [_; QUADS] = std::array::from_fn(|q| &strips[q * lines.len()..][..lines.len()]);
    let mut sums = [[[Lanes::splat(simd, 0.0); VECTORS]; 4]; QUADS];
    for (k, line) in lines.iter().enumerate() {
        for (sums, strip) in sums.iter_mut().zip(strips) {
            add_outer(sums, strip[k], line);
        }
    }
    for (sums, into) in sums.iter().zip(&mut into[..QUADS]) {
        for a in 0..4 {
            store(&sums[a], &mut into[a]);
        }
    }
}

/// How many of `quads` are taken two at a time.
#[inline(always)]
fn paired<S: Simd>(quads: usize) -> usize {
    if S::REGISTER_COUNT >= REGISTERS_FOR_PAIRS { quads / 2 * 2 } else { 0 }
}

#[inline(always)]
fn add_outer<S: Simd>(sums: &mut [Line<S>; 4], quad: Quad, line: &Line<S>) {
    for a in 0..4 {
        for v in 0..VECTORS {
            sums[a][v] = line[v].mul_add(quad[a], sums[a][v]);
        }
    }
}

#[inline(always)]
fn store<S: Simd>(line: &Line<S>, into: &mut Numbers) {
    for v in 0..VECTORS {
        line[v].store(&mut into[v * Lanes::<S>::COUNT..]);
    }
}
