//! What each row says of its own shift, stretch and odds of zero, once its own part in fitting them is taken out.
//!
//! That is the cavity distribution of expectation propagation, which is exact for a normal likelihood.

use std::ops::Range;

use super::additive::Working;
use crate::data::counts::CountFamily;
use crate::density::counts::likelihood::softmax;
use crate::density::trend::LARGEST_LOG_FACTOR;
use crate::density::trend::placement::LARGEST_LEVERAGE;
use crate::density::trend::predictor::Effect;
use crate::estimators::tuning::regression::{LEAST_OBSERVED_INFORMATION, LONGEST_LOG_STEP};
use crate::likelihood::interface::Term;
use crate::likelihood::{Component, Likelihood};
use crate::numeric::columns::Columns;
use crate::numeric::simd::{Lanes, Level, Simd, Vectorised};

/// The places of the three predictors, in the order in which a step updates them.
pub const ODDS: usize = 0;
pub const SHIFT: usize = 1;
pub const STRETCH: usize = 2;

/// Where the predictors put a row.
pub struct Predicted {
    pub predictors: [Effect; 3],
    /// The variance of its shift that is no uncertainty of the fit.
    pub unexplained: f64,
}

/// Where they put it if it is left out.
#[derive(Clone, Copy)]
pub struct Cavity {
    pub row: usize,
    /// As in REML, a row counts for 1 less its leverage, since the residuals of a small level are not independent.
    pub weight: f64,
    pub shift: Effect,
    pub log_stretch: f64,
    pub log_odds: f64,
}

/// Of consecutive rows.
pub struct Scores {
    first: usize,
    /// ln p and the misfit; the cavity's odds, shift, stretch and variance; the leverage; then three [`Working`]s.
    table: Columns,
}

impl Scores {
    /// `likelihood` is that of `rows`, and `noises` holds the noise variance of each, or for counts of a `family` the
    /// size. Unless `leaves_out`, only what the rows say of their shift is of use.
    pub fn of(
        likelihood: &impl Likelihood,
        (family, noises): (Option<CountFamily>, &[f64]),
        rows: Range<usize>,
        kernels: &[Component],
        leaves_out: bool,
        fitted: impl Fn(usize) -> Predicted,
    ) -> Self {
        let place = |(row, &noise): (usize, &f64)| {
            let Predicted { predictors: [odds, shift, stretch], unexplained } = fitted(row);
            [
                odds.value,
                shift.value,
                stretch.value,
                odds.variance,
                shift.variance,
                stretch.variance,
                unexplained,
                noise,
            ]
        };
        let places = Columns::of_rows(rows.clone().zip(noises).map(place));
        let total = |is_centred| {
            kernels.iter().filter(|one| one.is_centred() == is_centred).map(Component::rows).sum()
        };
        let scoring = Scoring {
            likelihood,
            family,
            leaves_out,
            kernels,
            rows: [false, true].map(total),
            places: &places,
        };
        Self { first: rows.start, table: Level::best().run_as::<1, _>(scoring) }
    }

    /// ln p, less a term of the row's own; and its squared residual from its kernel in that kernel's sds, up to 2 of
    /// them. The mean of that is nearly 1.
    #[inline]
    pub fn fit(&self, row: usize) -> [f64; 2] {
        [self.table.get(row - self.first, 0), self.table.get(row - self.first, 1)]
    }

    pub fn cavity(&self, row: usize, weight: f64) -> Cavity {
        let [log_odds, value, log_stretch, variance, leverage] =
            [2, 3, 4, 5, 6].map(|column| self.table.get(row - self.first, column));
        Cavity {
            row,
            weight: weight * (1.0 - leverage),
            shift: Effect { value, variance },
            log_stretch,
            log_odds,
        }
    }

    #[inline]
    pub fn working(&self, row: usize, predictor: usize) -> Working {
        let entry = |column: usize| self.table.get(row - self.first, column + 3 * predictor);
        Working { residual: entry(7), information: entry(8), dispersion: entry(9) }
    }
}

struct Scoring<'a, L> {
    likelihood: &'a L,
    /// Kernels of counts widen where they are, and the noise of a count follows its kernel.
    family: Option<CountFamily>,
    leaves_out: bool,
    kernels: &'a [Component],
    /// The weight of the kernels that move, and of those at 0.
    rows: [f64; 2],
    places: &'a Columns,
}

