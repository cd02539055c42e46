//! The number of rows below each z, so that any stretch is counted at once.

use crate::data::cells::Cell;
use crate::listing::Side;
use crate::noise::selection::Stretch;

/// The nodes run from z = 0, and reach past every window.
const SPACING: f64 = 0.0125;
const NODES: usize = 600;

pub struct Cumulative(Vec<f64>);

impl Cumulative {
    pub fn of(cells: &[Cell], side: Side) -> Self {
        // The rows between each node and the one before it.
        let mut rows = vec![0.0; NODES];
        for stretch in cells.iter().map(|cell| Stretch::of(cell, side, 0.0)) {
            let [first, last] =
                [-1.0, 1.0].map(|sign| (stretch.middle + sign * stretch.half_width) / SPACING);
            let mut counted = 0.0;
            for (node, rows) in rows.iter_mut().enumerate().take((last + 2.0) as usize).skip(first as usize) {
                let below = stretch.rows_below(node as f64 * SPACING);
                (*rows, counted) = (*rows + below - counted, below);
            }
        }
        (1..NODES).for_each(|node| rows[node] += rows[node - 1]);
        Self(rows)
    }

    pub fn between(&self, low: f64, high: f64) -> f64 {
        (self.below(high) - self.below(low)).max(0.0)
    }

    fn below(&self, z: f64) -> f64 {
        let node = ((z / SPACING) as usize).min(NODES - 2);
        self.0[node] + (z / SPACING - node as f64).clamp(0.0, 1.0) * (self.0[node + 1] - self.0[node])
    }
}
