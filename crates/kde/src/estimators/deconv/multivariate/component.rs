//! The M-step for one kernel: it keeps as many directions as its rows can pay for in log-likelihood.
//!
//! This is probabilistic PCA with a known least variance. A direction has a variance of its own only if chance
//! could not explain it; the others share one, the floor, or have none.

use faer::{Mat, MatRef};

use crate::density::mixture::Kernel;
use crate::error::Result;
use crate::numeric::covariance::Covariance;
use crate::numeric::linalg::eigen::Eigen;
use crate::numeric::linalg::{Matrix, difference, dot, moved, orthonormalise, product};
use crate::numeric::whitening::Root;

/// A variance below this share of a kernel's largest is lost to rounding, and is not taken for 0.
const RESOLUTION: f64 = 1e-14;

/// The kernel that would fit its rows best if parameters were free.
#[derive(Clone)]
pub struct Target {
    pub rows: f64,
    pub mean: Vec<f64>,
    /// It may be indefinite.
    pub covariance: Matrix,
    /// One noise that would leave the covariance as uncertain as the rows' own do.
    pub noise: Covariance,
    /// The rows' variance in the coordinates that were projected away, in units of the noise.
    pub outside: f64,
}

/// Where kernels may have centres and axes.
#[derive(Clone)]
pub struct Subspace {
    /// Its dimensions, and those of the rest.
    pub inside: usize,
    pub outside: usize,
    /// A point of it and vectors that span it; `None` if the points were projected onto it.
    pub span: Option<(Vec<f64>, Mat<f64>)>,
}

impl Subspace {
    pub fn whole(dimensions: usize) -> Self {
        Self { inside: dimensions, outside: 0, span: None }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub struct Form {
    pub rank: usize,
    pub has_floor: bool,
}

impl Form {
    /// Those of the axes and variances.
    pub fn parameters(self, inside: usize) -> f64 {
        (usize::from(self.has_floor) + (0..self.rank).map(|j| inside - j).sum::<usize>()) as f64
    }
}

/// How a form is chosen.
#[derive(Clone, Copy)]
pub enum Choice {
    /// By AIC, at this cost in log-likelihood for each parameter.
    Any(f64),
    WithoutFloor(f64),
    Fixed(Form),
}

/// A kernel, by the spectrum of its rows. Variances are those of the observations, in units of the noise.
#[derive(Clone)]
pub struct SpectralKernel {
    pub weight: f64,
    pub rows: f64,
    pub mean: Vec<f64>,
    pub noise: Covariance,
    /// Orthogonal columns, along each of which the noise has variance 1.
    pub axes: Mat<f64>,
    /// Along the axes, in falling order.
    pub variances: Vec<f64>,
    /// In the other directions: as fitted, and as sampled inside and outside the subspace.
    pub floor: f64,
    pub rest: [f64; 2],
    pub form: Form,
}

impl SpectralKernel {
    pub fn of(target: &Target, subspace: &Subspace, choice: Choice) -> Result<Self> {
        let root = Root::of(&target.noise)?;
        let mut scatter = root.whiten_symmetric(&target.covariance);
        (0..scatter.size()).for_each(|a| scatter[(a, a)] += 1.0);
        let (mut mean, mut outside, mut basis) = (target.mean.clone(), target.outside, None);
        if let Some((origin, span)) = &subspace.span {
            let span = orthonormalise(root.whiten(span.clone()));
            let offset = root.whiten(column(&difference(&mean, origin)));
            let along = product(span.transpose(), offset.as_ref());
            let inside = product(product(span.transpose(), scatter.view()).as_ref(), span.as_ref());
            let inside = Matrix::from_fn(subspace.inside, |a, b| inside[(a, b)]);
            let squares = |vector: &Mat<f64>| dot(vector.col_as_slice(0), vector.col_as_slice(0));
            outside = (scatter.trace() - inside.trace() + squares(&offset) - squares(&along))
                / subspace.outside as f64;
            mean = moved(origin, 1.0, root.colour(product(span.as_ref(), along.as_ref())).col_as_slice(0));
            (scatter, basis) = (inside, Some(span));
        }
        let eigen = Eigen::of(&scatter)?;
        let mut variances: Vec<f64> = eigen.values.iter().rev().copied().collect();
        let spectrum = Spectrum { variances: &variances, outside, subspace, rows: target.rows };
        let form = spectrum.form(choice);
        let inside: f64 = variances[form.rank..].iter().sum();
        let floor = spectrum.floor(inside, form).max(RESOLUTION * variances.first().unwrap_or(&0.0));
        let rest = [inside / (subspace.inside - form.rank).max(1) as f64, outside];
        variances.truncate(form.rank);
        variances.iter_mut().for_each(|variance| *variance = variance.max(floor));
        let mut axes =
            Mat::from_fn(subspace.inside, form.rank, |a, j| eigen.vectors[(subspace.inside - 1 - j, a)]);
        if let Some(basis) = basis {
            axes = product(basis.as_ref(), axes.as_ref());
        }
        let (rows, noise) = (target.rows, target.noise.clone());
        Ok(Self { weight: rows, rows, mean, noise, axes: root.colour(axes), variances, floor, rest, form })
    }

    pub fn axis(&self, j: usize) -> &[f64] {
        self.axes.col_as_slice(j)
    }

    /// Each axis times the root of its `excess` variance over the floor, one after another.
    pub fn loadings(&self, excess: impl Fn(usize) -> f64) -> Vec<f64> {
        let scaled = |j: usize| {
            let sd = excess(j).sqrt();
            self.axis(j).iter().map(move |entry| entry * sd)
        };
        (0..self.variances.len()).filter(|&j| excess(j) > 0.0).flat_map(scaled).collect()
    }

    pub fn kernel(&self) -> Kernel {
        let loadings = self.loadings(|j| self.variances[j] - self.floor);
        Kernel::new(self.weight, self.mean.clone(), covariance(&self.noise, self.floor - 1.0, loadings))
    }

    /// ln of the volume of its rows, in units of the noise, if there are this many dimensions in all.
    pub fn log_volume(&self, dimensions: usize) -> f64 {
        let own: f64 = self.variances.iter().map(|variance| variance.ln()).sum();
        (own + (dimensions - self.variances.len()) as f64 * self.floor.ln()) / 2.0
    }
}

/// floor·noise + F Fᵀ
pub fn covariance(noise: &Covariance, floor: f64, loadings: Vec<f64>) -> Covariance {
    if noise.is_diagonal() {
        return Covariance::low_rank((0..noise.size()).map(|a| floor * noise[(a, a)]).collect(), loadings);
    }
    Matrix::from(Covariance::low_rank(vec![0.0; noise.size()], loadings)).plus(floor, noise.dense()).into()
}

pub fn column(vector: &[f64]) -> Mat<f64> {
    MatRef::from_column_major_slice(vector, vector.len(), 1).to_owned()
}

struct Spectrum<'a> {
    /// In falling order.
    variances: &'a [f64],
    outside: f64,
    subspace: &'a Subspace,
    rows: f64,
}

impl Spectrum<'_> {
    /// From the sum of the variances inside the subspace that are not the kernel's own.
    fn floor(&self, inside: f64, form: Form) -> f64 {
        let others = self.subspace.inside + self.subspace.outside - form.rank;
        match form.has_floor && others > 0 {
            true => ((inside + self.subspace.outside as f64 * self.outside) / others as f64).max(1.0),
            false => 1.0,
        }
    }

