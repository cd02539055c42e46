//! The noise of the observations.

use std::fmt;
use std::sync::Arc;

use ndarray::{Array2, ArrayBase, ArrayView, ArrayView2, ArrayView3, Dimension, Ix2, Ix3, IxDyn, ViewRepr};
use statrs::function::erf::erf_inv;
use tweedie_kde::data::counts::CountFamily;
use tweedie_kde::data::points::NoiseForm;
use tweedie_kde::error::{Error, Result};
use tweedie_kde::numeric::covariance::Covariance;
use tweedie_kde::numeric::linalg::Matrix;

use crate::input::correlation;

/// No value or noise sd is larger than this, and no positive sd smaller than its reciprocal, so
/// that their fourth powers are still numbers.
pub(crate) const LARGEST: f64 = 1e60;
pub(crate) const SMALLEST: f64 = 1e-60;

/// An `ArrayView` with its element type spelt out, without which a struct's lifetime cannot shrink.
pub(crate) type View<'a, D> = ArrayBase<ViewRepr<&'a f64>, D, f64>;

/// The noise of a batch: one for all rows, or one for each. It is checked when it is used.
///
/// By row, a standard error of 0 marks an exact value, NaN a missing one, and infinity one that
/// says nothing.
#[derive(Clone, Debug)]
pub struct Noise<'a>(pub(crate) Given<'a>);

#[derive(Clone, Debug)]
pub(crate) enum Given<'a> {
    Shared(Shared),
    Se {
        se: View<'a, IxDyn>,
        correlations: Option<View<'a, Ix2>>,
    },
    /// Standard errors by row, and one correlation matrix.
    CorrelatedSe {
        se: View<'a, IxDyn>,
        correlation: Arc<Matrix>,
    },
    Covariances(View<'a, Ix3>),
    Estimated {
        se: View<'a, IxDyn>,
        df: View<'a, IxDyn>,
    },
    Counts {
        family: CountFamily,
        sizes: View<'a, IxDyn>,
    },
}

#[derive(Clone, Debug)]
pub(crate) enum Shared {
    Sigma(f64),
    Sigmas(Vec<f64>),
    Covariance(Covariance),
    /// One sd, which is to be learned.
    Unknown,
    /// What is wrong with it.
    Unsound(String),
}

impl<'a> Noise<'a> {
    /// One positive sd for every row and coordinate.
    pub fn sigma(sd: f64) -> Self {
        Self(Given::Shared(Shared::Sigma(sd)))
    }

    /// A positive sd for each coordinate, the same in every row.
    pub fn sigmas(sds: &[f64]) -> Self {
        Self(Given::Shared(Shared::Sigmas(sds.to_vec())))
    }

    /// A positive sd for each coordinate, with their d(d − 1)/2 correlations, the same in every row: the upper
    /// triangle, by rows.
    pub fn sigmas_with_correlations(sds: &[f64], correlations: &[f64]) -> Self {
        let d = sds.len();
        if correlations.len() != d * d.saturating_sub(1) / 2 {
            return Self::unsound(format!(
                "has {d} sds but {} correlations, not one for each pair",
                correlations.len()
            ));
        } else if d < 2 || !sds.iter().all(|sd| (SMALLEST..=LARGEST).contains(sd)) {
            return Self::sigmas(sds);
        }
        let mut covariance = Array2::from_shape_fn((d, d), |(a, b)| sds[a] * sds[b]);
        for ((a, b), correlation) in (0..d).flat_map(|a| (a + 1..d).map(move |b| (a, b))).zip(correlations) {
            covariance[[a, b]] *= correlation;
            covariance[[b, a]] *= correlation;
        }
        Noise::covariance(covariance.view())
    }

    /// One positive definite covariance of shape (d, d), for every row.
    pub fn covariance(covariance: ArrayView2<'_, f64>) -> Self {
        let (rows, columns) = covariance.dim();
        if rows != columns {
            return Self::unsound(format!("covariance is {rows} x {columns}, which is not square"));
        }
        Self(Given::Shared(Shared::Covariance(Matrix::from_fn(rows, |a, b| covariance[[a, b]]).into())))
    }

    /// One sd for every cell of a wide table, which a fit learns from the table's eigenvalues. The fit is refused
    /// where the noise cannot be told from the signal. A model takes it for its own [shared noise](crate::Model::shared_noise).
    pub fn unknown() -> Self {
        Self(Given::Shared(Shared::Unknown))
    }