/// The mixture's ln p and misfit, and its score and information for each predictor.
struct Evaluated<S: Simd> {
    log_density: Lanes<S>,
    misfit: Lanes<S>,
    scores: [Lanes<S>; 3],
    informations: [Lanes<S>; 3],
}

impl<L: Likelihood> Vectorised for Scoring<'_, L> {
    type Output = Columns;

    #[inline(always)]
    fn run<S: Simd, const D: usize>(self, simd: S) -> Columns {
        let (places, zero) = (self.places, Lanes::splat(simd, 0.0));
        let mut table = Columns::zeros(16, places.rows());
        let mut terms = (Lanes::zeros(simd, self.kernels.len()), vec![[zero; 6]; self.kernels.len()]);
        for row in (0..places.rows()).step_by(Lanes::<S>::COUNT) {
            let [mut fitted, mut variances] = [[zero; 3]; 2];
            for at in 0..3 {
                (fitted[at], variances[at]) = (places.load(simd, row, at), places.load(simd, row, 3 + at));
            }
            let (unexplained, mut cavity, mut leverage) = (places.load(simd, row, 6), fitted, zero);
            let mut found = self.evaluate(simd, row, fitted, variances[SHIFT] + unexplained, &mut terms);
            let (step, precision) = (
                found.scores[SHIFT] / found.informations[SHIFT],
                sharpened(found.informations[SHIFT], variances[SHIFT]),
            );
            store_working(&mut table, row, SHIFT, [step, precision, step * step * precision]);
            if self.leaves_out && (variances[ODDS] + variances[SHIFT] + variances[STRETCH]).above(0.0).any() {
                for at in 0..3 {
                    let (information, variance) = (found.informations[at], variances[at]);
                    let precision = if at == SHIFT { sharpened(information, variance) } else { information };
                    let own = (variance * precision).min(LARGEST_LEVERAGE);
                    let influence = own / (-own + 1.0) * found.scores[at] / information;
                    let reach =
                        if at == SHIFT && self.family.is_none() { f64::INFINITY } else { LONGEST_LOG_STEP };
                    cavity[at] = fitted[at] - influence.max(-reach).min(reach);
                    if at == SHIFT {
                        (variances[at], leverage) = (variance / (-own + 1.0), own);
                    }
                }
                found = self.evaluate(simd, row, cavity, variances[SHIFT] + unexplained, &mut terms);
            }
            let added = variances[SHIFT] + unexplained;
            let results =
                [found.log_density, found.misfit.min(4.0), cavity[0], cavity[1], cavity[2], added, leverage];
            for (column, result) in results.into_iter().enumerate() {
                table.store(row, column, result);
            }
            for at in [ODDS, STRETCH] {
                let (information, step) = (found.informations[at], found.scores[at] / found.informations[at]);
                let working = [
                    cavity[at] + step - fitted[at],
                    information * (-leverage + 1.0),
                    step * found.scores[at],
                ];
                store_working(&mut table, row, at, working);
            }
        }
        table
    }
}

#[inline(always)]
fn store_working<S: Simd>(table: &mut Columns, row: usize, predictor: usize, working: [Lanes<S>; 3]) {
    for (column, lanes) in working.into_iter().enumerate() {
        table.store(row, 7 + 3 * predictor + column, lanes);
    }
}

/// A row's information about its shift, from what it has once a variance has been added to that.
#[inline(always)]
fn sharpened<S: Simd>(information: Lanes<S>, variance: Lanes<S>) -> Lanes<S> {
    information / (-variance * information + 1.0).max(1e-9)
}

