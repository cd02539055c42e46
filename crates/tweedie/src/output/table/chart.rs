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
use tweedie_kde::density::trend::predictor::Input;
use tweedie_kde::numeric::columns::Columns;
use tweedie_kde::numeric::simd::{Lanes, Level, Simd, Vectorised};

use super::patch::Position;

/// Degrees of freedom this near to the fitted rows' own, in proportion, count as those.
const SAME_DF: f64 = 1e-8;
/// The third coordinate of such rows, which need no third axis. That of any other row is at least 0.
pub const USUAL_DF: f64 = -0.25;

pub struct Chart {
    pub form: NoiseForm,
    /// The prior's median, which for a sparse prior is its atom.
    centre: f64,
    /// With one noise, the sd of the narrowest feature that p could have.
    unit: f64,
    usual_df: f64,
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

    /// With one noise, z = (y − the first)·the second.
    pub fn standardisation(&self) -> [f64; 2] {
        [self.centre, self.unit.recip()]
    }

    /// The positions of rows that each have their own noise. That of a row which is missing, exact or without
    /// information is NaN, or lies beyond any table.
    pub fn positions(&self, points: &Points) -> Vec<Position> {
        let logs = |column| Level::best().run_as::<1, _>(Logarithms(points.noise.only(column)));
        let (rows, noise) = (0..points.len(), |row, column| points.noise.get(row, column));
        if let NoiseForm::Counts(family) = self.form {
            let stabilised = |count: f64, size: f64| match family {
                CountFamily::Poisson => 2.0 * count.sqrt(),
                _ => 2.0 * size.sqrt() * (count / size).sqrt().asin(),
            };
            let sizes = logs(2);
            return rows
                .map(|row| [stabilised(noise(row, 1), noise(row, 2)), -sizes.get(row, 0) / 2.0, 0.0])
                .collect();
        }
        let (variances, dfs) = (logs(0), (self.form == NoiseForm::Estimated).then(|| logs(1)));
        let position = |row| {
            let is_usual = || (noise(row, 1) - self.usual_df).abs() <= SAME_DF * self.usual_df;
            let third = dfs.as_ref().map_or(0.0, |dfs| if is_usual() { USUAL_DF } else { dfs.get(row, 0) });
            [
                (points.values.get(row, 0) - self.centre) / noise(row, 0).sqrt(),
                variances.get(row, 0) / 2.0,
                third,
            ]
        };
        rows.map(position).collect()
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

    /// What a width in z comes to at the first point, in the measure of which p is the density.
    pub fn extent(&self, width: f64, points: &Points) -> f64 {
        let sd = points.noise_entry(0, 0, 0).sqrt();
        match self.form {
            NoiseForm::Shared(_) => width * self.unit,
            NoiseForm::Counts(_) => (width * sd * points.noise.get(0, 2)).max(1.0),
            _ => width * sd,
        }
    }
}

struct Logarithms(Columns);

impl Vectorised for Logarithms {
    type Output = Columns;

    #[inline(always)]
    fn run<S: Simd, const D: usize>(mut self, simd: S) -> Columns {
        for row in (0..self.0.rows()).step_by(Lanes::<S>::COUNT) {
            self.0.store(row, 0, self.0.load(simd, row, 0).ln());
        }
        self.0
    }
}
