//! Sums the unit kernels of a neighbourhood, with kernels in lanes.
//!
//! Offsets δ are taken from an anchor kernel near the point, so that neither the exponentials nor
//! the moments lose anything however far from the data it lies.

use super::tree::{Neighbourhood, Tree};
use crate::numeric::simd::triangle::size;
use crate::numeric::simd::{Lanes, Simd, WIDEST, fixed_or, scratch};

/// Groups of kernels that are handled together, so that a sum is loaded and stored once for all.
const UNROLL: usize = 4;

pub struct Summer<'a, S: Simd, const D: usize> {
    simd: S,
    tree: &'a Tree,
    /// For each coordinate, the anchor and the point's offset from it.
    anchor: Vec<[f64; 2]>,
    offsets: Vec<[Lanes<S>; UNROLL]>,
    first: Vec<Lanes<S>>,
    second: Vec<Lanes<S>>,
}

impl<'a, S: Simd, const D: usize> Summer<'a, S, D> {
    #[inline(always)]
    pub fn new(simd: S, tree: &'a Tree) -> Self {
        let (d, zero) = (tree.centres.width(), Lanes::splat(simd, 0.0));
        let (anchor, offsets) = (vec![[0.0; 2]; d], vec![[zero; UNROLL]; d]);
        Self { simd, tree, anchor, offsets, first: vec![zero; d], second: vec![zero; size(d)] }
    }

    /// Returns ln Σ w exp(−|y − x|²/2), and fills in its gradient and its d × d Hessian.
    #[inline(always)]
    pub fn evaluate(
        &mut self,
        y: &[f64],
        near: &mut Neighbourhood,
        score: &mut [f64],
        hessian: &mut [f64],
    ) -> f64 {
        let (tree, zero, d) = (self.tree, Lanes::splat(self.simd, 0.0), fixed_or::<D>(y.len()));
        let anchor = &mut self.anchor[..d];
        for (a, anchor) in anchor.iter_mut().enumerate() {
            *anchor = [tree.centres.get(near.anchor, a), y[a] - tree.centres.get(near.anchor, a)];
        }
        let mut stacks = ([zero; 9], [zero; 9], [[zero; UNROLL]; 3]);
        let first = scratch::<S, D>(&mut stacks.0, &mut self.first, d);
        let second = scratch::<S, D>(&mut stacks.1, &mut self.second, size(d));
        let offsets = if D == 0 { &mut self.offsets[..d] } else { &mut stacks.2[..d] };
        first.fill(zero);
        second.fill(zero);
        let (mut sum, weightless) = (zero, tree.centres.rows() as u32 - 1);
        near.groups.resize(near.groups.len().next_multiple_of(UNROLL), weightless);
        for groups in near.groups.as_chunks::<UNROLL>().0 {
            for lane in (0..WIDEST).step_by(Lanes::<S>::COUNT) {
                let heights = heights(self.simd, tree, groups, lane, anchor, offsets);
                sum += total(heights);
                add_moments(heights, offsets, first, second);
            }
        }
        let total = sum.sum();
        for a in 0..d {
            score[a] = first[a].sum() / total;
            for b in 0..=a {
                let covariance = second[size(a) + b].sum() / total - score[a] * score[b];
                hessian[a * d + b] = covariance - f64::from(a == b);
                hessian[b * d + a] = hessian[a * d + b];
            }
        }
        for (score, [_, offset]) in score.iter_mut().zip(anchor) {
            *score -= *offset;
        }
        total.ln() - near.distance / 2.0
    }
}

/// With e = y − anchor, a kernel's exponent relative to the anchor's is δ·(e − δ/2).
#[inline(always)]
fn heights<S: Simd>(
    simd: S,
    tree: &Tree,
    groups: &[u32; UNROLL],
    lane: usize,
    anchor: &[[f64; 2]],
    offsets: &mut [[Lanes<S>; UNROLL]],
) -> [Lanes<S>; UNROLL] {
    let (mut lines, mut heights) = ([tree.centres.group(0); UNROLL], [Lanes::splat(simd, 0.0); UNROLL]);
    for u in 0..UNROLL {
        lines[u] = &tree.centres.group(groups[u] as usize)[..anchor.len()];
    }
    for (a, (offsets, &[anchor, e])) in offsets.iter_mut().zip(anchor).enumerate() {
        for u in 0..UNROLL {
            let offset = lines[u][a].load(simd, lane) - anchor;
            heights[u] = offset.mul_add(offset.mul_add(-0.5, e), heights[u]);
            offsets[u] = offset;
        }
    }
    for u in 0..UNROLL {
        heights[u] = heights[u].min(400.0).exp() * tree.weights.load(simd, groups[u] as usize + lane, 0);
    }
    heights
}

#[inline(always)]
fn add_moments<S: Simd>(
    heights: [Lanes<S>; UNROLL],
    offsets: &[[Lanes<S>; UNROLL]],
    first: &mut [Lanes<S>],
    second: &mut [Lanes<S>],
) {
    // Two rows of the triangle at a time, which halves the loads and overlaps their sums.
    for a in (0..offsets.len()).step_by(2) {
        let next = (a + 1).min(offsets.len() - 1);
        let mut weighted = [heights; 2];
        for u in 0..UNROLL {
            (weighted[0][u], weighted[1][u]) = (heights[u] * offsets[a][u], heights[u] * offsets[next][u]);
        }
        first[a] += total(weighted[0]);
        let (row, later) = second[size(a)..].split_at_mut(a + 1);
        if next == a {
            for (place, other) in row.iter_mut().zip(offsets) {
                *place = add_products(*place, &weighted[0], other);
            }
            break;
        }
        first[next] += total(weighted[1]);
        for ((place, below), &other) in row.iter_mut().zip(later.iter_mut()).zip(offsets) {
            (*place, *below) =
                (add_products(*place, &weighted[0], &other), add_products(*below, &weighted[1], &other));
        }
        later[next] = add_products(later[next], &weighted[1], &offsets[next]);
    }
}

#[inline(always)]
fn total<S: Simd>([first, second, third, fourth]: [Lanes<S>; UNROLL]) -> Lanes<S> {
    (first + second) + (third + fourth)
}

#[inline(always)]
fn add_products<S: Simd>(mut sum: Lanes<S>, x: &[Lanes<S>; UNROLL], y: &[Lanes<S>; UNROLL]) -> Lanes<S> {
    for u in 0..UNROLL {
        sum = x[u].mul_add(y[u], sum);
    }
    sum
}