    /// Gives the noise of every row this correlation matrix, of shape (d, d). It is for [`sigma`](Self::sigma),
    /// [`sigmas`](Self::sigmas) and [`se`](Self::se). The identity says that the noise is independent, so that no
    /// [correlation is learned](crate::Estimator::learn_correlation).
    #[must_use]
    pub fn with_correlation(self, matrix: ArrayView2<'_, f64>) -> Self {
        match (self.0, correlation::checked(matrix)) {
            (_, Err(problem)) => Self::unsound(problem),
            (Given::Se { se, correlations: None }, Ok(matrix)) => {
                Self(Given::CorrelatedSe { se, correlation: Arc::new(matrix) })
            }
            (Given::Shared(sds @ (Shared::Sigma(_) | Shared::Sigmas(_))), Ok(matrix)) => {
                let stated = match &sds {
                    Shared::Sigmas(sds) if sds.len() != matrix.size() => {
                        let (count, size) = (sds.len(), matrix.size());
                        return Self::unsound(format!(
                            "has {count} sds, but a {size} x {size} correlation matrix"
                        ));
                    }
                    _ => sds.covariance(matrix.size()),
                };
                // An sd that is out of range is refused as it would be alone.
                let correlated = stated
                    .ok()
                    .and_then(|noise| NoiseForm::Shared(noise).correlated(&matrix).shared().cloned());
                Self(Given::Shared(correlated.map_or(sds, Shared::Covariance)))
            }
            _ => Self::unsound(
                "takes a correlation matrix only beside known sds that have no other correlations".into(),
            ),
        }
    }

    fn unsound(problem: String) -> Self {
        Self(Given::Shared(Shared::Unsound(problem)))
    }

    /// Standard errors of shape (n, d); or (n) or (n, 1), if a row's coordinates share one.
    pub fn se<D: Dimension>(se: ArrayView<'a, f64, D>) -> Self {
        Self(Given::Se { se: se.into_dyn(), correlations: None })
    }

    /// Standard errors, with correlations of shape (n, d(d − 1)/2): the upper triangle, by rows.
    pub fn se_with_correlations(se: ArrayView2<'a, f64>, correlations: ArrayView2<'a, f64>) -> Self {
        Self(Given::Se { se: se.into_dyn(), correlations: Some(correlations) })
    }

    /// A covariance for each row, of shape (n, d, d).
    pub fn covariances(covariances: ArrayView3<'a, f64>) -> Self {
        Self(Given::Covariances(covariances))
    }

    /// For one value column: standard errors that were themselves estimated, each on at least 1 degree of freedom.
    ///
    /// The law of the true noise is learnt across the rows, and integrated over. A standard error of 0 is then
    /// left out of the fit, but is not taken for exact. So is a single value, which has no standard error (NaN) and 0
    /// degrees of freedom. Each array has the shape (n) or (n, 1), or no axes if all
    /// rows share its number.
    pub fn se_with_df<D: Dimension, E: Dimension>(
        se: ArrayView<'a, f64, D>,
        df: ArrayView<'a, f64, E>,
    ) -> Self {
        Self(Given::Estimated { se: se.into_dyn(), df: df.into_dyn() })
    }

    /// For one value column: each value is a Poisson count in this exposure, and results are rates for each unit
    /// of it. A count may be fractional. The shapes are as in [`se_with_df`](Self::se_with_df).
    ///
    /// ```
    /// use tweedie_batch::{Estimator, Noise, Rows};
    /// use ndarray::{arr1, aview0};
    ///
    /// let claims = arr1(&[0.0, 0.0, 1.0, 0.0, 4.0, 2.0, 0.0, 1.0, 0.0, 9.0]);
    /// let rows = Rows::new(claims.view(), Noise::exposure(aview0(&2.0)));
    /// let rates = Estimator::default().fit(&rows)?.denoise(&rows)?.mean;
    /// assert!(rates[0] > 0.0 && rates[9] < 4.5);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn exposure<D: Dimension>(exposure: ArrayView<'a, f64, D>) -> Self {
        Self(Given::Counts { family: CountFamily::Poisson, sizes: exposure.into_dyn() })
    }

    /// For one value column: each value is a whole number of successes out of these trials, and results are
    /// probabilities. The shapes are as in [`se_with_df`](Self::se_with_df).
    pub fn trials<D: Dimension>(trials: ArrayView<'a, f64, D>) -> Self {
        Self(Given::Counts { family: CountFamily::Binomial, sizes: trials.into_dyn() })
    }

    /// The covariance of observations with this many coordinates, if all rows share one that is sound.
    pub fn shared_covariance(&self, dimensions: usize) -> Option<Array2<f64>> {
        let Given::Shared(shared) = &self.0 else { return None };
        if let Shared::Unknown = shared {
            return None;
        }
        let covariance = shared.covariance(dimensions).ok()?;
        Some(Array2::from_shape_fn((dimensions, dimensions), |pair| covariance[pair]))
    }
}

