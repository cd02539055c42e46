//! Reads each row's values and noise, and checks the numbers.

use tweedie_formula::posterior::cholesky::factorise;
use tweedie_kde::data::points::{NoiseForm, correlate};
use tweedie_kde::error::{Error, Field, Result};
use tweedie_kde::numeric::simd::triangle::{at, size};

use super::{OwnNoise, Reader, too_large};
use crate::input::noise::{LARGEST, SMALLEST};
use crate::input::sampling::{Fault, count_row, degrees_of_freedom};

/// How far a covariance may be from symmetric, as a share of the product of its sds.
const ASYMMETRY: f64 = 1e-6;

type Visitor<'a> = dyn FnMut(usize, &[f64], &[f64]) + 'a;

impl Reader<'_> {
    /// Gives `visit` each row, its values and its own noise, as [`Points`](tweedie_kde::data::points::Points) holds them.
    #[inline]
    pub fn read(
        &self,
        rows: impl Iterator<Item = usize>,
        mut visit: impl FnMut(usize, &[f64], &[f64]),
    ) -> Result<()> {
        let Some((correction, stated)) = &self.correction else { return self.read_as_stated(rows, visit) };
        // Corrected rows are rare, and need no code of their own for each caller.
        let visit: &mut Visitor<'_> = &mut visit;
        self.read_as_stated(rows, |row, values, noise| {
            let (value, variance) = correction.correct(values[0], stated.entry(0, 0, |at| noise[at]));
            // Degrees of freedom follow the variance, and a shared noise has neither.
            visit(row, &[value], &[variance, noise.last().copied().unwrap_or_default()][..noise.len()]);
        })
    }

    #[inline]
    fn read_as_stated(
        &self,
        rows: impl Iterator<Item = usize>,
        mut visit: impl FnMut(usize, &[f64], &[f64]),
    ) -> Result<()> {
        let d = self.dimensions();
        if let (1, OwnNoise::Se(se, _)) = (d, &self.own_noise) {
            // The commonest job, without the loops.
            for row in rows {
                let mut value = self.value(row, 0)?;
                let variance = self.variance(row, 0, se[[row, 0]], &mut value)?;
                visit(row, &[value], &[variance]);
            }
            return Ok(());
        }
        let refusal = |row: usize, (field, number, problem): Fault| {
            Error::row(self.number(row), field, 0, number, problem)
        };
        if let OwnNoise::Counts(family, sizes) = &self.own_noise {
            for row in rows {
                let checked = count_row(*family, self.values[[row, 0]], sizes[[row, 0]]);
                let (value, noise) = checked.map_err(|fault| refusal(row, fault))?;
                visit(row, &[value], &noise);
            }
            return Ok(());
        }
        if let OwnNoise::Estimated([se, df]) = &self.own_noise {
            for row in rows {
                let (mut value, se) = (self.value(row, 0)?, se[[row, 0]]);
                if df[[row, 0]] == 0.0 && (se.is_nan() || se == 0.0) {
                    // A sample of one, whose noise comes from the other rows.
                    visit(row, &[value], &[0.0, 0.0]);
                    continue;
                }
                let variance = self.variance(row, 0, se, &mut value)?;
                let df = degrees_of_freedom(if value.is_nan() { 1.0 } else { df[[row, 0]] });
                match df.map_err(|fault| refusal(row, fault))? {
                    df if df.is_nan() => visit(row, &[f64::NAN], &[1.0, 1.0]),
                    df => visit(row, &[value], &[variance, df]),
                }
            }
            return Ok(());
        }
        let (mut values, mut noise) = (vec![0.0; d], vec![0.0; self.form.width(d)]);
        let mut correlations = vec![0.0; if self.form == NoiseForm::Full { size(d) } else { 0 }];
        for row in rows {
            for (a, value) in values.iter_mut().enumerate() {
                *value = self.value(row, a)?;
            }
            self.own_variances(row, &mut values, &mut noise)?;
            if let Some(correlation) = &self.correlation {
                correlate(correlation, &values, &mut noise);
            } else if !correlations.is_empty() {
                self.own_covariances(row, &values, &mut noise, &mut correlations)?;
            }
            if let Some(problem) = self.needs_complete_rows
                && values.iter().any(|value| !value.is_nan())
                && let Some(a) = values.iter().position(|value| value.is_nan())
            {
                return Err(Error::row(self.number(row), Field::Value, a, f64::NAN, problem));
            }
            visit(row, &values, &noise);
        }
        Ok(())
    }

    #[inline(always)]
    fn value(&self, row: usize, a: usize) -> Result<f64> {
        let value = self.values[[row, a]];
        if value.abs() > LARGEST {
            return Err(Error::row(self.number(row), Field::Value, a, value, too_large(value)));
        }
        Ok(value)
    }

    /// A value without a standard error becomes missing.
    #[inline(always)]
    fn variance(&self, row: usize, column: usize, se: f64, value: &mut f64) -> Result<f64> {
        if (SMALLEST..=LARGEST).contains(&se) || se == 0.0 {
            Ok(se * se)
        } else if se.is_nan() {
            *value = f64::NAN;
            Ok(1.0)
        } else if se == f64::INFINITY {
            Ok(se)
        } else {
            let problem = match se {
                ..0.0 => "is negative",
                ..1.0 => "is smaller than the limit, 1e-60, and is not 0",
                _ => "is larger than the limit, 1e60; for a value that says nothing, give inf",
            };
            Err(Error::row(self.number(row), Field::Se, column, se, problem))
        }
    }

    #[inline]
    fn own_variances(&self, row: usize, values: &mut [f64], noise: &mut [f64]) -> Result<()> {
        let d = values.len();
        for (a, value) in values.iter_mut().enumerate() {
            let Some(position) = self.form.position(a, a) else { break };
            noise[position] = match &self.own_noise {
                OwnNoise::None => unreachable!("a shared noise has no position"),
                OwnNoise::Estimated(_) | OwnNoise::Counts(..) => unreachable!("they have loops of their own"),
                OwnNoise::Se(se, _) => {
                    let column = a.min(se.ncols() - 1);
                    self.variance(row, column, se[[row, column]], value)?
                }
                OwnNoise::Covariances(covariances) => {
                    let given = covariances[[row, a, a]];
                    let problem = "is a variance that is negative, or outside the limits, 1e-120 to 1e120";
                    let refusal =
                        |_| Error::row(self.number(row), Field::Covariance, a * d + a, given, problem);
                    self.variance(row, a, given.abs().sqrt().copysign(given), value).map_err(refusal)?
                }
            };
        }
        Ok(())
    }

    /// Fills in the rest of the triangle. A coordinate that is not a noisy measurement has no correlations.
    fn own_covariances(
        &self,
        row: usize,
        values: &[f64],
        noise: &mut [f64],
        correlations: &mut [f64],
    ) -> Result<()> {
        let d = values.len();
        let given = |a: usize, b: usize| match &self.own_noise {
            OwnNoise::Se(_, Some(given)) => {
                let column = size(d - 1) - size(d - 1 - a) + b - a - 1;
                (Field::Correlation, column, given[[row, column]])
            }
            OwnNoise::Covariances(given) => (Field::Covariance, a * d + b, given[[row, a, b]]),
            _ => unreachable!("only these give a full covariance"),
        };
        let refuse = |a, b, problem| {
            let (field, column, value) = given(a, b);
            Err(Error::row(self.number(row), field, column, value, problem))
        };
        for b in 0..d {
            correlations[at(b, b)] = 1.0;
            for a in 0..b {
                let scale = noise[at(a, a)].sqrt() * noise[at(b, b)].sqrt();
                if values[a].is_nan() || values[b].is_nan() || !scale.is_normal() {
                    (noise[at(a, b)], correlations[at(a, b)]) = (0.0, 0.0);
                    continue;
                }
                let (field, _, number) = given(a, b);
                let correlation = if field == Field::Correlation { number } else { number / scale };
                if correlation.is_nan() {
                    return refuse(a, b, "is missing, though both of its values are present");
                } else if correlation.abs() >= 1.0 {
                    return refuse(
                        a,
                        b,
                        "is not positive definite: a correlation lies strictly between -1 and 1",
                    );
                } else if field == Field::Covariance
                    && !(0.0..=ASYMMETRY * scale).contains(&(given(b, a).2 - number).abs())
                {
                    return refuse(a, b, "differs from its mirror image across the diagonal");
                }
                (noise[at(a, b)], correlations[at(a, b)]) = (correlation * scale, correlation);
            }
        }
        match factorise(d, correlations) {
            Some(b) => refuse(b - 1, b, "is one of a set that is not positive definite"),
            None => Ok(()),
        }
    }
}
