//! Makes cells, from the exact posterior.

use super::patch::{Grid, Patch, Region};
use super::surface::{Cell, Cut, Surface};
use super::{ResultTable, Tabulated};
use crate::output::request::{Quantity, Request};

/// A feature of the prior crosses a cell obliquely, by |z| times its width in ln se. Past this it could slip between the nodes.
const LONGEST_SWEEP: f64 = 16.0;
/// A cell is tried if it is expected to hold this many rows for each node, and is no narrower than this in z.
const ROWS_PER_NODE: f64 = 2.0;
const NARROWEST: f64 = 1.0 / 4096.0;
/// Terms that together add no more than this share of the tolerance are left out.
const NEGLIGIBLE: f64 = 0.05;

/// A result's polynomial on each of some grids.
#[derive(Default)]
struct Trial {
    patches: Vec<Patch>,
    /// On each axis, as a multiple of what is allowed.
    errors: [f64; 3],
}

impl Trial {
    fn passes(&self) -> bool {
        self.errors.iter().sum::<f64>() <= 1.0
    }
}

impl Tabulated<'_> {
    /// The cell of each surface for a region. One evaluation of the posterior serves them all.
    pub(super) fn make(&self, surfaces: &[&Surface], region: Region) -> Vec<Cell> {
        let halved = |cut| Cell::Halved(cut, Box::default());
        let middle = |axis: usize| Cut { axis, at: region[axis][0].midpoint(region[axis][1]) };
        let (grid, [z, log_se, _]) = (Grid::over(region), region);
        if z[1] - z[0] < NARROWEST || self.expected_rows(region) < ROWS_PER_NODE * grid.len() as f64 {
            return surfaces.iter().map(|_| Cell::Exact).collect();
        }
        let is_swept = z[1].max(-z[0]) * (log_se[1] - log_se[0]) > LONGEST_SWEEP;
        let knots = Vec::from_iter(
            self.table.chart.knots.iter().filter(|&&knot| log_se[0] < knot && knot < log_se[1]),
        );
        if let Some(cut) =
            knots.get(knots.len() / 2).map(|&&at| Cut { axis: 1, at }).or(is_swept.then(|| middle(1)))
        {
            return surfaces.iter().map(|_| halved(cut)).collect();
        }
        let halved_for = |errors: [f64; 3]| {
            halved(middle(
                (1..3).fold(0, |worst, axis| if errors[axis] > errors[worst] { axis } else { worst }),
            ))
        };
        // Most cells that fail do so on a line through their middle, which costs little to try.
        let probed = self.trials(surfaces, &grid.cross());
        let hopeful = surfaces.iter().zip(&probed).filter(|(_, probe)| probe.passes()).map(|pair| *pair.0);
        let mut trials = self.trials(&Vec::from_iter(hopeful), &[grid]).into_iter();
        let cell = |probe: Trial| {
            let mut trial = if probe.passes() { trials.next().expect("it was hopeful") } else { probe };
            if trial.passes() { Cell::Patch(trial.patches.remove(0)) } else { halved_for(trial.errors) }
        };
        probed.into_iter().map(cell).collect()
    }

    /// One for each surface.
    fn trials(&self, surfaces: &[&Surface], grids: &[Grid]) -> Vec<Trial> {
        if surfaces.is_empty() || grids.is_empty() {
            return surfaces.iter().map(|_| Trial::default()).collect();
        }
        let points = self.table.chart.points(grids.iter().flat_map(Grid::nodes));
        let request = self.request.only(surfaces.iter().map(|surface| surface.quantity()).collect());
        let exact = self.source.evaluate(&points, &request, &|_| 0);
        let is_sound = exact.projected.is_empty() && exact.failed.is_empty();
        if !is_sound && surfaces.len() > 1 {
            // That may be so for only some of them.
            return surfaces.chunks(1).flat_map(|surface| self.trials(surface, grids)).collect();
        }
        let sds = Vec::from_iter((0..points.len()).map(|node| points.noise_entry(node, 0, 0).sqrt()));
        let trial = |(column, &&Surface { scale, .. }): (usize, &&Surface)| {
            let mut values = exact.columns.column(column);
            let tolerances = values.iter().zip(&sds).map(|(&value, &sd)| scale.tolerance(value, sd));
            let tolerance = tolerances.fold(f64::INFINITY, f64::min).max(f64::MIN_POSITIVE);
            if scale.is_logarithmic {
                values.iter_mut().for_each(|value| *value = value.ln());
            }
            let mut trial = Trial::default();
            for grid in grids {
                let (patch, errors) =
                    grid.interpolate(values.drain(..grid.len()).collect(), tolerance * NEGLIGIBLE);
                trial.patches.push(patch);
                for (sum, error) in trial.errors.iter_mut().zip(errors) {
                    *sum += if is_sound { error / tolerance } else { f64::INFINITY };
                }
            }
            trial
        };
        surfaces.iter().enumerate().map(trial).collect()
    }

    fn expected_rows(&self, region: Region) -> f64 {
        let ResultTable { chart, rows, .. } = &*self.table;
        let middle = chart.points([region.map(|[low, high]| low.midpoint(high))]);
        let log_density = self.source.evaluate(&middle, &Request::new(&[Quantity::LogDensity]), &|_| 0);
        rows * log_density.columns.get(0, 0).exp() * chart.extent(region, &middle)
    }
}
