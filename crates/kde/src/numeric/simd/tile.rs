//! A matrix times the rows that lie in a pair of vectors.
//!
//! Each result is summed in one order, so a row's bits do not depend on its neighbours, as they may in a
//! library's matrix product.

use super::{Lanes, Simd, WIDEST};

/// One number for each of several rows. Two vectors by four results keep both of a core's multipliers busy.
pub type Tile<S> = [Lanes<S>; 2];

/// The most rows in a tile.
pub const TILE_ROWS: usize = 2 * WIDEST;

#[inline(always)]
pub fn load<S: Simd>(simd: S, numbers: &[f64]) -> Tile<S> {
    [Lanes::load(simd, numbers), Lanes::load(simd, &numbers[Lanes::<S>::COUNT..])]
}

#[inline(always)]
pub fn store<S: Simd>(tile: Tile<S>, into: &mut [f64]) {
    tile[0].store(into);
    tile[1].store(&mut into[Lanes::<S>::COUNT..]);
}

/// intoⱼ = Σₐ matrixⱼₐ xₐ, where `matrix` has a row as long as x for each of `into`.
#[inline(always)]
pub fn multiply<S: Simd>(simd: S, matrix: &[f64], x: &[Tile<S>], into: &mut [Tile<S>]) {
    let (length, count) = (x.len(), into.len());
    for first in (0..count).step_by(4) {
        // Repeating the last row takes no longer than waiting for fewer sums.
        let row = |j: usize| &matrix[(first + j).min(count - 1) * length..][..length];
        let (rows, mut sums) = ([row(0), row(1), row(2), row(3)], [[Lanes::splat(simd, 0.0); 2]; 4]);
        for a in 0..length {
            for j in 0..4 {
                sums[j] = [x[a][0].mul_add(rows[j][a], sums[j][0]), x[a][1].mul_add(rows[j][a], sums[j][1])];
            }
        }
        for j in 0..4 {
            into[(first + j).min(count - 1)] = sums[j];
        }
    }
}
