//! Σₖ wₖ exp(−|y − xₖ|²/2) over many unit kernels, with the mean and covariance of x under those terms.
//!
//! It takes two matrix products for each tile of kernels, and a running maximum. Each row
//! meets the tiles in a fixed order and skips them by its own sum, so it never depends on the other rows.

pub mod panel;
pub mod tree;

use panel::Panel;
use tree::{Content, Quad, Tile, Tree, push_quads, sum_over};

use crate::numeric::simd::{Level, Simd, Vectorised};

/// ln 10⁻⁹: the most of a row's sum that the tiles skipped by their boxes can hold together, and
/// likewise those skipped by their greatest exponents.
const LOG_SKIPPED_SHARE: f64 = -20.723;

/// Which moments are wanted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// The mean.
    First,
    /// Also the variance of each feature, or of each coordinate if the tree has no features.
    Diagonal,
    /// Also the covariance of the coordinates.
    Full,
}

/// The results for each row, one row after another.
#[derive(Default)]
pub struct KernelSums {
    pub log_sums: Vec<f64>,
    /// mean − y, which is the gradient of the log sum.
    pub shifts: Vec<f64>,
    /// None, d or d × d for a row, by the [`Order`].
    pub covariances: Vec<f64>,
}

impl KernelSums {
    /// `points` are finite, and lie one after another.
    pub fn of(level: Level, tree: &Tree, points: &[f64], order: Order) -> Self {
        let mut places = Vec::new();
        points.chunks_exact(tree.dimensions).for_each(|y| push_quads(&mut places, y));
        let quads = tree.dimensions.div_ceil(4);
        let (first, second) = match order {
            Order::First => (quads, 0),
            Order::Diagonal => (quads * (1 + usize::from(tree.has_features)), quads),
            Order::Full => (quads, 4 * quads * quads),
        };
        let blank = RunningSum {
            anchor: 0,
            anchor_distance: f64::INFINITY,
            peak: f64::NEG_INFINITY,
            mass: 0.0,
            mean: vec![[0.0; 4]; first],
            covariance: vec![[0.0; 4]; second],
        };
        let mut sums = vec![blank; places.len() / quads];
        level.run_as::<0, _>(Traversal { tree, order, places: &places, sums: &mut sums });

        let (d, mut results) = (tree.dimensions, Self::default());
        for (sum, y) in sums.iter().zip(points.chunks_exact(d)) {
            results.log_sums.push(sum.peak + sum.mass.ln() - sum.anchor_distance / 2.0);
            let (centre, mean) = (tree.tiles[sum.anchor].centre.as_flattened(), sum.mean.as_flattened());
            results.shifts.extend((0..d).map(|a| mean[a] - (y[a] - centre[a])));
            let covariance = sum.covariance.as_flattened();
            match order {
                Order::First => {}
                Order::Diagonal => results.covariances.extend(&covariance[..d]),
                Order::Full => (0..d).for_each(|a| {
                    results.covariances.extend((0..d).map(|b| covariance[a.max(b) * 4 * quads + a.min(b)]));
                }),
            }
        }
        results
    }
}

/// One row's sum so far is mass·exp(peak − anchor_distance/2).
///
/// All is relative to the centre of the tile that holds the peak, so nothing cancels however far
/// from the kernels the row lies.
#[derive(Clone)]
struct RunningSum {
    anchor: usize,
    /// Squared.
    anchor_distance: f64,
    peak: f64,
    mass: f64,
    mean: Vec<Quad>,
    covariance: Vec<Quad>,
}

impl RunningSum {
    /// Terms below this, relative to the anchor, are negligible together.
    #[inline(always)]
    fn log_negligible(&self) -> f64 {
        // The mass is at least 1, and its binary exponent is near enough to its logarithm.
        let twos = (self.mass.to_bits() >> 52).saturating_sub(1023) as f64;
        self.peak + twos * std::f64::consts::LN_2 + LOG_SKIPPED_SHARE
    }
}

