//! Adds Gaussian noise to observations by fixed points, so that the result depends on neither the rows' order nor their units.

use statrs::function::erf::erf_inv;

use crate::data::cells::{Cell, Pooling};
use crate::data::points::Points;
use crate::data::summary::Observations;

/// A cell is spread over this many nodes on each side, half an sd apart.
const NODES: i32 = 6;
const POOLING: Pooling = Pooling { width: 0.125, bands_per_octave: 16.0, most: usize::MAX };

/// `variance` gives that of the added noise, for a column and a cell of it.
pub fn apply(observations: &Observations, variance: impl Fn(usize, &Cell) -> f64) -> Observations {
    let nodes = (-NODES..=NODES).map(|node| f64::from(node) / 2.0).map(|z| (z, (-z * z / 2.0).exp()));
    let [total, squares] =
        [0, 2].map(|power| nodes.clone().map(|(z, weight)| weight * z.powi(power)).sum::<f64>());
    let nodes = Vec::from_iter(nodes.map(|(z, weight)| (z * (total / squares).sqrt(), weight / total)));
    let spread = |cell: Cell| {
        let sd = variance(0, &cell).sqrt();
        nodes.iter().map(move |(z, weight)| Cell {
            value: cell.value + z * sd,
            count: cell.count * weight,
            ..cell
        })
    };
    let of_cells =
        |cells: &[Cell]| POOLING.apply(&Vec::from_iter(POOLING.apply(cells).into_iter().flat_map(spread)));
    // A row of a sample stays one row. Those next to it in rank get quantiles far from its own.
    let of_sample = |points: &mut Points| {
        let golden_ratio = 5f64.sqrt().midpoint(1.0);
        for a in 0..points.dimensions() {
            let mut rows: Vec<usize> = points.observed(a).collect();
            rows.sort_by(|&x, &y| points.values.get(x, a).total_cmp(&points.values.get(y, a)));
            for (rank, row) in rows.into_iter().enumerate() {
                let (cell, level) = (points.cell(row, a), (0.5 + rank as f64 * golden_ratio).fract());
                points.values.set(
                    row,
                    a,
                    cell.value + (2.0 * variance(a, &cell)).sqrt() * erf_inv(2.0 * level - 1.0),
                );
            }
        }
    };
    observations.clone().rewritten(of_cells, of_sample)
}
