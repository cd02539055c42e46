//! Keeps a few very precise rows from deciding a kernel's width.
//!
//! The likelihood of a kernel grows without bound as it closes in on an exact cell, and its curvature there claims
//! that the width is known. A step of Fisher scoring is unbiased from any start (Rao's MINQUE), so the last step
//! starts from a kernel that is wide enough for several rows to share the information.

use rayon::prelude::*;

use super::sample::Sample;
use crate::density::mixture::{Kernel, Mixture};
use crate::error::Result;
use crate::estimators::tuning::multivariate as tuning;
use crate::numeric::linalg::Matrix;

/// The start of that step, in which the first `count` kernels may be wider. `None` if no row dominates any of them.
pub fn widened(sample: &Sample, mut mixture: Mixture, count: usize) -> Result<Option<Mixture>> {
    let (points, d) = (sample.points, sample.points.dimensions());
    if points.form.shared().is_some() {
        return Ok(None);
    }
    let members = sample.members(&mixture, count)?;
    let conditional = (!points.form.is_diagonal()).then(|| conditional_variances(sample)).transpose()?;
    let widen = |(kernel, members): (&mut Kernel, &Vec<(u32, f32)>)| {
        let of_coordinate = |a: usize| {
            let floor = kernel.covariance.as_low_rank().map_or(0.0, |covariance| covariance.floor()[a]);
            let observed = members.iter().filter(|(row, _)| !points.values.get(*row as usize, a).is_nan());
            let under = |noise: &dyn Fn(usize) -> f64| {
                let cell = |&(row, root): &(u32, f32)| (f64::from(root).powi(2), floor + noise(row as usize));
                widening(&observed.clone().map(cell).collect::<Vec<_>>())
            };
            let jointly = conditional.as_ref().map_or(0.0, |variances| under(&|row| variances[row * d + a]));
            under(&|row| points.noise_entry(row, a, a)).max(jointly)
        };
        let widenings: Vec<f64> = (0..d).map(of_coordinate).collect();
        kernel.covariance = kernel.covariance.plus_diagonal(|a| widenings[a]);
        widenings.iter().any(|&widening| widening > 0.0)
    };
    let changed = mixture.kernels.par_iter_mut().zip(&members).map(widen).reduce(|| false, |x, y| x || y);
    Ok(changed.then_some(mixture))
}

/// Correlated noise can make a row precise in a combination of cells. That shows in the variance of each cell's noise
/// given the others', 1/(N⁻¹)ₐₐ. These are row after row.
fn conditional_variances(sample: &Sample) -> Result<Vec<f64>> {
    let (points, d) = (sample.points, sample.points.dimensions());
    let of_row = |noise: &mut Matrix, (row, variances): (usize, &mut [f64])| {
        let is_observed = |a: usize| !points.values.get(row, a).is_nan();
        noise.fill_with(|a, b| match a == b || (is_observed(a) && is_observed(b)) {
            true => points.noise_entry(row, a, b),
            false => 0.0,
        });
        let precision = noise.inverse()?;
        (0..d).for_each(|a| variances[a] = precision[(a, a)].recip());
        sample.progress.check()
    };
    let mut variances = vec![0.0; points.len() * d];
    variances.par_chunks_mut(d).enumerate().try_for_each_init(|| Matrix::zeros(d), of_row)?;
    Ok(variances)
}

/// The least w at which the information on a variance, Σ r/(v + w)², is several times that of the most precise cell.
/// Each cell has a weight r and a variance v.
fn widening(cells: &[(f64, f64)]) -> f64 {
    let [rows, share] = tuning::INFORMING_ROWS;
    let needed = rows.min(share * cells.iter().map(|cell| cell.0).sum::<f64>());
    let least = cells.iter().map(|cell| cell.1).fold(f64::INFINITY, f64::min);
    let mut total = least;
    loop {
        let informing: f64 = cells.iter().map(|(r, v)| r * (total / (v - least + total)).powi(2)).sum();
        // It grows no faster than total², so this never overshoots.
        let factor = (needed / informing).sqrt();
        if factor.is_nan() || factor < 1.01 {
            return if total > least { total - least } else { 0.0 };
        }
        total *= factor;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_few_precise_cells_among_many_call_for_widening() {
        let beside = |precise: usize| [vec![(1.0, 1e-12); precise], vec![(1.0, 1.0); 10_000]].concat();
        assert_eq!([widening(&[]), widening(&beside(0)), widening(&beside(100))], [0.0; 3]);
        // 1 + n (w/(1 + w))² = rows
        let ratio = ((tuning::INFORMING_ROWS[0] - 1.0) / 10_000.0).sqrt();
        assert!((widening(&beside(1)) * (1.0 - ratio) / ratio - 1.0).abs() < 0.02);
    }
}
