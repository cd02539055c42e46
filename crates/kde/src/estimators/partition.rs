//! Cuts the data at very wide gaps, so that far outliers cannot disturb the fit of the rest.

use std::borrow::Cow;
use std::collections::BTreeMap;

use foldhash::HashMap;
use rayon::prelude::*;

use crate::data::points::{Points, weighted_quantile};
use crate::data::summary::Observations;
use crate::density::mixture::{Kernel, Mixture};
use crate::error::Result;
use crate::estimators::tuning::partition::{
    BENEFIT_OF_DOUBT, BULK_SHARE, CELLS_FOR_MEDIANS, FEWEST_ROWS, GAP_IN_RANGES, GAP_IN_SDS, MOST_PIECES,
    POINTS_FOR_MEDIAN,
};
use crate::numeric::linalg::difference;

/// Values that one thread looks through for gaps.
const TASK_VALUES: usize = 1 << 16;

pub struct Piece {
    /// Indices of its points, in their order.
    pub members: Vec<usize>,
    pub weight: f64,
    /// The interval of each coordinate that it owns.
    bounds: Vec<[f64; 2]>,
}

pub struct Partition<'a> {
    points: &'a Points,
    typical_noise: &'a [f64],
    pub median: Vec<f64>,
    total_weight: f64,
    /// The heaviest first.
    pub pieces: Vec<Piece>,
    strays: Vec<usize>,
}

impl<'a> Partition<'a> {
    pub fn of(observations: &'a Observations) -> Self {
        let (points, d) = (&observations.points, observations.points.dimensions());
        let median = |a| {
            let rows = points.observed(a).take(if d == 1 {
                usize::MAX
            } else {
                (CELLS_FOR_MEDIANS / d).clamp(256, POINTS_FOR_MEDIAN)
            });
            weighted_quantile(
                &mut rows.map(|row| (points.values.get(row, a), points.weight(row))).collect::<Vec<_>>(),
                0.5,
            )
        };
        let mut partition = Self {
            points,
            typical_noise: &observations.typical_noise,
            median: (0..d).into_par_iter().with_min_len(8).map(median).collect(),
            total_weight: points.total_weight(),
            pieces: Vec::new(),
            strays: Vec::new(),
        };
        let bounds = vec![[f64::NEG_INFINITY, f64::INFINITY]; d];
        let mut waiting =
            vec![Piece { members: (0..points.len()).collect(), weight: partition.total_weight, bounds }];
        while let Some(piece) = waiting.pop() {
            let fitted = partition.pieces.len();
            if fitted >= MOST_PIECES || (fitted > 0 && piece.weight < FEWEST_ROWS) {
                partition.strays.extend(piece.members);
            } else if let Some(pieces) =
                partition.suspects(&piece).into_iter().find_map(|a| partition.cut(&piece, a))
            {
                waiting.extend(pieces);
                waiting.sort_by(|x, y| x.weight.total_cmp(&y.weight));
            } else {
                partition.pieces.push(piece);
            }
        }
        partition
    }

    /// A point's coordinate in noise sds from the median, or NaN.
    fn position(&self, row: usize, a: usize) -> f64 {
        self.position_of(self.points.values.get(row, a), self.points.noise_entry(row, a, a), a)
    }

    fn position_of(&self, value: f64, noise: f64, a: usize) -> f64 {
        let offset = (value - self.median[a]) / self.typical_noise[a];
        let extra_noise = (noise.sqrt() / self.typical_noise[a] - 1.0).max(0.0);
        offset - offset.clamp(-BENEFIT_OF_DOUBT * extra_noise, BENEFIT_OF_DOUBT * extra_noise)
    }

    /// The coordinates that may have a gap. Any gap leaves empty one of 64 bins that are under half its width, or
    /// reaches an end one.
    fn suspects(&self, piece: &Piece) -> Vec<usize> {
        let (d, is_shared) = (self.median.len(), self.points.form.shared().is_some());
        let scales: Vec<f64> = self.typical_noise.iter().map(|sd| sd.recip()).collect();
        let occupied = |rows: &[usize]| {
            let mut bins = vec![0_u64; d];
            for &row in rows {
                for (a, (value, bins)) in self.points.values.values_of(row).zip(&mut bins).enumerate() {
                    let position =
                        if is_shared { (value - self.median[a]) * scales[a] } else { self.position(row, a) };
                    let bin = (position * (2.0 / (GAP_IN_SDS - 1.0)) + 32.0) as u8;
                    *bins |= u64::from(!position.is_nan()) << bin.min(63);
                }
            }
            bins
        };
        let tasks: Vec<Vec<u64>> = piece.members.par_chunks(TASK_VALUES.div_ceil(d)).map(occupied).collect();
        let is_suspect = |&a: &usize| {
            let bins = tasks.iter().fold(0, |all, bins| all | bins[a]);
            bins & (1 | 1 << 63) != 0 || bins.count_ones() + bins.leading_zeros() + bins.trailing_zeros() < 64
        };
        (0..d).filter(is_suspect).collect()
    }