impl fmt::Display for Noise<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sds = match &self.0 {
            Given::Shared(Shared::Sigma(sd)) => vec![*sd],
            Given::Shared(Shared::Sigmas(sds)) => sds.clone(),
            Given::Shared(Shared::Covariance(matrix)) => {
                let d = matrix.size();
                if !matrix.is_diagonal() {
                    return write!(f, "a {d} x {d} covariance");
                }
                (0..d).map(|a| matrix[(a, a)].sqrt()).collect()
            }
            Given::Shared(Shared::Unknown) => return f.write_str("one sd, which is learned"),
            Given::Shared(Shared::Unsound(problem)) => return write!(f, "one that {problem}"),
            Given::Se { .. } | Given::CorrelatedSe { .. } | Given::Covariances(_) => {
                return f.write_str("by row");
            }
            Given::Estimated { .. } => return f.write_str("estimated standard errors"),
            Given::Counts { family: CountFamily::Poisson, .. } => return f.write_str("Poisson counts"),
            Given::Counts { .. } => return f.write_str("successes out of trials"),
        };
        let shown = |sd: &f64| if (1e-5..1e10).contains(sd) { sd.to_string() } else { format!("{sd:e}") };
        match sds.split_first() {
            Some((sd, others)) if others.iter().all(|other| other == sd) => write!(f, "sd {}", shown(sd)),
            _ => write!(f, "sds {}", sds.iter().map(shown).collect::<Vec<_>>().join(", ")),
        }
    }
}

impl Shared {
    pub fn covariance(&self, dimensions: usize) -> Result<Covariance> {
        let invalid = |problem: String| Err(Error::shared_noise(&problem));
        let sds = match self {
            Self::Sigma(sd) => vec![*sd; dimensions],
            Self::Sigmas(sds) => sds.clone(),
            Self::Covariance(matrix) => (0..matrix.size()).map(|a| matrix[(a, a)].max(0.0).sqrt()).collect(),
            Self::Unknown => vec![1.0; dimensions],
            Self::Unsound(problem) => return invalid(problem.clone()),
        };
        if sds.len() != dimensions {
            return invalid(format!("describes {} columns, but there are {dimensions}", sds.len()));
        }
        let covariance = match self {
            Self::Covariance(given) if !is_positive_definite(given) => {
                return invalid("covariance is not symmetric and positive definite".into());
            }
            Self::Covariance(given) if given.is_diagonal() => Covariance::diagonal(given.variances()),
            Self::Covariance(given) => given.dense().mirrored().into(),
            _ => Covariance::diagonal(sds.iter().map(|sd| sd * sd).collect()),
        };
        match sds.iter().find(|sd| !(SMALLEST..=LARGEST).contains(*sd)) {
            Some(sd) => invalid(format!("sd {sd:?} is not a positive number from 1e-60 to 1e60")),
            None => Ok(covariance),
        }
    }
}

fn is_positive_definite(noise: &Covariance) -> bool {
    match noise.is_diagonal() {
        true => noise.variances().iter().all(|&variance| variance > 0.0 && variance.is_finite()),
        false => noise.is_covariance() && noise.dense().clone().cholesky().is_some(),
    }
}

/// The standard error of a value with this z or t statistic; NaN, which means missing, if that is 0.
pub fn se_from_z(value: f64, z: f64) -> f64 {
    if z == 0.0 { f64::NAN } else { (value / z).abs() }
}

/// The standard error behind a normal confidence interval, whose level lies between 0 and 1.
pub fn se_from_interval(lower: f64, upper: f64, level: f64) -> Result<f64> {
    if !(level > 0.0 && level < 1.0) {
        return Err(Error::Invalid(format!("the level {level} is not between 0 and 1")));
    }
    Ok((upper - lower) / (2.0 * std::f64::consts::SQRT_2 * erf_inv(level)))
}
