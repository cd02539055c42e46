//! A k-d tree of unit kernels, which finds those that matter at each point.

use std::ops::Range;

use crate::numeric::columns::Columns;
use crate::numeric::simd::{Lanes, Simd, WIDEST, fixed_or};

/// Kernels in a leaf, which stay in the first cache while many points are held against them.
const TILE: usize = 8 * WIDEST;
/// Kernels that are skipped hold less than this of the sum, even together.
const ACCURACY: f64 = 1e-4;
/// Nor does any one of them hold more than this, so that the sum has no visible steps.
const LARGEST_SKIPPED: f64 = 1e-8;

/// A kernel's centre and weight.
type Weighted<'a> = (&'a [f64], f64);

#[derive(Debug)]
struct Node {
    /// The bounding box.
    bounds: Vec<[f64; 2]>,
    kernels: Range<usize>,
    children: Option<[usize; 2]>,
}

#[derive(Debug)]
pub struct Tree {
    /// Each leaf is padded to whole groups with weights of 0, and the last group weighs nothing.
    pub centres: Columns,
    pub weights: Columns,
    /// The root is last.
    nodes: Vec<Node>,
    /// How far, in squared distance, a kernel may lie beyond the anchor and still matter.
    horizon: f64,
}

impl Tree {
    pub fn new(d: usize, centres: &[f64], weights: &[f64]) -> Self {
        let lightest = weights.iter().copied().fold(f64::INFINITY, f64::min);
        let (total, heaviest) = (weights.iter().sum::<f64>(), weights.iter().copied().fold(0.0, f64::max));
        let horizon = 2.0 * ((total / ACCURACY).max(heaviest / LARGEST_SKIPPED) / lightest).ln();
        let mut tree =
            Self { centres: Columns::new(d), weights: Columns::new(1), nodes: Vec::new(), horizon };
        let mut kernels: Vec<Weighted> = centres.chunks(d).zip(weights.iter().copied()).collect();
        tree.build(&mut kernels);
        tree.centres.push(&centres[..d]);
        tree.weights.push(&[0.0]);
        tree
    }

    fn build(&mut self, kernels: &mut [Weighted]) -> usize {
        let mut bounds = vec![[f64::INFINITY, f64::NEG_INFINITY]; self.centres.width()];
        for (centre, _) in kernels.iter() {
            bounds.iter_mut().zip(*centre).for_each(|(ends, &x)| *ends = [ends[0].min(x), ends[1].max(x)]);
        }
        let first = self.centres.rows();
        let children = (kernels.len() > TILE).then(|| halve(kernels, TILE).map(|half| self.build(half)));
        if children.is_none() {
            arrange(kernels);
            let padding = std::iter::repeat((kernels[0].0, 0.0));
            for (centre, weight) in
                kernels.iter().copied().chain(padding).take(kernels.len().next_multiple_of(WIDEST))
            {
                self.centres.push(centre);
                self.weights.push(&[weight]);
            }
        }
        self.nodes.push(Node { bounds, kernels: first..self.centres.rows(), children });
        self.nodes.len() - 1
    }

    #[inline(always)]
    fn distance(&self, node: usize, y: &[f64]) -> f64 {
        let greater = |x: f64, y: f64| if x > y { x } else { y };
        let outside = |(&[low, high], &y): (&[f64; 2], &f64)| greater(greater(low - y, y - high), 0.0);
        self.nodes[node].bounds.iter().zip(y).map(outside).map(|step| step * step).sum()
    }

    /// A kernel that is near y, or else the nearest; and its squared distance.
    fn anchor(&self, y: &[f64], stack: &mut Vec<usize>) -> (usize, f64) {
        let near_enough = 8.0 + 4.0 * y.len() as f64;
        let mut best = (0, f64::INFINITY);
        stack.clear();
        stack.push(self.nodes.len() - 1);
        while let Some(node) = stack.pop().filter(|_| best.1 > near_enough) {
            if self.distance(node, y) >= best.1 {
                continue;
            }
            if let Some([left, right]) = self.nodes[node].children {
                let left_is_nearer = self.distance(left, y) < self.distance(right, y);
                stack.extend(if left_is_nearer { [right, left] } else { [left, right] });
                continue;
            }
            for kernel in self.nodes[node].kernels.clone() {
                let distance =
                    y.iter().enumerate().map(|(a, y)| (self.centres.get(kernel, a) - y).powi(2)).sum();
                if distance < best.1 {
                    best = (kernel, distance);
                }
            }
        }
        best
    }