    fn cut(&self, piece: &Piece, a: usize) -> Option<Vec<Piece>> {
        if piece.weight < 2.0 * FEWEST_ROWS {
            return None;
        }
        let mut weights: HashMap<u64, f64> = HashMap::default();
        for (row, position) in piece.members.iter().map(|&row| (row, self.position(row, a))) {
            if !position.is_nan() {
                *weights.entry((position.round() + 0.0).to_bits()).or_default() += self.points.weight(row);
            }
        }
        let cuts = gaps(weights.into_iter().map(|(bits, weight)| (f64::from_bits(bits), weight)).collect());
        if cuts.is_empty() {
            return None;
        }
        let empty = |index: usize| {
            let mut bounds = piece.bounds.clone();
            let edge =
                |cut: Option<&f64>, or| cut.map_or(or, |cut| self.median[a] + cut * self.typical_noise[a]);
            bounds[a] =
                [edge(cuts.get(index.wrapping_sub(1)), bounds[a][0]), edge(cuts.get(index), bounds[a][1])];
            Piece { members: Vec::new(), weight: 0.0, bounds }
        };
        let mut pieces: Vec<Piece> = (0..=cuts.len()).map(empty).collect();
        let (placed, unplaced): (Vec<usize>, Vec<usize>) =
            piece.members.iter().partition(|&&row| !self.position(row, a).is_nan());
        for row in placed {
            pieces[cuts.partition_point(|&cut| cut < self.position(row, a))].admit(row, self.points);
        }
        self.place_by_other_coordinates(&unplaced, &mut pieces);
        Some(pieces)
    }

    /// Puts each row in the piece whose mean is nearest, of those large enough to compete for it.
    fn place_by_other_coordinates(&self, rows: &[usize], pieces: &mut [Piece]) {
        if rows.is_empty() {
            return;
        }
        let heaviest = pieces.iter().map(|piece| piece.weight).fold(0.0, f64::max);
        let rivals = pieces.iter().enumerate().filter(|(_, piece)| piece.weight >= BULK_SHARE * heaviest);
        let means: Vec<_> = rivals.map(|(index, piece)| (index, piece.points(self.points).mean())).collect();
        for &row in rows {
            let distance = |mean: &[f64]| {
                let steps = (0..mean.len())
                    .map(|b| (self.points.values.get(row, b) - mean[b]) / self.typical_noise[b]);
                steps.filter(|step| !step.is_nan()).map(|step| step * step).sum::<f64>()
            };
            let nearest = means.iter().min_by(|x, y| distance(&x.1).total_cmp(&distance(&y.1)));
            pieces[nearest.map_or(0, |nearest| nearest.0)].admit(row, self.points);
        }
        pieces.iter_mut().for_each(|piece| piece.members.sort_unstable());
    }

    pub fn bulk(&self) -> &[Piece] {
        let heavy = self.pieces.partition_point(|piece| piece.weight >= BULK_SHARE * self.total_weight);
        &self.pieces[..heavy.max(1)]
    }

    pub fn has_outliers(&self) -> bool {
        !self.strays.is_empty() || self.pieces.len() > self.bulk().len()
    }

    pub fn is_in_bulk(&self, place: &[f64]) -> bool {
        let owns =
            |bounds: &[[f64; 2]]| place.iter().zip(bounds).all(|(x, [low, high])| low <= x && x <= high);
        self.bulk().iter().any(|piece| owns(&piece.bounds))
    }

    /// Likewise for a 1-D row with this noise variance.
    pub fn has_in_bulk(&self, value: f64, noise: f64) -> bool {
        self.is_in_bulk(&[self.median[0] + self.position_of(value, noise, 0) * self.typical_noise[0]])
    }