struct Traversal<'a> {
    tree: &'a Tree,
    order: Order,
    places: &'a [Quad],
    sums: &'a mut [RunningSum],
}

impl Vectorised for Traversal<'_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd, const D: usize>(mut self, simd: S) {
        let Some(blank) = self.sums.first() else { return };
        let (tree, quads) = (self.tree, self.tree.dimensions.div_ceil(4));
        let mut panel = Panel::new(simd, 4 * quads, 4 * blank.mean.len(), 4 * blank.covariance.len());
        let (mut squares, mut scratch) = (Vec::new(), vec![[[0.0; 4]; 2]; blank.mean.len()]);
        let mut homes = Vec::with_capacity(self.sums.len());
        for y in self.places.chunks_exact(quads) {
            homes.push(tree.home(y));
        }
        // Rows with near homes share a panel, so that whole panels can be skipped.
        let mut rows: Vec<usize> = (0..homes.len()).collect();
        rows.sort_by_key(|&row| homes[row]);

        // A row's home comes first, since its sum then rules out most of the tiles that can be.
        let mut waiting = vec![Visit::Node(tree.nodes.len() - 1, rows.clone())];
        let neighbours = rows.chunk_by(|&x, &y| homes[x] == homes[y]);
        waiting.extend(neighbours.map(|rows| Visit::Tile(homes[rows[0]], rows.to_vec())));
        while let Some(visit) = waiting.pop() {
            match visit {
                Visit::Node(node, mut rows) => {
                    self.keep_those_near(node, &mut rows);
                    match tree.nodes[node].content {
                        _ if rows.is_empty() => {}
                        Content::Children([left, right]) => {
                            waiting.extend([Visit::Node(right, rows.clone()), Visit::Node(left, rows)]);
                        }
                        Content::Tile(tile) => {
                            rows.retain(|&row| homes[row] != tile);
                            waiting.push(Visit::Tile(tile, rows));
                        }
                    }
                }
                Visit::Tile(tile, rows) => {
                    squares.clear();
                    for rows in rows.chunks(Panel::<S>::ROWS) {
                        self.add_tile(tile, rows, &mut panel, &mut squares, &mut scratch);
                    }
                }
            }
        }
    }
}

/// A part of the tree, and the rows that may need it.
enum Visit {
    Node(usize, Vec<usize>),
    Tile(usize, Vec<usize>),
}

