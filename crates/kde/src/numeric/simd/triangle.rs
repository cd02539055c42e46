//! Small symmetric matrices, a different one in each lane, stored as their lower triangles by rows.
//!
//! A Cholesky factor keeps the reciprocals of its diagonal, so that solving needs no division.

use std::f64::consts::LN_2;

use super::{Lanes, Simd};

/// A pivot keeps at least this share of its diagonal entry, where rounding would leave nothing.
const SMALLEST_PIVOT: f64 = 1e-14;

/// The number of entries in the triangle of a d × d matrix.
#[inline(always)]
pub const fn size(d: usize) -> usize {
    d * (d + 1) / 2
}

/// Where entry (a, b) of a symmetric matrix is stored.
#[inline(always)]
pub const fn at(a: usize, b: usize) -> usize {
    if a >= b { size(a) + b } else { size(b) + a }
}

/// Replaces V by L, where V = L Lᵀ.
#[inline(always)]
pub fn factorise<S: Simd>(d: usize, matrix: &mut [Lanes<S>]) {
    for a in 0..d {
        let (done, row) = matrix[..size(a + 1)].split_at_mut(size(a));
        solve_lower(a, done, row);
        let mut pivot = row[a];
        for &entry in &row[..a] {
            pivot = pivot.sub_product(entry, entry);
        }
        if a > 0 {
            pivot = pivot.max(row[a] * SMALLEST_PIVOT);
        }
        row[a] = pivot.recip_sqrt();
    }
}

/// det(V)^(−1/2) as m·exp(e), which cannot overflow; returns (m, e).
#[inline(always)]
pub fn peak_height<S: Simd>(d: usize, factor: &[Lanes<S>]) -> (Lanes<S>, Lanes<S>) {
    if d == 1 {
        return (factor[0], factor[0].constant(0.0));
    }
    let (mut mantissa, mut twos) = (factor[0], factor[0].constant(0.0));
    for a in 1..d {
        mantissa = mantissa * factor[at(a, a)];
        // Three entries, of 10⁷⁵ at most, make a product that is still a number.
        if a % 3 == 2 || a == d - 1 {
            let (rest, more) = mantissa.split();
            (mantissa, twos) = (rest, twos + more);
        }
    }
    (mantissa, twos * LN_2)
}

/// Replaces x by L⁻¹x.
#[inline(always)]
pub fn solve_lower<S: Simd>(d: usize, factor: &[Lanes<S>], x: &mut [Lanes<S>]) {
    let x = &mut x[..d];
    for a in 0..d {
        let row = &factor[size(a)..][..=a];
        let mut rest = x[a];
        for b in 0..a {
            rest = rest.sub_product(row[b], x[b]);
        }
        x[a] = rest * row[a];
    }
}

/// Replaces x by L⁻ᵀx.
#[inline(always)]
pub fn solve_upper<S: Simd>(d: usize, factor: &[Lanes<S>], x: &mut [Lanes<S>]) {
    let x = &mut x[..d];
    for a in (0..d).rev() {
        let row = &factor[size(a)..][..=a];
        let solved = x[a] * row[a];
        x[a] = solved;
        for b in 0..a {
            x[b] = x[b].sub_product(row[b], solved);
        }
    }
}

/// Replaces L by V⁻¹.
#[inline(always)]
pub fn invert<S: Simd>(d: usize, matrix: &mut [Lanes<S>]) {
    let matrix = &mut matrix[..size(d)];
    // First L⁻¹, a row at a time.
    for a in 1..d {
        let (done, row) = matrix[..size(a + 1)].split_at_mut(size(a));
        for c in 0..a {
            let (scaled, earlier) = (-row[c] * row[a], &done[size(c)..][..=c]);
            for b in 0..c {
                row[b] = scaled.mul_add(earlier[b], row[b]);
            }
            row[c] = scaled * earlier[c];
        }
    }
    // Then L⁻ᵀL⁻¹, whose row a needs only rows a and later of L⁻¹.
    for a in 0..d {
        let (head, later) = matrix.split_at_mut(size(a + 1));
        let row = &mut head[size(a)..][..=a];
        let diagonal = row[a];
        for entry in row.iter_mut() {
            *entry = *entry * diagonal;
        }
        for c in a + 1..d {
            let other = &later[size(c) - size(a + 1)..][..=a];
            for b in 0..=a {
                row[b] = other[a].mul_add(other[b], row[b]);
            }
        }
    }
}

/// Σ xₐyₐ over the first d entries.
#[inline(always)]
pub fn dot<S: Simd>(d: usize, x: &[Lanes<S>], y: &[Lanes<S>]) -> Lanes<S> {
    let (x, y) = (&x[..d], &y[..d]);
    let mut sum = x[0] * y[0];
    for a in 1..d {
        sum = x[a].mul_add(y[a], sum);
    }
    sum
}

/// Entry a of the symmetric `matrix` times x.
#[inline(always)]
pub fn row_times<S: Simd>(d: usize, matrix: &[Lanes<S>], a: usize, x: &[Lanes<S>]) -> Lanes<S> {
    let mut sum = matrix[at(a, 0)] * x[0];
    for b in 1..d {
        sum = matrix[at(a, b)].mul_add(x[b], sum);
    }
    sum
}

/// Adds weight·x to `first` and weight·x xᵀ to `second`.
#[inline(always)]
pub fn add_moments<S: Simd>(
    d: usize,
    weight: Lanes<S>,
    x: &[Lanes<S>],
    first: &mut [Lanes<S>],
    second: &mut [Lanes<S>],
) {
    let (x, first) = (&x[..d], &mut first[..d]);
    for a in 0..d {
        let weighted = weight * x[a];
        first[a] += weighted;
        let row = &mut second[size(a)..][..=a];
        for b in 0..=a {
            row[b] = weighted.mul_add(x[b], row[b]);
        }
    }
}

/// Adds weight·x to `sum`.
#[inline(always)]
pub fn add_scaled<S: Simd>(weight: Lanes<S>, x: &[Lanes<S>], sum: &mut [Lanes<S>]) {
    for (sum, &x) in sum.iter_mut().zip(x) {
        *sum = weight.mul_add(x, *sum);
    }
}