    /// The neighbourhood of each of `points`, which lie one after another. None depends on the other points.
    #[inline(always)]
    pub fn neighbourhoods<S: Simd, const D: usize>(&self, simd: S, points: &[f64]) -> Vec<Neighbourhood> {
        let (d, mut stack) = (fixed_or::<D>(self.centres.width()), Vec::new());
        let start = |y| {
            let (anchor, distance) = self.anchor(y, &mut stack);
            Neighbourhood { anchor, distance, groups: Vec::new() }
        };
        let mut found: Vec<Neighbourhood> = points.chunks_exact(d).map(start).collect();
        let horizons: Vec<f64> =
            found.iter().map(|near| near.distance * (1.0 + 1e-12) + self.horizon).collect();
        let mut waiting = vec![(self.nodes.len() - 1, (0..found.len()).collect::<Vec<_>>())];
        while let Some((node, mut interested)) = waiting.pop() {
            let Node { kernels, children, .. } = &self.nodes[node];
            // Holding a point against a leaf's kernels costs little more than against its box.
            if let Some([left, right]) = *children {
                interested.retain(|&point| self.distance(node, &points[point * d..][..d]) <= horizons[point]);
                if !interested.is_empty() {
                    waiting.extend([(right, interested.clone()), (left, interested)]);
                }
                continue;
            }
            for point in interested {
                self.screen(
                    simd,
                    kernels.clone(),
                    &points[point * d..][..d],
                    horizons[point],
                    &mut found[point].groups,
                );
            }
        }
        found
    }

    /// Adds the groups of a leaf that have a kernel within the horizon.
    #[inline(always)]
    fn screen<S: Simd>(
        &self,
        simd: S,
        kernels: Range<usize>,
        y: &[f64],
        horizon: f64,
        groups: &mut Vec<u32>,
    ) {
        const AT_ONCE: usize = 4;
        let mut count = groups.len();
        groups.extend([0; TILE / WIDEST]);
        for first in kernels.clone().step_by(AT_ONCE * WIDEST) {
            let mut lines = [self.centres.group(first); AT_ONCE];
            for g in 0..AT_ONCE {
                lines[g] = &self.centres.group((first + g * WIDEST).min(kernels.end - WIDEST))[..y.len()];
            }
            let mut nearest = [Lanes::splat(simd, f64::MAX); AT_ONCE];
            for lane in (0..WIDEST).step_by(Lanes::<S>::COUNT) {
                let mut distances = [Lanes::splat(simd, 0.0); AT_ONCE];
                for (a, &y) in y.iter().enumerate() {
                    for g in 0..AT_ONCE {
                        let step = lines[g][a].load(simd, lane) - y;
                        distances[g] = step.mul_add(step, distances[g]);
                    }
                }
                for g in 0..AT_ONCE {
                    nearest[g] = nearest[g].min(distances[g]);
                }
            }
            for g in 0..AT_ONCE {
                groups[count] = (first + g * WIDEST) as u32;
                count += usize::from((!nearest[g].above(horizon)).any() & (first + g * WIDEST < kernels.end));
            }
        }
        groups.truncate(count);
    }
}

/// Halves the kernels along their widest coordinate, at a multiple of `unit`.
fn halve<'a, 'b>(kernels: &'a mut [Weighted<'b>], unit: usize) -> [&'a mut [Weighted<'b>]; 2] {
    let spread = |a: usize| {
        let mean = kernels.iter().map(|kernel| kernel.0[a]).sum::<f64>() / kernels.len() as f64;
        (kernels.iter().map(|kernel| (kernel.0[a] - mean).abs()).sum::<f64>(), a)
    };
    let a =
        (0..kernels[0].0.len()).map(spread).max_by(|x, y| x.0.total_cmp(&y.0)).map_or(0, |widest| widest.1);
    let middle = (kernels.len() / 2).next_multiple_of(unit);
    kernels.select_nth_unstable_by(middle, |x, y| x.0[a].total_cmp(&y.0[a]));
    kernels.split_at_mut(middle).into()
}

/// Orders a leaf so that the kernels of each group are near one another.
fn arrange(kernels: &mut [Weighted]) {
    if kernels.len() > WIDEST {
        halve(kernels, WIDEST).into_iter().for_each(arrange);
    }
}

/// The kernels that matter at one point.
pub struct Neighbourhood {
    /// A kernel near the point, and its squared distance.
    pub anchor: usize,
    pub distance: f64,
    /// The first kernel of each group of [`WIDEST`], so that the choice is the same on any processor.
    pub groups: Vec<u32>,
}