impl<'a> Traversal<'a> {
    #[inline(always)]
    fn place(&self, row: usize) -> &'a [Quad] {
        let quads = self.tree.dimensions.div_ceil(4);
        &self.places[row * quads..][..quads]
    }

    #[inline(always)]
    fn keep_those_near(&self, node: usize, rows: &mut Vec<usize>) {
        let (node, mut kept) = (&self.tree.nodes[node], 0);
        for at in 0..rows.len() {
            let (row, sum) = (rows[at], &self.sums[rows[at]]);
            let reach = 2.0 * (self.tree.log_total - sum.log_negligible());
            rows[kept] = row;
            kept +=
                usize::from(node.distance(self.place(row)) <= sum.anchor_distance * (1.0 + 1e-12) + reach);
        }
        rows.truncate(kept);
    }

    #[inline(always)]
    fn add_tile<S: Simd>(
        &mut self,
        index: usize,
        rows: &[usize],
        panel: &mut Panel<S>,
        squares: &mut Vec<Quad>,
        scratch: &mut [[Quad; 2]],
    ) {
        let (tree, tile) = (self.tree, &self.tree.tiles[index]);
        for (lane, &row) in rows.iter().enumerate() {
            let coordinates = self.place(row).as_flattened().iter().zip(tile.centre.as_flattened());
            for (offsets, (y, centre)) in panel.offsets.iter_mut().zip(coordinates) {
                offsets[lane] = y - centre;
            }
        }
        panel.find_exponents(tile);

        let (mut peaks, mut any_matters) = (panel.peaks, false);
        let log_kernels = f64::from(tree.kernels().ilog2() + 1) * std::f64::consts::LN_2;
        for (peak, &row) in peaks.iter_mut().zip(rows) {
            let sum = &self.sums[row];
            if sum.mass > 0.0 {
                // (|y − anchor|² − |y − centre|²)/2
                *peak +=
                    sum_over(self.place(row), &tile.centre, &tree.tiles[sum.anchor].centre, |y, to, from| {
                        (to - from) * ((y - from) + (y - to)) / 2.0
                    });
            }
            if *peak + log_kernels < sum.log_negligible() {
                *peak = f64::NEG_INFINITY;
            }
            any_matters |= *peak > f64::NEG_INFINITY;
        }
        if !any_matters {
            return;
        }

        if self.order == Order::Diagonal && squares.is_empty() {
            let strips = tree.dimensions.div_ceil(4) * tile.biases.len();
            squares.extend_from_slice(&tile.offsets[tile.offsets.len() - strips..]);
            for offset in squares.as_flattened_mut() {
                *offset *= *offset;
            }
        }
        panel.sum_moments(tile, self.order, squares);
        for (lane, &row) in rows.iter().enumerate() {
            if peaks[lane] > f64::NEG_INFINITY {
                self.merge(row, (index, tile), peaks[lane], (panel, lane), scratch);
            }
        }
    }

    /// Pools a row's moments with those of a tile, by the law of total covariance.
    #[inline(always)]
    fn merge<S: Simd>(
        &mut self,
        row: usize,
        (index, tile): (usize, &Tile),
        peak: f64,
        (panel, lane): (&Panel<S>, usize),
        scratch: &mut [[Quad; 2]],
    ) {
        let (y, sum) = (self.place(row), &mut self.sums[row]);
        let (leads, ratio) = (peak > sum.peak, (-(peak - sum.peak).abs()).exp());
        let tile_mass = panel.masses[lane];
        let (old, new) = if leads { (sum.mass * ratio, tile_mass) } else { (sum.mass, tile_mass * ratio) };
        sum.mass = old + new;
        let (old, new, scale) = (old / sum.mass, new / sum.mass, 1.0 / tile_mass);

        let centres = tile.centre.iter().zip(&self.tree.tiles[sum.anchor].centre);
        let sums = sum.mean.iter_mut().zip(panel.first.as_chunks::<4>().0);
        for (([own, gap], (mean, first)), (to, from)) in scratch.iter_mut().zip(sums).zip(centres) {
            for a in 0..4 {
                own[a] = first[a][lane] * scale;
                gap[a] = (to[a] - from[a]) + (own[a] - mean[a]);
                mean[a] = if leads { own[a] - old * gap[a] } else { mean[a] + new * gap[a] };
            }
        }
        let pooled = |before: f64, second: f64, owns: f64, gaps: f64| {
            old * before + new * (second * scale - owns + old * gaps)
        };
        let (quads, seconds) = (y.len(), panel.second.as_chunks::<4>().0);
        match self.order {
            Order::First => {}
            Order::Diagonal => {
                let last = &scratch[scratch.len() - quads..];
                for ((variance, second), [own, gap]) in sum.covariance.iter_mut().zip(seconds).zip(last) {
                    for a in 0..4 {
                        variance[a] = pooled(variance[a], second[a][lane], own[a] * own[a], gap[a] * gap[a]);
                    }
                }
            }
            Order::Full => {
                for a in 0..self.tree.dimensions {
                    let (own_a, gap_a) = (scratch[a / 4][0][a % 4], scratch[a / 4][1][a % 4]);
                    let line = sum.covariance[a * quads..].iter_mut().zip(&seconds[a * quads..]);
                    for ((entry, second), [own, gap]) in line.zip(&scratch[..=a / 4]) {
                        for b in 0..4 {
                            entry[b] = pooled(entry[b], second[b][lane], own_a * own[b], gap_a * gap[b]);
                        }
                    }
                }
            }
        }
        if leads {
            (sum.anchor, sum.peak) = (index, panel.peaks[lane]);
            sum.anchor_distance = sum_over(y, &tile.centre, y, |y, centre, _| (y - centre).powi(2));
        }
    }
}
