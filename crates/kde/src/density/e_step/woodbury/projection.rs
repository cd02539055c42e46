//! The projections of rows in lanes on a kernel's factors F, which come in strips of four.

use crate::numeric::simd::triangle::size;
use crate::numeric::simd::{Lanes, Simd};

/// Fills in the lower triangle of FᵀWF, and FᵀW(y − m). `diagonal` has W and y − m for each coordinate.
#[inline(always)]
pub fn project<S: Simd>(
    diagonal: &[[Lanes<S>; 2]],
    strips: &[[f64; 4]],
    matrix: &mut [Lanes<S>],
    vector: &mut [Lanes<S>],
) {
    let (d, rank) = (diagonal.len(), vector.len());
    for j in (0..rank).step_by(2) {
        let (own, start) = (&strips[j / 4 * d..][..d], j / 4 * 4);
        for (first, strip) in (0..start).step_by(4).zip(strips.chunks_exact(d)) {
            let sums = tile(diagonal, own, j % 4, strip);
            for u in 0..2 {
                if j + u < rank {
                    matrix[size(j + u) + first..][..4].copy_from_slice(&sums[u][..4]);
                }
            }
        }
        // With a constant place in the strip, the compiler leaves out the sums above the diagonal.
        if j == start {
            diagonal_tile::<S, 0>(diagonal, own, start, matrix, vector);
        } else {
            diagonal_tile::<S, 2>(diagonal, own, start, matrix, vector);
        }
    }
}

/// The part of two rows that lies in their own strip, which begins at the factor `start`.
#[inline(always)]
fn diagonal_tile<S: Simd, const FIRST: usize>(
    diagonal: &[[Lanes<S>; 2]],
    own: &[[f64; 4]],
    start: usize,
    matrix: &mut [Lanes<S>],
    vector: &mut [Lanes<S>],
) {
    let sums = tile(diagonal, own, FIRST, own);
    for u in 0..2 {
        if let Some(entry) = vector.get_mut(start + FIRST + u) {
            *entry = sums[u][4];
            for i in 0..FIRST + u + 1 {
                matrix[size(start + FIRST + u) + start + i] = sums[u][i];
            }
        }
    }
}

/// Two factors of `own`, from `first` on, times W, times each factor of `strip` and then y − m. The sums stay in registers.
#[inline(always)]
fn tile<S: Simd>(
    diagonal: &[[Lanes<S>; 2]],
    own: &[[f64; 4]],
    first: usize,
    strip: &[[f64; 4]],
) -> [[Lanes<S>; 5]; 2] {
    let mut sums = [[diagonal[0][0].constant(0.0); 5]; 2];
    for ((&[w, offset], own), quad) in diagonal.iter().zip(own).zip(strip) {
        for u in 0..2 {
            let weighted = w * own[(first + u) % 4];
            for i in 0..4 {
                sums[u][i] = weighted.mul_add(quad[i], sums[u][i]);
            }
            sums[u][4] = weighted.mul_add(offset, sums[u][4]);
        }
    }
    sums
}
