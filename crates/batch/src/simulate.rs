//! Noisy data whose truth is known.

use std::ops::Range;

use ndarray::{Array2, ArrayViewMut2, aview0};
use rand::RngExt;
use rand::distr::weighted::WeightedIndex;
use rand_distr::StandardNormal;
use tweedie_formula::posterior::cholesky::factorise;
use tweedie_kde::data::points::NoiseForm;
use tweedie_kde::error::{Error, Result};
use tweedie_kde::numeric::random;
use tweedie_kde::numeric::simd::triangle::{at, size};

use crate::input::noise::Noise;
use crate::input::reader::Reader;
use crate::input::rows::Rows;
use crate::model::prior::Prior;
use crate::passes::blocks;

/// Rows that share one stream of random numbers.
const BLOCK: usize = 4096;

/// Two arrays of shape (n, d).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Simulated {
    /// Draws from the prior.
    pub truth: Array2<f64>,
    /// The truth with noise added; NaN where the noise is missing or infinite.
    pub observed: Array2<f64>,
}

/// Draws rows from a prior, and adds noise. One seed gives the same rows on any number of threads.
pub fn simulate(prior: &Prior, rows: usize, noise: &Noise<'_>, seed: u64) -> Result<Simulated> {
    let (d, kernels, zero) = (prior.dimensions(), &prior.0.joint.kernels, aview0(&0.0));
    let too_many = || Error::Invalid(format!("{rows} rows cannot be held in memory"));
    let zeros = Rows::new(zero.broadcast((rows, d)).ok_or_else(too_many)?, noise.clone());
    Vec::<[f64; 2]>::new().try_reserve_exact(rows * d).map_err(|_| too_many())?;
    let reader = Reader::new(&zeros)?;
    if matches!(reader.form, NoiseForm::Estimated | NoiseForm::Counts(_)) {
        return Err(Error::Invalid(format!("simulate adds known Gaussian noise, and does not take {noise}")));
    }
    let choice =
        WeightedIndex::new(kernels.iter().map(|kernel| kernel.weight)).expect("a prior's weights are sound");
    let mut roots: Vec<_> = kernels.iter().map(|kernel| kernel.covariance.dense().to_triangle()).collect();
    for root in &mut roots {
        factorise(d, root);
    }

    let block = |rows: Range<usize>, mut outputs: Vec<ArrayViewMut2<'_, f64>>| {
        let (start, mut generator) = (rows.start, random::stream(seed, rows.start as u64));
        let (mut noise_root, mut normals) = (vec![0.0; size(d)], vec![[0.0f64; 2]; d]);
        reader.read(rows, |row, values, own_noise| {
            if row == start || !own_noise.is_empty() {
                for (a, b) in (0..d).flat_map(|a| (0..=a).map(move |b| (a, b))) {
                    noise_root[at(a, b)] = reader.form.entry(a, b, |position| own_noise[position]);
                }
                factorise(d, &mut noise_root);
            }
            let k = generator.sample(&choice);
            normals.as_flattened_mut().fill_with(|| generator.sample(StandardNormal));
            for a in 0..d {
                let scatter = |root: &[f64], which: usize| {
                    (0..=a).map(|b| root[at(a, b)] * normals[b][which]).sum::<f64>()
                };
                let truth = kernels[k].mean[a] + scatter(&roots[k], 0);
                let is_measured =
                    !values[a].is_nan() && reader.form.entry(a, a, |at| own_noise[at]).is_finite();
                outputs[0][[row - start, a]] = truth;
                outputs[1][[row - start, a]] =
                    if is_measured { truth + scatter(&noise_root, 1) } else { f64::NAN };
            }
        })
    };
    let (mut truth, mut observed) = (Array2::zeros((rows, d)), Array2::zeros((rows, d)));
    blocks::reduce(0..rows, BLOCK, vec![truth.view_mut(), observed.view_mut()], &block, &|(), ()| Ok(()))?;
    Ok(Simulated { truth, observed })
}
