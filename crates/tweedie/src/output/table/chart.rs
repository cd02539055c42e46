//! The coordinates in which the results of 1-D rows are smooth.
//!
//! | Rows | First axis, z | Second | Third |
//! |---|---|---|---|
//! | One noise | (y − centre)/σ | | |
//! | An se for each | (y − centre)/se | ln se | |
//! | Estimated errors | The same | ln se | ln df |
//! | Poisson counts | 2√count | −½ ln exposure | |
//! | Binomial counts | 2√n·arcsin √(count/n) | −½ ln n | |
//!
//! The noise has an sd of about 1 in z. It blurs every feature of the prior, so none can hide between nodes that are nearer.

use tweedie_kde::data::counts::CountFamily;
use tweedie_kde::data::points::{NoiseForm, Points, weighted_quantile};
use tweedie_kde::density::estimate::Estimate;
use tweedie_kde::density::noise_law::NoiseLaw;
use tweedie_kde::density::trend::predictor::Input;
use tweedie_kde::numeric::columns::Columns;
use tweedie_kde::numeric::simd::{Lanes, Level, Simd, Vectorised};

use super::patch::{Position, Region};

/// Degrees of freedom this near to the fitted rows' own, in proportion, count as those.
const SAME_DF: f64 = 1e-8;
/// The third coordinate of such rows, which need no third axis. That of any other row is at least 0.
pub const USUAL_DF: f64 = -0.25;
/// The density that rows are taken to have in ln df and, without a law of the noise, in ln se.
const FLAT_DENSITY: f64 = 0.5;
/// At these degrees of freedom, the density of ln se varies little within a cell.
const SMOOTH_DF: f64 = 16.0;

pub struct Chart {
    pub form: NoiseForm,
    /// The prior's median, which for a sparse prior is its atom.
    centre: f64,
    /// With one noise, the sd of the narrowest feature that p could have.
    unit: f64,
    usual_df: f64,
    noise_law: Option<NoiseLaw>,
    /// The second coordinates at which the prior has kinks, in rising order.
    pub knots: Vec<f64>,
}

impl Chart {
    pub fn new(estimate: &Estimate, form: &NoiseForm) -> Self {
        let (mut centres, variance): (Vec<_>, _) = match estimate {
            Estimate::Kde(kde) => (
                kde.centres.iter().copied().zip(kde.weights.iter().copied()).collect(),
                kde.covariance[(0, 0)],
            ),
            _ => {
                let kernels = estimate.mixture().into_iter().flat_map(|mixture| mixture.bulk());
                let variance = form.shared().map_or(1.0, |noise| noise[(0, 0)]);
                (kernels.map(|kernel| (kernel.mean[0], kernel.weight)).collect(), variance)
            }
        };
        let terms =
            estimate.predictors().into_iter().flatten().filter_map(|predictor| predictor.term(Input::LogSe));
        // Under estimated errors, a trend of format 2 follows the true noise, which no axis shows.
        let is_on_axis =
            *form != NoiseForm::Estimated || estimate.trend().is_some_and(|trend| trend.follows_stated_se);
        let terms = terms.filter(|_| is_on_axis);
        let mut knots: Vec<f64> = terms.flat_map(|term| term.knots.iter().copied()).collect();
        let scaling = estimate.mixture().and_then(|mixture| mixture.scaling()).filter(|_| is_on_axis);
        knots.extend(scaling.iter().flat_map(|scaling| scaling.range.map(f64::ln)));
        knots.sort_by(f64::total_cmp);
        Self {
            form: form.clone(),
            centre: weighted_quantile(&mut centres, 0.5),
            unit: variance.sqrt(),
            usual_df: estimate.noise_law().map_or(f64::NAN, |law| law.trend.range[0]),
            noise_law: estimate.noise_law().filter(|_| *form == NoiseForm::Estimated).cloned(),
            knots,
        }
    }

    pub fn axes(&self) -> usize {
        match self.form {
            NoiseForm::Shared(_) => 1,
            NoiseForm::Estimated => 3,
            _ => 2,
        }
    }