    /// At a cost of 1, a direction stays if it passes about the Marchenko–Pastur edge of pure noise.
    fn form(&self, choice: Choice) -> Form {
        let (cost, floors) = match choice {
            Choice::Any(cost) => (cost, &[false, true][..]),
            Choice::WithoutFloor(cost) => (cost, &[false][..]),
            Choice::Fixed(form) => return form,
        };
        let (m, d) = (self.subspace.inside, self.subspace.inside + self.subspace.outside);
        let mut sums = vec![0.0; m + 1];
        (0..m).rev().for_each(|j| sums[j] = sums[j + 1] + self.variances[j]);
        let (mut best, mut own) = ((f64::INFINITY, Form { rank: 0, has_floor: false }), 0.0);
        // Full rank is the same Gaussian as one less with a floor, so rounding would choose between them.
        let highest = if floors.contains(&true) { d - 1 } else { d };
        for rank in 0..=self.variances.partition_point(|&variance| variance > 1.0).min(highest) {
            own += rank.checked_sub(1).map_or(0.0, |j| self.variances[j].ln() + 1.0);
            for form in floors.iter().map(|&has_floor| Form { rank, has_floor }) {
                let floor = self.floor(sums[rank], form);
                let rest = sums[rank] + self.subspace.outside as f64 * self.outside;
                let deviance = own + (d - rank) as f64 * floor.ln() + rest / floor;
                let criterion = self.rows * deviance / 2.0 + cost * form.parameters(m);
                if criterion < best.0 && (rank == 0 || self.variances[rank - 1] > floor) {
                    best = (criterion, form);
                }
            }
        }
        best.1
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_covariance_always_takes_the_same_form() {
        for step in 0..100 {
            let variances = [900.0, 200.0, 30.0 + 0.37 * f64::from(step)];
            let spectrum =
                Spectrum { variances: &variances, outside: 1.0, subspace: &Subspace::whole(3), rows: 500.0 };
            assert!(spectrum.form(Choice::Any(1.0)) == Form { rank: 2, has_floor: true }, "{variances:?}");
        }
    }
}
