//! In what form each result is tabulated, and how near it must be.

use tweedie_kde::data::counts::CountFamily;
use tweedie_kde::data::points::NoiseForm;

use crate::output::request::Quantity;

/// The error allowed: in noise sds or in probability, and as a share of a result that cannot be negative.
/// Each is a little under what is promised, which leaves room for negligible terms.
const TOLERANCE: [f64; 2] = [9e-7, 9e-5];

#[derive(Clone, Copy)]
pub struct Scale {
    /// The result has the units of this power of the noise sd.
    power: i32,
    is_positive: bool,
    /// Its logarithm is tabulated, since it can be tiny.
    pub is_logarithmic: bool,
    /// It never exceeds this.
    pub most: f64,
}

impl Scale {
    /// `None` for a result that is no smooth function of the row.
    pub fn of(quantity: Quantity, form: &NoiseForm) -> Option<Self> {
        use Quantity::*;
        let signed = |power| Self { power, is_positive: false, is_logarithmic: false, most: f64::INFINITY };
        let positive = |power| Self { is_positive: true, ..signed(power) };
        let logarithmic = |power, most| Self { is_logarithmic: true, most, ..positive(power) };
        Some(match (quantity, form) {
            // Among counts, a percentile comes from an adaptive quadrature.
            (Draw, _) | (Percentile, NoiseForm::Counts(_)) => return None,
            (Mean | Sd | Lower | Upper | Median | Mode, &NoiseForm::Counts(family)) => {
                logarithmic(1, if family == CountFamily::Poisson { f64::INFINITY } else { 1.0 })
            }
            (Mean | Noise | Lower | Upper | Median | Mode, _) => signed(1),
            (Sd, _) => positive(1),
            (Cov | Mmse, _) => positive(2),
            (LogDensity, _) => signed(0),
            (Score, _) => signed(-1),
            (Hessian, _) => signed(-2),
            (Loss, _) => logarithmic(1, f64::INFINITY),
            (Lfsr | Lfdr | Svalue | Exceedance | PredictiveQuantile, _) => logarithmic(0, 1.0),
            (Percentile, _) => logarithmic(0, 100.0),
        })
    }

    /// The error allowed in what is tabulated, where the result is this and the noise has this sd.
    pub fn tolerance(self, result: f64, noise: f64) -> f64 {
        let (absolute, relative) = (TOLERANCE[0] * noise.powi(self.power), TOLERANCE[1]);
        match (self.is_logarithmic, self.is_positive) {
            (true, _) => relative.min(absolute / result),
            (false, true) => absolute.min(relative * result),
            (false, false) => absolute,
        }
    }
}
