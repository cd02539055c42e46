//! A trend at the rows in the lanes, a term at a time. Its plain twin is [`Trend::at_row`].

use super::placement::Placed;
use super::predictor::{Input, Predictor};
use super::{LARGEST_LOG_FACTOR, Trend, hiding_noise, log_se};
use crate::data::points::Points;
use crate::numeric::simd::{Lanes, Simd, WIDEST};

/// What [`Predictor::at`] gives.
struct Sums<S: Simd> {
    value: Lanes<S>,
    variance: Lanes<S>,
    unseen: Lanes<S>,
}

impl Trend {
    /// For the points from `row` on.
    #[inline(always)]
    pub fn place<S: Simd>(&self, simd: S, points: &Points, row: usize) -> Placed<Lanes<S>> {
        let (mut log_ses, mut slight_noises) = ([0.0; WIDEST], [0.0; WIDEST]);
        if self.depends_on(Input::LogSe) {
            for (lane, own) in log_ses[..Lanes::<S>::COUNT].iter_mut().enumerate() {
                *own = log_se(points, row + lane);
            }
        }
        if let Some(sd) = self.slight_noise {
            for (lane, own) in slight_noises[..Lanes::<S>::COUNT].iter_mut().enumerate() {
                *own = hiding_noise(points, row + lane).min(sd * sd);
            }
        }
        let shift = Sums::of(simd, &self.shift, points, row, &log_ses);
        let stretch = Sums::of(simd, &self.stretch, points, row, &log_ses);
        let odds = Sums::of(simd, &self.odds, points, row, &log_ses);
        let scale = stretch.factor();
        let fitted_variance = if self.counts_rows_once { shift.variance } else { scale.constant(0.0) };
        Placed {
            pivot: self.pivot,
            centre: shift.value + self.pivot,
            scale,
            centre_variance: shift.variance - fitted_variance + shift.unseen,
            fitted_variance,
            scale_variance: scale * scale * (stretch.variance + stretch.unseen),
            odds: odds.factor(),
            slight_noise: Lanes::load(simd, &slight_noises),
        }
    }
}

impl<S: Simd> Sums<S> {
    #[inline(always)]
    fn of(simd: S, predictor: &Predictor, points: &Points, row: usize, log_ses: &[f64]) -> Self {
        let [value, variance, unseen] = sums(predictor, points, row, &log_ses[..Lanes::<S>::COUNT]);
        Self {
            value: Lanes::load(simd, &value),
            variance: Lanes::load(simd, &variance),
            unseen: Lanes::load(simd, &unseen),
        }
    }

    #[inline(always)]
    fn factor(&self) -> Lanes<S> {
        self.value.max(-LARGEST_LOG_FACTOR).min(LARGEST_LOG_FACTOR).exp()
    }
}

/// For as many rows as there are `log_ses`. Their look-ups do not wait for one another.
fn sums(predictor: &Predictor, points: &Points, row: usize, log_ses: &[f64]) -> [[f64; WIDEST]; 3] {
    let (mut values, mut variances, mut unseen) =
        ([predictor.constant.value; WIDEST], [predictor.constant.variance; WIDEST], [0.0; WIDEST]);
    for term in &predictor.terms {
        let inputs = match term.input {
            Input::LogSe => log_ses,
            Input::Covariate(index) if index >= points.covariates.width() => continue,
            Input::Covariate(index) => {
                &points.covariates.group(row)[index].0[row % WIDEST..][..log_ses.len()]
            }
        };
        for (lane, &input) in (0..WIDEST).zip(inputs) {
            match term.at(input) {
                Some(effect) => {
                    values[lane] += effect.value;
                    variances[lane] += effect.variance;
                }
                None => {
                    values[lane] += term.unknown.value;
                    unseen[lane] += term.unknown.variance;
                }
            }
        }
    }
    [values, variances, unseen]
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::super::predictor::{Effect, Term};
    use super::*;
    use crate::data::points::NoiseForm;
    use crate::numeric::columns::Columns;
    use crate::numeric::simd::{Level, Vectorised};

    struct Compare<'a>(&'a Trend, &'a Points);

    fn numbers<T: Copy>(placed: Placed<T>) -> [T; 7] {
        let Placed { centre, scale, centre_variance, fitted_variance, scale_variance, .. } = placed;
        [centre, scale, centre_variance, fitted_variance, scale_variance, placed.odds, placed.slight_noise]
    }

    impl Vectorised for Compare<'_> {
        type Output = ();

        #[inline(always)]
        fn run<S: Simd, const D: usize>(self, simd: S) {
            let (Self(trend, points), mut found) = (self, [0.0; WIDEST]);
            for row in 0..points.len() {
                let lane = row % Lanes::<S>::COUNT;
                let in_lanes = numbers(trend.place(simd, points, row - lane));
                for (lanes, plain) in in_lanes.into_iter().zip(numbers(trend.at_row(points, row))) {
                    lanes.store(&mut found);
                    assert!(
                        (found[lane] - plain).abs() <= 1e-12 * plain.abs(),
                        "{found:?}, {plain}: row {row}"
                    );
                }
            }
        }
    }

    #[test]
    fn lanes_agree_with_single_rows_at_gaps_unknown_levels_and_past_the_knots() {
        let predictor = |size: f64| {
            let effect = |at: f64| Effect { value: size * (at * at).sin(), variance: 0.1 * at };
            let term = |input, knots: &[f64]| {
                let effects = [1.0, 2.0, 3.0].map(effect).into();
                Arc::new(Term { input, knots: knots.into(), effects, unknown: effect(4.0), variance: 1.0 })
            };
            let curves = [Input::LogSe, Input::Covariate(0), Input::Covariate(2)];
            let terms = curves.map(|input| term(input, &[-0.5, 0.1, 0.6])).into_iter();
            Predictor {
                constant: effect(5.0),
                terms: terms.chain([term(Input::Covariate(1), &[])]).collect(),
            }
        };
        let mut points = Points::new(1, NoiseForm::Diagonal);
        points.covariates = Columns::new(2);
        for row in 0..37_u32 {
            let gap = |every: u32, number: f64| if row % every == 1 { f64::NAN } else { number };
            points.push(&[gap(7, 1.0)], &[(2.0 * f64::from(row).cos()).exp()], 1.0);
            points.covariates.push(&[gap(5, f64::from(row).sin()), gap(11, f64::from(row % 4))]);
        }
        for (counts_rows_once, slight_noise) in [(true, Some(1.0)), (false, None)] {
            let [shift, stretch, odds] = [1.0, 0.5, 15.0].map(predictor);
            let trend = Trend {
                pivot: 0.3,
                shift,
                stretch,
                odds,
                counts_rows_once,
                slight_noise,
                ..Trend::default()
            };
            Level::available().iter().for_each(|level| level.run_as::<1, _>(Compare(&trend, &points)));
        }
    }
}
