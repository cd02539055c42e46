//! Counts with their sizes, ready for the vector loops.

pub use crate::data::family::CountFamily;
use crate::data::points::Points;
use crate::numeric::columns::Columns;

/// The largest count or number of trials. Every whole number up to it is exact.
pub const LARGEST_COUNT: f64 = 1e15;

/// A size is an exposure or a number of trials. A size of 0 says nothing.
#[derive(Clone, Debug)]
pub struct CountPoints {
    pub family: CountFamily,
    pub counts: Columns,
    pub sizes: Columns,
    /// How many rows each point stands for.
    pub weights: Columns,
    /// Under a trend, what each point adds to a kernel's centre, multiplies its variance by, and then adds to that.
    /// Otherwise no columns.
    pub placements: Columns,
}

impl CountPoints {
    pub fn new(family: CountFamily) -> Self {
        Self {
            family,
            counts: Columns::new(1),
            sizes: Columns::new(1),
            weights: Columns::new(1),
            placements: Columns::new(0),
        }
    }

    /// `points` have the form [`NoiseForm::Counts`](super::points::NoiseForm::Counts).
    pub fn of(family: CountFamily, points: &Points) -> Self {
        let mut counts = Self::new(family);
        for row in 0..points.len() {
            counts.push(points.noise.get(row, 1), points.noise.get(row, 2), points.weight(row));
        }
        counts
    }

    pub fn len(&self) -> usize {
        self.counts.rows()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub fn push(&mut self, count: f64, size: f64, weight: f64) {
        self.counts.push(&[count]);
        self.sizes.push(&[size]);
        self.weights.push_padded(&[weight], Some(0.0));
    }

    /// Adds a point of `other`, with its placement.
    pub fn push_from(&mut self, other: &Self, row: usize, weight: f64) {
        if self.is_empty() {
            self.placements = Columns::new(other.placements.width());
        }
        self.push(other.count(row), other.size(row), weight);
        other.placement(row).iter().for_each(|placement| self.placements.push(placement));
    }

    pub fn placement(&self, row: usize) -> Option<[f64; 3]> {
        (self.placements.width() > 0).then(|| [0, 1, 2].map(|column| self.placements.get(row, column)))
    }

    pub fn count(&self, row: usize) -> f64 {
        self.counts.get(row, 0)
    }

    pub fn size(&self, row: usize) -> f64 {
        self.sizes.get(row, 0)
    }

    pub fn weight(&self, row: usize) -> f64 {
        self.weights.get(row, 0)
    }

    pub fn total_weight(&self) -> f64 {
        (0..self.len()).map(|row| self.weight(row)).sum()
    }

    /// The empirical link, less the point's shift.
    pub fn link(&self, row: usize) -> f64 {
        self.family.on_link_scale(self.count(row), self.size(row)).0
            - self.placement(row).map_or(0.0, |placement| placement[0])
    }
}
