//! Keeps only as much of a kernel as its rows can pay for in log-likelihood.
//!
//! A direction has a variance of its own only if chance could not explain it; the others share one, or
//! have none. And a kernel stays within the subspace in which the data as a whole spread, unless its own
//! rows show that it lies outside.

use crate::density::mixture::Kernel;
use crate::error::Result;
use crate::numeric::linalg::{Axes, Matrix, difference, dot, moved};

/// The directions in which the one kernel that fits best has any spread.
pub struct Subspace {
    origin: Vec<f64>,
    projector: Matrix,
    dimensions: usize,
}

impl Subspace {
    /// `None` if that is every direction.
    pub fn of(whole: &Kernel, form: Form, noise: &Matrix) -> Option<Self> {
        let mut axes = Axes::of(whole.covariance.dense(), noise).ok()?;
        let idle = if form.has_floor { 0 } else { noise.size() - form.rank };
        axes.variances.iter_mut().enumerate().for_each(|(j, variance)| *variance = f64::from(j >= idle));
        let projector = axes.rebuild(|kept| kept).times_transposed(&noise.inverse().ok()?);
        (idle > 0).then(|| Self { origin: whole.mean.clone(), projector, dimensions: form.rank })
    }

    /// The other directions get a variance so negative that they sort first.
    fn project(&self, kernel: &Kernel, noise: &Matrix) -> Kernel {
        let mean = moved(&self.origin, 1.0, &self.projector.apply(&difference(&kernel.mean, &self.origin)));
        let rejector = Matrix::diagonal(mean.len(), |_| 1.0).plus(-1.0, &self.projector);
        let covariance =
            self.projector.sandwich(kernel.covariance.dense()).plus(-100.0, &rejector.sandwich(noise));
        Kernel::new(kernel.weight, mean, covariance)
    }
}

/// What a kernel's parameters are.
#[derive(Clone, Copy)]
pub struct Form {
    /// The dimensions in which it may lie.
    pub room: usize,
    /// The directions in which it has a spread of its own.
    pub rank: usize,
    /// Whether it has one variance, in units of the noise, in all the other directions of its room.
    pub has_floor: bool,
}

impl Form {
    pub fn parameters(self) -> f64 {
        let shape = usize::from(self.has_floor) + (0..self.rank).map(|j| self.room - j).sum::<usize>();
        (1 + self.room + shape) as f64
    }
}

pub struct Thinning<'a> {
    pub subspace: Option<&'a Subspace>,
    /// The mean noise of the kernel's rows, and their number.
    pub noise: &'a Matrix,
    pub rows: f64,
    /// A floor is a multiple of this. The fast statistics rely on that being the shared or the typical noise.
    pub floor_shape: &'a Matrix,
    /// What one parameter costs in log-likelihood.
    pub cost: f64,
}

impl Thinning<'_> {
    /// The best form of `wish`, whose covariance may be indefinite.
    pub fn choose(&self, wish: &Kernel) -> Result<(Kernel, Form)> {
        let (free, free_form, free_merit) = self.prune(wish, wish.mean.len())?;
        let Some(subspace) = self.subspace else { return Ok((free, free_form)) };
        let (confined, form, merit) = self.prune(&subspace.project(wish, self.noise), subspace.dimensions)?;
        let outside = difference(&wish.mean, &confined.mean);
        let lost = self.rows / 2.0 * dot(&outside, &self.noise.ridged_cholesky()?.solve(&outside));
        Ok(if merit - lost >= free_merit { (confined, form) } else { (free, free_form) })
    }

    /// `wish`, in a form that it had before.
    pub fn impose(&self, wish: &Kernel, form: Form) -> Result<Kernel> {
        let subspace = self.subspace.filter(|_| form.room < wish.mean.len());
        let confined = subspace.map(|subspace| subspace.project(wish, self.noise));
        let wish = confined.as_ref().unwrap_or(wish);
        if form.rank == 0 && !form.has_floor {
            return Ok(Kernel::atom(wish.weight, wish.mean.clone()));
        }
        Ok(self.shaped(wish, Axes::of(wish.covariance.dense(), self.noise)?, form))
    }

    /// Also returns the log-likelihood gained over a point, less the cost of all its parameters.
    /// At a cost of 1, a direction stays if it passes the Marchenko–Pastur edge of pure noise.
    fn prune(&self, wish: &Kernel, room: usize) -> Result<(Kernel, Form, f64)> {
        let axes = Axes::of(wish.covariance.dense(), self.noise)?;
        let variances = &axes.variances[wish.mean.len() - room..];
        let gain = |variance: f64| self.rows / 2.0 * (variance.max(0.0) - variance.max(0.0).ln_1p());
        let merit = |form: Form| {
            let (rest, own) = variances.split_at(room - form.rank);
            let gained =
                own.iter().copied().map(gain).sum::<f64>() + rest.len() as f64 * gain(floor(rest, form));
            (form, gained - self.cost * form.parameters())
        };
        let forms = (0..=room).flat_map(|rank| [false, true].map(|has_floor| Form { room, rank, has_floor }));
        // Of equals this takes the last, so that at no cost nothing is pruned.
        let (form, merit) = forms.map(merit).max_by(|x, y| x.1.total_cmp(&y.1)).expect("there is a form");
        Ok((self.shaped(wish, axes, form), form, merit))
    }

    fn shaped(&self, wish: &Kernel, mut axes: Axes, form: Form) -> Kernel {
        let d = wish.mean.len();
        let (outside, inside) = axes.variances.split_at_mut(d - form.room);
        let rest = &mut inside[..form.room - form.rank];
        let floor = floor(rest, form).max(0.0);
        outside.fill(0.0);
        rest.fill(floor);
        if form.room < d {
            return Kernel::new(wish.weight, wish.mean.clone(), axes.rebuild(|variance| variance.max(0.0)));
        }
        let in_noise_units =
            (0..d).map(|a| self.floor_shape[(a, a)] / self.noise[(a, a)]).sum::<f64>() / d as f64;
        let above_floor = axes.rebuild(|variance| (variance - floor).max(0.0));
        Kernel::new(
            wish.weight,
            wish.mean.clone(),
            above_floor.plus(floor / in_noise_units, self.floor_shape),
        )
    }
}

/// The one variance of the directions that have none of their own.
fn floor(rest: &[f64], form: Form) -> f64 {
    if form.has_floor && !rest.is_empty() { rest.iter().sum::<f64>() / rest.len() as f64 } else { 0.0 }
}
