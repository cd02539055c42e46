//! The summary of counts: a histogram over (count, size), kept as one over the empirical link and its variance.

use serde::{Deserialize, Serialize};

use super::histogram::{Grid, Histogram};
use crate::data::cells::{self, Cell, Pooling};
use crate::data::counts::{CountFamily, CountPoints};

/// The link's variance at 8 events. Below that count each whole number has a band of its own.
const FEW_EVENTS: f64 = 1.0 / 8.0;
const GRID: Grid = Grid { shared_noise: None, cells_per_sd: 8.0, band_bits: 3, most_cells: 1 << 16 };

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CountHistogram {
    pub family: CountFamily,
    /// Kept apart, so that pooling the many cells of large counts never mixes 0 with 1.
    few_events: Histogram,
    many_events: Histogram,
}

/// The cells of a [`CountHistogram`].
#[derive(Clone)]
pub struct CountCells {
    pub family: CountFamily,
    pub cells: Vec<Cell>,
}

impl CountHistogram {
    pub fn new(family: CountFamily) -> Self {
        Self { family, few_events: Histogram::new(GRID), many_events: Histogram::new(GRID) }
    }

    /// `size` is positive.
    #[inline]
    pub fn add(&mut self, count: f64, size: f64, weight: f64) {
        let (link, variance) = self.family.on_link_scale(count, size);
        let histogram = if variance > FEW_EVENTS { &mut self.few_events } else { &mut self.many_events };
        histogram.add(link, variance, weight);
    }

    pub fn merge(&mut self, other: Self) {
        self.few_events.merge(other.few_events);
        self.many_events.merge(other.many_events);
    }

    pub fn keep_bounded(&mut self) {
        self.few_events.keep_bounded();
        self.many_events.keep_bounded();
    }

    pub fn is_intact(&self) -> bool {
        self.few_events.grid == GRID && self.many_events.grid == GRID
    }

    pub fn cells(&self) -> CountCells {
        CountCells {
            family: self.family,
            cells: [self.few_events.cells(), self.many_events.cells()].concat(),
        }
    }
}

impl CountCells {
    /// Merges cells within `width` sds of the link, and light cells of large counts down to `most`.
    pub fn pooled(&self, width: f64, most: usize) -> Self {
        let (few, many): (Vec<Cell>, Vec<Cell>) = self.cells.iter().partition(|cell| cell.noise > FEW_EVENTS);
        // The sd of a small count's link is large, and its likelihood is far from normal over that distance.
        let few = Pooling { width: width / 2.0, bands_per_octave: 12.0, most: usize::MAX }.apply(&few);
        let many = Pooling { width, bands_per_octave: 4.0, most }.apply(&many);
        Self { family: self.family, cells: [few, many].concat() }
    }

    /// The share of rows whose link is far from normal.
    pub fn share_of_few_events(&self) -> f64 {
        let few = self.cells.iter().filter(|cell| cell.noise > FEW_EVENTS).map(|cell| cell.count);
        few.sum::<f64>() / cells::total(&self.cells)
    }

    /// Those of a cell's mean row.
    pub fn count_and_size(&self, cell: &Cell) -> (f64, f64) {
        // The events, or for a binomial the rarer outcome.
        let events = (1.0 / cell.noise - 0.5).max(0.0);
        // The mean size of the cell's rows is above the size at their mean link.
        let size_at = |link: f64| (events + 0.5) * (cell.spread / 2.0 - link).exp();
        match self.family {
            CountFamily::Poisson => (events, size_at(cell.value)),
            CountFamily::Binomial => {
                let others = (size_at(-cell.value.abs()) - 0.5).max(0.0);
                (if cell.value < 0.0 { events } else { others }, events + others)
            }
        }
    }

    /// A point for each cell, with its [effective noise](Cell::effective_noise).
    pub fn points(&self) -> CountPoints {
        let mut points = CountPoints::new(self.family);
        for cell in &self.cells {
            let (count, size) = self.count_and_size(cell);
            // Dividing a count multiplies its noise.
            let thinning = if cell.noise > FEW_EVENTS { 1.0 } else { cell.noise / cell.effective_noise() };
            points.push(count * thinning, size * thinning, cell.count);
        }
        points
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cell_of_equal_rows_gives_back_their_count_and_size() {
        let binomial = [(0.0, 1.0), (1.0, 1.0), (1.0, 2.0), (0.0, 1e9), (7.0, 9.0), (3e8, 1e9), (1e15, 1e15)];
        let poisson = [(0.0, 1e-9), (0.3, 2.0), (7.0, 1e40), (1e9, 0.5)];
        for (family, rows) in [(CountFamily::Binomial, &binomial[..]), (CountFamily::Poisson, &poisson[..])] {
            for &(count, size) in rows {
                let mut histogram = CountHistogram::new(family);
                (0..3).for_each(|_| histogram.add(count, size, 1.0));
                let points = histogram.cells().points();
                assert_eq!((points.len(), points.weight(0)), (1, 3.0));
                assert!((points.count(0) - count).abs() <= 1e-4 * count, "{count} of {size}: {points:?}");
                assert!((points.size(0) - size).abs() <= 1e-4 * size, "{count} of {size}: {points:?}");
            }
        }
    }
}