    /// The positions of rows that share a noise.
    pub fn standardised(&self, values: &[f64]) -> Columns {
        let (mut positions, factor) = (Columns::new(1), self.unit.recip());
        positions.load_slice(values, None, |value| (value - self.centre) * factor);
        positions
    }

    /// A column for each axis. The position of a row which is missing, exact or without information is NaN.
    pub fn positions(&self, points: &Points) -> Columns {
        let mut positions = Level::best().run_as::<1, _>(Positioning { chart: self, points });
        if self.form == NoiseForm::Counts(CountFamily::Binomial) {
            for row in 0..points.len() {
                let angle = points.values.get(row, 0).sqrt().asin();
                positions.set(row, 0, 2.0 * points.noise.get(row, 2).sqrt() * angle);
            }
        }
        positions
    }

    /// The rows at these positions. A count need not be whole.
    pub fn points(&self, positions: impl IntoIterator<Item = Position>) -> Points {
        let mut points = Points::new(1, self.form.clone());
        for [z, log_se, log_df] in positions {
            let se = self.unit * log_se.exp();
            let (value, noise) = match self.form {
                NoiseForm::Counts(family) => {
                    let size = (se * se).recip();
                    let root =
                        if family == CountFamily::Poisson { z / 2.0 } else { (z * se / 2.0).sin() / se };
                    let most = if family == CountFamily::Poisson { f64::INFINITY } else { size };
                    family.raw_estimate((root * root).min(most), size)
                }
                _ => {
                    let df = if log_df == USUAL_DF { self.usual_df } else { log_df.exp() };
                    (self.centre + z * se, [se * se, df, 0.0])
                }
            };
            points.push(&[value], &noise[..self.form.width(1)], 1.0);
        }
        points
    }

    /// A region's share of the rows, over the density p at the point in its `middle`.
    pub fn extent(&self, region: Region, middle: &Points) -> f64 {
        let ([z, others @ ..], sd) =
            (region.map(|[low, high]| high - low), middle.noise_entry(0, 0, 0).sqrt());
        let along_z = match self.form {
            NoiseForm::Shared(_) => z * self.unit,
            NoiseForm::Counts(_) => (z * sd * middle.noise.get(0, 2)).max(1.0),
            _ => z * sd,
        };
        let of_se = self.noise_law.as_ref().map_or(FLAT_DENSITY, |law| law.log_se_density(middle, SMOOTH_DF));
        let shares = others.into_iter().zip([of_se, FLAT_DENSITY]).filter(|&(width, _)| width > 0.0);
        along_z * shares.map(|(width, density)| width * density).product::<f64>()
    }
}

/// All coordinates but the first of binomial counts.
struct Positioning<'a> {
    chart: &'a Chart,
    points: &'a Points,
}

impl Vectorised for Positioning<'_> {
    type Output = Columns;

    #[inline(always)]
    fn run<S: Simd, const D: usize>(self, simd: S) -> Columns {
        let (Chart { form, centre, unit, usual_df, .. }, Points { values, noise, .. }) =
            (self.chart, self.points);
        let mut positions = Columns::zeros(self.chart.axes(), values.rows());
        for row in (0..values.rows()).step_by(Lanes::<S>::COUNT) {
            let offset = values.load(simd, row, 0) - *centre;
            let (z, size, power) = match form {
                NoiseForm::Shared(_) => {
                    positions.store(row, 0, offset * unit.recip());
                    continue;
                }
                NoiseForm::Counts(_) => {
                    (noise.load(simd, row, 1).sqrt() * 2.0, noise.load(simd, row, 2), -0.5)
                }
                _ => (offset / noise.load(simd, row, 0).sqrt(), noise.load(simd, row, 0), 0.5),
            };
            let is_noisy = size.above(0.0) & size.below(f64::INFINITY);
            positions.store(row, 0, is_noisy.select(z, f64::NAN));
            positions.store(row, 1, is_noisy.select(size.ln() * power, f64::NAN));
            if *form == NoiseForm::Estimated {
                let df = noise.load(simd, row, 1);
                let is_usual = (df - *usual_df).abs().below(SAME_DF * usual_df);
                positions.store(row, 2, is_usual.select(USUAL_DF, df.ln()));
            }
        }
        positions
    }
}
