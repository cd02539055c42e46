//! The posteriors under a product of 1-D priors and a diagonal noise. The coordinates stay independent.

use tweedie_kde::data::points::Points;
use tweedie_kde::density::e_step::moments::MixtureMoments;
use tweedie_kde::density::e_step::responsibilities::Responsibilities;
use tweedie_kde::density::mixture::Mixture;
use tweedie_kde::density::propagation::{Normal, moments};
use tweedie_kde::numeric::columns::Columns;
use tweedie_kde::numeric::simd::triangle::at;
use tweedie_kde::numeric::simd::{Lanes, Simd, Vectorised};

use crate::conjugate::Conjugates;
use crate::output::writer::{Joint, Writer};
use crate::posterior::Posteriors;
use crate::posterior::lanes::{store, write_density, write_derivatives};
use crate::posterior::normal_mixture::NormalMixture;

/// The law of a contrast has at most this many components. Its further terms are taken as normal.
pub const MOST_COMPONENTS: usize = 1024;

#[derive(Clone, Copy)]
pub struct Independent<'a> {
    pub priors: &'a [Mixture],
    pub points: &'a Points,
}

/// The weights, means and variances of a mixture of normal laws for each row.
pub struct Laws([Columns; 3]);

impl Laws {
    /// There is a row at least. Those with fewer components are filled up with some of no weight.
    pub fn of_rows(rows: &[Vec<Normal>]) -> Self {
        let width = rows.iter().map(Vec::len).max().unwrap_or(1);
        let mut laws = Self([(); 3].map(|()| Columns::zeros(width, rows.len())));
        rows.iter().enumerate().for_each(|(row, law)| laws.set(row, law));
        laws
    }

    pub fn row(&self, row: usize) -> Vec<Normal> {
        (0..self.0[0].width()).map(|k| self.0.each_ref().map(|field| field.get(row, k))).collect()
    }

    pub fn set(&mut self, row: usize, law: &[Normal]) {
        for (k, normal) in law.iter().enumerate() {
            self.0.iter_mut().zip(normal).for_each(|(field, &number)| field.set(row, k, number));
        }
    }

    pub fn mixture(&self) -> NormalMixture<'_> {
        NormalMixture::new(&self.0[0], &self.0[1], &self.0[2])
    }
}

impl Independent<'_> {
    /// The posteriors of coordinate a. The writer is given what that adds to the results on p.
    pub fn column(&self, a: usize, writer: &mut Writer<'_>) -> Laws {
        let (points, mut own) =
            (&self.points.coordinate(a), writer.joint.for_one_coordinate(self.points.len()));
        let laws = writer.level.run_as::<1, _>(Describing { prior: &self.priors[a], points, own: &mut own });
        gather(&own, a, &mut writer.joint);
        laws
    }
}

impl Posteriors for Independent<'_> {
    fn describe(&self, writer: &mut Writer<'_>) {
        if self.points.is_empty() {
            return;
        }
        writer.joint.hessian.iter_mut().for_each(|hessian| hessian.fill(0.0));
        let mut contrasts = vec![vec![[1.0, 0.0, 0.0]]; writer.contrast().map_or(0, |_| self.points.len())];
        for a in 0..self.priors.len() {
            let laws = self.column(a, writer);
            writer.independent_marginal(0, a, &laws.mixture());
            if let Some(weight) = writer.contrast().map(|weights| weights[a]).filter(|&weight| weight != 0.0)
            {
                contrasts
                    .iter_mut()
                    .enumerate()
                    .for_each(|(row, sum)| *sum = convolved(sum, weight, laws.row(row)));
            }
        }
        if !contrasts.is_empty() {
            writer.contrast_marginal(0, &Laws::of_rows(&contrasts).mixture());
        }
    }
}

/// Moves what is known of p from coordinate a to the whole. ln p is the sum over those that were observed.
fn gather(own: &Joint, a: usize, whole: &mut Joint) {
    for (own, whole, column) in [
        (&own.score, &mut whole.score, a),
        (&own.noise, &mut whole.noise, a),
        (&own.predictive_quantile, &mut whole.predictive_quantile, a),
        (&own.hessian, &mut whole.hessian, at(a, a)),
    ] {
        if let (Some(own), Some(whole)) = (own, whole) {
            (0..own.rows()).for_each(|row| whole.set(row, column, own.get(row, 0)));
        }
    }
    if let (Some(own), Some(whole)) = (&own.log_density, &mut whole.log_density) {
        for row in (0..own.rows()).filter(|&row| !own.get(row, 0).is_nan()) {
            let before = whole.get(row, 0);
            whole.set(row, 0, own.get(row, 0) + if before.is_nan() { 0.0 } else { before });
        }
    }
}

/// The law of `sum + weight·term`, from the weight, mean and variance of each component of both.
pub fn convolved(sum: &[[f64; 3]], weight: f64, mut term: Vec<[f64; 3]>) -> Vec<[f64; 3]> {
    if sum.len() * term.len() > MOST_COMPONENTS {
        term = vec![moments(&term)];
    }
    let both = |old: &[f64; 3], new: &[f64; 3]| {
        [old[0] * new[0], old[1] + weight * new[1], old[2] + weight * weight * new[2]]
    };
    sum.iter().flat_map(|old| term.iter().map(move |new| both(old, new))).collect()
}

struct Describing<'a> {
    prior: &'a Mixture,
    points: &'a Points,
    own: &'a mut Joint,
}

impl Vectorised for Describing<'_> {
    type Output = Laws;

    #[inline(always)]
    fn run<S: Simd, const D: usize>(self, simd: S) -> Laws {
        let Self { prior, points, own } = self;
        let mut components = [(); 3].map(|()| Columns::zeros(prior.kernels.len(), points.len()));
        let mut responsibilities = Responsibilities::<S, D>::new(simd, prior);
        let (mut conjugates, mut derivatives) =
            (Conjugates::new(&responsibilities), MixtureMoments::new(&responsibilities));
        for row in (0..points.len()).step_by(Lanes::<S>::COUNT) {
            responsibilities.load(points, row);
            conjugates.update(&responsibilities);
            write_density(&responsibilities, row, own);
            if own.score.is_some() || own.hessian.is_some() || own.noise.is_some() {
                derivatives.differentiate(&responsibilities);
                write_derivatives(&responsibilities, &derivatives, &conjugates.moments.mean, row, own);
            }
            store(&responsibilities.of_kernels, row, &mut components[0]);
            store(&conjugates.moments.vectors, row, &mut components[1]);
            store(&conjugates.moments.matrices, row, &mut components[2]);
        }
        Laws(components)
    }
}
