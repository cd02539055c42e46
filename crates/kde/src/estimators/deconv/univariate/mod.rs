//! `deconv` in one dimension: the [fit](crate::fit) of each piece of the values.

mod valleys;

use rayon::prelude::*;

use super::Deconvolved;
use crate::data::cells::{self, Cell, Pooling};
use crate::density::merging::ScalarKernel;
use crate::density::mixture::Kernel;
use crate::error::Result;
use crate::fit::search::search;
use crate::fit::tuning::{FINE, coarse};
use crate::fit::{Average, conclude};
use crate::likelihood::Binned;
use crate::likelihood::units::Units;
use crate::progress::Progress;

/// Gives some of the cells their likelihood, as [`Binned::pooled_normal`] does.
pub type Binning<'a> = &'a (dyn Fn(&[Cell], Pooling, Option<Units>) -> Binned + Sync);

impl From<Average> for Deconvolved {
    /// The weights count the rows that were not listed too, so that pieces join by those that were.
    fn from(Average { kernels, scaled, listed_share, converged, optimism }: Average) -> Self {
        let all = kernels.into_iter().map(ScalarKernel::kernel).chain(scaled);
        let kernels = all.map(|kernel| Kernel { weight: kernel.weight / listed_share, ..kernel }).collect();
        Self { kernels, converged, optimism }
    }
}

pub fn fit(cells: &[Cell], binning: Binning, progress: &Progress) -> Result<Deconvolved> {
    if let Some(pieces) = valleys::pieces(cells) {
        return fit_pieces(&pieces, binning, cells::total(cells), progress);
    }
    let data = binning(cells, coarse(cells::total(cells)), None);
    Ok(conclude(search(&data, progress)?, &binning(cells, FINE, Some(data.units)), progress)?.into())
}

fn fit_pieces(pieces: &[Vec<Cell>], binning: Binning, rows: f64, progress: &Progress) -> Result<Deconvolved> {
    let fits = pieces.par_iter().map(|piece| fit(piece, binning, progress)).collect::<Result<Vec<_>>>()?;
    let mut whole = Deconvolved { kernels: Vec::new(), converged: true, optimism: 0.0 };
    for (mut fit, piece) in fits.into_iter().zip(pieces) {
        fit.kernels.iter_mut().for_each(|kernel| kernel.weight *= cells::total(piece) / rows);
        whole.kernels.extend(fit.kernels);
        (whole.converged, whole.optimism) = (whole.converged && fit.converged, whole.optimism + fit.optimism);
    }
    Ok(whole)
}
