//! The units of a 1-D fit.

use super::component::Component;
use crate::data::cells::{self, Cell};

/// A noise sd is at least this share of the values' range, which is near what rounding leaves of them.
const FINEST_NOISE: f64 = 1e-13;
/// Values that lie this many times their range from 0 are centred, to keep their digits. Zero then means nothing to them.
const FAR_FROM_ZERO: f64 = 100.0;

/// Where the fit's 0 and 1 lie in the data's units, and the scales of the data in the fit's.
#[derive(Clone, Copy)]
pub struct Units {
    pub origin: f64,
    pub unit: f64,
    pub median: f64,
    /// The sd of a normal law with the values' interquartile range.
    pub spread: f64,
    /// A low quantile of the noise sd, over the typical one: the finest detail that the data can show.
    pub detail: f64,
    /// The least noise variance that the fit uses.
    pub least_noise: f64,
}

impl Units {
    /// The unit is the median noise sd.
    pub fn of(cells: &[Cell]) -> Self {
        let [least, low, median, high, most] =
            cells::quantiles(cells, [0.0, 0.25, 0.5, 0.75, 1.0], |cell| cell.value);
        let least_noise = (FINEST_NOISE * (most - least)).powi(2);
        let [detail, unit] =
            cells::quantiles(cells, [0.1, 0.5], |cell| cell.noise.max(least_noise)).map(f64::sqrt);
        let origin = if median.abs() > FAR_FROM_ZERO * (most - least + unit) { median } else { 0.0 };
        Self {
            origin,
            unit,
            median: (median - origin) / unit,
            spread: (high - low) / 1.349 / unit,
            detail: detail / unit,
            least_noise: least_noise / (unit * unit),
        }
    }

    pub fn value(&self, value: f64) -> f64 {
        (value - self.origin) / self.unit
    }

    pub fn noise(&self, variance: f64) -> f64 {
        (variance / (self.unit * self.unit)).max(self.least_noise)
    }

    /// A kernel of the fit, in the data's units.
    pub fn restore(&self, component: &Component) -> Component {
        let centre = if component.is_centred() { 0.0 } else { self.origin + component.centre * self.unit };
        Component { centre, variance: component.variance * self.unit * self.unit, ..*component }
    }

    /// The inverse of [`restore`](Self::restore).
    pub fn standardise(&self, component: &Component) -> Component {
        let centre = if component.is_centred() { 0.0 } else { self.value(component.centre) };
        Component { centre, variance: component.variance / (self.unit * self.unit), ..*component }
    }
}