impl<L: Likelihood> Scoring<'_, L> {
    /// By Louis' identity, the information is the mean of the kernels' own, less the variance of their scores.
    #[inline(always)]
    fn evaluate<S: Simd>(
        &self,
        simd: S,
        row: usize,
        [log_odds, shift, log_stretch]: [Lanes<S>; 3],
        added: Lanes<S>,
        (shares, terms): &mut (Vec<Lanes<S>>, Vec<[Lanes<S>; 6]>),
    ) -> Evaluated<S> {
        let (zero, log_odds) =
            (shift.constant(0.0), log_odds.max(-LARGEST_LOG_FACTOR).min(LARGEST_LOG_FACTOR));
        let scale = log_stretch.max(-LARGEST_LOG_FACTOR).min(LARGEST_LOG_FACTOR).exp();
        let noise = self.places.load(simd, row, 7);
        for (k, kernel) in self.kernels.iter().enumerate() {
            let scale = match kernel.exponent {
                0.0 => scale,
                1.0 => scale * noise.sqrt(),
                _ => scale * noise.sqrt().sqrt(),
            };
            let (offset, own) = (
                if self.family.is_some() { zero } else { scale * kernel.centre },
                scale * scale * kernel.variance,
            );
            let (centre, variance, tilt) = match kernel.is_centred() {
                true => (zero, own, log_odds),
                false => (
                    shift + if self.family.is_some() { zero + kernel.centre } else { offset },
                    own + added,
                    zero,
                ),
            };
            let Term { exponent, factor, derivatives: [score, variance_score, second, ..] } =
                self.likelihood.term(simd, &self.likelihood.kernel(centre, variance), row);
            // The observed information about the centre, and that of a normal law.
            let observed = score.mul_add(score, -second);
            let precision = match self.family {
                Some(family) => {
                    (variance + (noise * family.unit_variances(centre)).max(1e-200).recip()).recip()
                }
                None => (variance + noise).recip(),
            };
            let (kept, stretch) = (own * precision, offset.mul_add(score, own * variance_score * 2.0));
            shares[k] = exponent + tilt + kernel.log_rows;
            terms[k] = [
                factor,
                score,
                observed,
                precision,
                stretch,
                (precision * offset).mul_add(offset, kept * kept * 2.0),
            ];
        }
        let (highest, mut density) = (softmax(shares), zero);
        for k in 0..shares.len() {
            shares[k] = shares[k] * terms[k][0];
            density += shares[k];
        }
        let total = log_odds.exp().mul_add(self.rows[1], self.rows[0]);
        let (moved, inverse) = (total.recip() * self.rows[0], density.recip());
        let ([mut scores, mut squares, mut complete], mut misfit, mut excess) = ([[zero; 3]; 3], zero, zero);
        for (k, kernel) in self.kernels.iter().enumerate() {
            let ([_, score, observed, precision, stretch, stretch_information], share) =
                (terms[k], shares[k] * inverse);
            let own = match kernel.is_centred() {
                true => [[moved, moved * (-moved + 1.0)], [zero; 2], [stretch, stretch_information]],
                false => [
                    [moved - 1.0, moved * (-moved + 1.0)],
                    [score, precision],
                    [stretch, stretch_information],
                ],
            };
            for at in 0..3 {
                let weighed = share * own[at][0];
                (scores[at], squares[at]) = (scores[at] + weighed, weighed.mul_add(own[at][0], squares[at]));
                complete[at] = share.mul_add(own[at][1], complete[at]);
            }
            // That of a count grows with its ratio to the kernel's mean, and would make the steps unsteady.
            if !kernel.is_centred() && self.family.is_none() {
                excess = share.mul_add(precision - observed, excess);
            }
            misfit = (share * score).mul_add(score / precision, misfit);
        }
        squares[SHIFT] += excess;
        let mut informations = complete;
        for at in 0..3 {
            let observed = scores[at].mul_add(scores[at], complete[at] - squares[at]);
            informations[at] = observed.max(complete[at] * LEAST_OBSERVED_INFORMATION).max(1e-200);
        }
        Evaluated { log_density: highest + (density / total).ln(), misfit, scores, informations }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::points::{NoiseForm, Points};
    use crate::estimators::regression::response::Response;
    use crate::likelihood::Constraint::{Centred, Free};

    #[test]
    fn scores_agree_with_finite_differences() {
        let kernels = [
            Component::new(3.0, 1.0, 0.7, Free),
            Component::new(1.0, -0.5, 0.4, Free),
            Component::spike(2.0),
            Component::new(1.0, 0.0, 2.0, Centred),
        ];
        for (form, noise, kernels) in [
            (NoiseForm::Diagonal, &[0.8][..], &kernels[..]),
            (NoiseForm::Counts(CountFamily::Poisson), &[1.0, 3.0, 2.0], &kernels[..2]),
            (NoiseForm::Counts(CountFamily::Binomial), &[1.0, 3.0, 9.0], &kernels[..2]),
        ] {
            let mut points = Points::new(1, form);
            points.push(&[1.7], noise, 1.0);
            let at = |predictor: usize, step: f64| {
                let mut fitted = [0.6, 0.4, 0.3].map(|value| Effect { value, variance: 0.0 });
                fitted[predictor].value += step;
                Response { points: &points, law: None }
                    .scores(0..1, kernels, true, |_| Predicted { predictors: fitted, unexplained: 0.2 })
            };
            for predictor in [ODDS, SHIFT, STRETCH] {
                let Working { residual, information, .. } = at(predictor, 0.0).working(0, predictor);
                let slope = (at(predictor, 1e-6).fit(0)[0] - at(predictor, -1e-6).fit(0)[0]) / 2e-6;
                assert!((residual * information - slope).abs() < 1e-6, "{:?} {predictor}", points.form);
            }
        }
    }

    /// The plain twin, at every length that leaves part of a vector empty.
    #[test]
    fn densities_and_scores_are_those_of_a_direct_sum() {
        let kernels = [
            Component::new(3.0, 1.0, 0.7, Free),
            Component::spike(2.0),
            Component::new(1.0, 0.0, 2.0, Centred),
        ];
        let wave = |row: usize, pace: f64| (pace * (row + 1) as f64).sin();
        let (value, noise) = (|row| 3.0 * wave(row, 1.0), |row| wave(row, 2.0).exp());
        let direct = |row: usize, [odds, shift, stretch]: [f64; 3]| {
            let (mut density, mut total) = (0.0, 0.0);
            for kernel in &kernels {
                let (weight, centre, added) = match kernel.is_centred() {
                    true => (kernel.rows() * odds.exp(), 0.0, 0.0),
                    false => (kernel.rows(), shift + stretch.exp() * kernel.centre, 0.2),
                };
                let variance = (2.0 * stretch).exp() * kernel.variance + added + noise(row);
                density +=
                    weight * (-(value(row) - centre).powi(2) / (2.0 * variance)).exp() / variance.sqrt();
                total += weight;
            }
            (density / total).ln()
        };
        let mut points = Points::new(1, NoiseForm::Diagonal);
        for last in 0..19 {
            points.push(&[value(last)], &[noise(last)], 1.0);
            let place = |row: usize, size: f64| [3.0, 5.0, 7.0].map(|pace| size * wave(row, pace));
            let [moved, unmoved] = [1.0, 0.0].map(|size| {
                Response { points: &points, law: None }.scores(0..last + 1, &kernels, true, |row| Predicted {
                    predictors: place(row, size).map(|value| Effect { value, variance: 0.0 }),
                    unexplained: 0.2,
                })
            });
            for row in 0..=last {
                let gain = direct(row, place(row, 1.0)) - direct(row, [0.0; 3]);
                assert!((moved.fit(row)[0] - unmoved.fit(row)[0] - gain).abs() < 1e-8, "{row} of {last}");
                for predictor in [ODDS, SHIFT, STRETCH] {
                    let at =
                        |step: f64| direct(row, std::array::from_fn(|i| step * f64::from(i == predictor)));
                    let Working { residual, information, .. } = unmoved.working(row, predictor);
                    assert!(
                        (residual * information - (at(1e-6) - at(-1e-6)) / 2e-6).abs() < 1e-6,
                        "{predictor}"
                    );
                }
            }
        }
    }

    /// Four rows of variance 1.5 about a level whose prior is N(0, 2): leaving one out leaves the other three.
    #[test]
    fn the_cavity_of_a_normal_row_is_exact() {
        let (values, mut points) = ([0.3, 2.0, 1.1, -0.4], Points::new(1, NoiseForm::Diagonal));
        points.push(&values[..1], &[1.0], 1.0);
        let level = |values: &[f64]| {
            let variance = (0.5 + values.len() as f64 / 1.5).recip();
            Effect { value: variance * values.iter().sum::<f64>() / 1.5, variance }
        };
        let kernel = [Component::new(1.0, 0.0, 0.5f64.sqrt(), Free)];
        let scores = Response { points: &points, law: None }.scores(0..1, &kernel, true, |_| Predicted {
            predictors: [Effect::NONE, level(&values), Effect::NONE],
            unexplained: 0.0,
        });
        let (found, exact) = (scores.cavity(0, 1.0).shift, level(&values[1..]));
        assert!((found.value - exact.value).abs() + (found.variance - exact.variance).abs() < 1e-12);
    }
}
