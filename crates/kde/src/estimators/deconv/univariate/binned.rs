//! The data of a 1-D fit: pooled cells, centred and in units of the typical noise.

use foldhash::HashMap;

use crate::data::summary::cells::{self, Cell, Pooling};
use crate::density::e_step::univariate::{Bins, Component};
use crate::estimators::tuning::univariate::{ATOM_REACH, FINEST_NOISE};
use crate::numeric::columns::Columns;

/// Where the fit's 0 and 1 lie in the data's units.
#[derive(Clone, Copy)]
pub struct Units {
    pub origin: f64,
    pub unit: f64,
    /// A low quantile of the noise sd: the finest detail that the data can show.
    pub detail: f64,
    /// The sd of a normal law with the values' interquartile range.
    pub spread: f64,
    /// The least noise variance that the fit uses, in the data's units.
    least_noise: f64,
}

impl Units {
    pub fn of(cells: &[Cell]) -> Self {
        let [least, low, origin, high, most] =
            cells::quantiles(cells, [0.0, 0.25, 0.5, 0.75, 1.0], |cell| cell.value);
        let least_noise = (FINEST_NOISE * (most - least)).powi(2);
        let [detail, unit] =
            cells::quantiles(cells, [0.1, 0.5], |cell| cell.noise.max(least_noise)).map(f64::sqrt);
        Self { origin, unit, detail: detail / unit, spread: (high - low) / 1.349 / unit, least_noise }
    }

    /// A kernel of the fit, in the data's units.
    pub fn restore(&self, component: &Component) -> Component {
        let centre = if component.is_centred() { 0.0 } else { self.origin + component.centre * self.unit };
        Component { centre, variance: component.variance * self.unit * self.unit, ..*component }
    }

    /// The inverse of [`restore`](Self::restore).
    pub fn standardise(&self, component: &Component) -> Component {
        let centre = if component.is_centred() { 0.0 } else { (component.centre - self.origin) / self.unit };
        Component { centre, variance: component.variance / (self.unit * self.unit), ..*component }
    }
}

/// A cell as free kernels see it, and as those that are centred at 0 do.
pub type Views = [Cell; 2];

/// Cells in rising order of value.
pub struct Binned {
    pub units: Units,
    pub bins: Bins,
    pub rows: f64,
    /// Whether a trend has shifted the cells, so that 0 lies at another place in each.
    pub is_shifted: bool,
}

impl Binned {
    /// Without `units`, the cells set their own.
    pub fn of(cells: &[Cell], pooling: Pooling, units: Option<Units>) -> Self {
        Self::new(pooling.apply(cells).into_iter().map(|cell| [cell; 2]).collect(), units, false)
    }

    /// Cells that are near 0 are pooled only if they are alike in both views.
    pub fn of_shifted(cells: &[Views], pooling: Pooling, units: Option<Units>) -> Self {
        let (mut near, mut far, mut places) = (Vec::<Views>::new(), Vec::new(), HashMap::default());
        for views in cells {
            if views[1].value.powi(2) > ATOM_REACH.powi(2) * views[1].noise {
                far.push(views[0]);
                continue;
            }
            let band = (views[0].noise.log2() / 2.0 * pooling.bands_per_octave).round();
            let width = pooling.width * (band / pooling.bands_per_octave).exp2();
            let key = [band, views[0].value / width, views[1].value / width].map(|x| x.round() as i64);
            let place = *places.entry(key).or_insert(near.len());
            match near.get_mut(place) {
                Some(pooled) => pooled.iter_mut().zip(views).for_each(|(pooled, view)| pooled.absorb(view)),
                None => near.push(*views),
            }
        }
        let out_of_reach = |cell: Cell| [cell, Cell { value: 1e3 * cell.effective_noise().sqrt(), ..cell }];
        near.extend(pooling.apply(&far).into_iter().map(out_of_reach));
        Self::new(near, units, true)
    }

    fn new(mut cells: Vec<Views>, units: Option<Units>, is_shifted: bool) -> Self {
        cells.sort_by(|x, y| x[0].value.total_cmp(&y[0].value));
        let units =
            units.unwrap_or_else(|| Units::of(&cells.iter().map(|views| views[0]).collect::<Vec<_>>()));
        let views = [(0, units.origin), (1, 0.0)].map(|(view, origin)| {
            let mut columns = Columns::new(2);
            for cell in cells.iter().map(|views| &views[view]) {
                let noise = cell.effective_noise().max(units.least_noise);
                columns.push(&[(cell.value - origin) / units.unit, noise / (units.unit * units.unit)]);
            }
            columns
        });
        let counts = || cells.iter().map(|views| views[0].count);
        Self {
            units,
            bins: Bins { counts: Columns::from_values(counts()), views },
            rows: counts().sum(),
            is_shifted,
        }
    }

    pub fn len(&self) -> usize {
        self.bins.len()
    }

    pub fn range(&self) -> [f64; 2] {
        [0, self.len() - 1].map(|cell| self.bins.get(cell, false)[0])
    }

    /// Whether there are values on both sides of 0.
    pub fn spans_zero(&self) -> bool {
        let offsets = || (0..self.len()).map(|cell| self.bins.get(cell, true)[0]);
        offsets().any(|offset| offset <= 0.0) && offsets().any(|offset| offset >= 0.0)
    }
}