    /// Joins the fits of all pieces, and gives the strays broad kernels.
    pub fn assemble(&self, mut fit: impl FnMut(&Piece) -> Result<Vec<Kernel>>) -> Result<Mixture> {
        let mut kernels = Vec::new();
        for (index, piece) in self.pieces.iter().enumerate() {
            for mut kernel in fit(piece)? {
                kernel.weight *= piece.weight / self.total_weight;
                kernel.outlier |= index >= self.bulk().len();
                kernels.push(kernel);
            }
        }
        let mut mixture = Mixture::new(kernels);
        let strays = self.stray_kernels(&reach(&mixture, self.typical_noise));
        mixture.kernels.extend(strays);
        Ok(mixture)
    }

    /// One kernel for the strays in each hundredfold range of distance.
    fn stray_kernels(&self, bulk: &Kernel) -> Vec<Kernel> {
        let mut ranges: BTreeMap<i32, (f64, Vec<f64>)> = BTreeMap::new();
        for &row in &self.strays {
            let offsets = difference(&self.points.values.row(row), &bulk.mean);
            let squares: Vec<f64> = offsets.iter().map(|offset| (offset * offset).max(0.0)).collect();
            let farthest = squares
                .iter()
                .zip(self.typical_noise)
                .map(|(square, sd)| square / (sd * sd))
                .fold(1.0, f64::max);
            let range =
                ranges.entry((farthest.log10() / 4.0) as i32).or_insert((0.0, vec![0.0; squares.len()]));
            range.0 += self.points.weight(row);
            range.1.iter_mut().zip(squares).for_each(|(widest, square)| *widest = widest.max(square));
        }
        let kernel = |(weight, widest): (f64, Vec<f64>)| {
            let covariance = bulk.covariance.plus_diagonal(|a| widest[a]);
            Kernel::new(weight / self.total_weight, bulk.mean.clone(), covariance).for_outliers()
        };
        ranges.into_values().map(kernel).collect()
    }
}

impl Piece {
    fn admit(&mut self, row: usize, points: &Points) {
        self.members.push(row);
        self.weight += points.weight(row);
    }

    pub fn points<'a>(&self, all: &'a Points) -> Cow<'a, Points> {
        match self.members.len() == all.len() {
            true => Cow::Borrowed(all),
            false => Cow::Owned(all.select(self.members.iter().copied())),
        }
    }
}

/// The middles of the very wide gaps between weighted positions.
fn gaps(mut places: Vec<(f64, f64)>) -> Vec<f64> {
    places.sort_unstable_by(|x, y| x.0.total_cmp(&y.0));
    let mut total = 0.0;
    for place in &mut places {
        total += place.1;
        place.1 = total;
    }
    let quantile =
        |weight: f64| places[places.partition_point(|place| place.1 < weight).min(places.len() - 1)].0;
    let is_gap = |pair: &&[(f64, f64)]| {
        let (width, below) = (pair[1].0 - pair[0].0, pair[0].1);
        let (start, weight) = if below > total / 2.0 { (0.0, below) } else { (below, total - below) };
        width > GAP_IN_SDS
            && width > GAP_IN_RANGES * (quantile(start + 0.75 * weight) - quantile(start + 0.25 * weight))
    };
    places
        .windows(2)
        .filter(is_gap)
        .map(|pair| pair[0].0.midpoint(pair[1].0).min(pair[1].0.next_down()))
        .collect()
}

/// The bulk's mean, and the variances of its observations at the typical noise.
fn reach(mixture: &Mixture, typical_noise: &[f64]) -> Kernel {
    let mut bulk = Kernel::merged_diagonal(mixture.bulk());
    bulk.covariance = bulk.covariance.plus_diagonal(|a| typical_noise[a].powi(2));
    bulk
}

/// Adds two light, very wide kernels, so that a new row far from all others keeps its own value.
pub fn with_tails(mut mixture: Mixture, observations: &Observations) -> Mixture {
    let bulk = reach(&mixture, &observations.typical_noise);
    let nearer_weight = (0.01 / observations.weight).min(1e-5);
    for (weight, widening) in [(nearer_weight, 1e2), (1e-16, 1e12)] {
        let covariance = bulk.covariance.scaled(widening);
        mixture.kernels.push(Kernel::new(weight, bulk.mean.clone(), covariance).for_outliers());
    }
    mixture.normalised()
}
