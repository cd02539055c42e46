//! Grows fits a kernel at a time, in three families, for as long as AIC rewards it.

use rayon::prelude::*;

use super::binned::Binned;
use super::growth;
use super::newton::{Optimum, optimise};
use crate::density::e_step::univariate::{Component, Constraint};
use crate::error::Result;
use crate::estimators::tuning::univariate::{
    FUTILE_GAIN, MOST_KERNELS, MOST_WORK, PATIENCE, SEARCH_TOLERANCE,
};
use crate::progress::Progress;

#[derive(Clone, Copy, PartialEq)]
pub enum Family {
    Free,
    /// An atom at 0, and free kernels.
    Spike,
    /// An atom at 0, and kernels centred there.
    Centred,
}

impl Family {
    /// Those that are worth trying on these data.
    fn all(data: &Binned) -> &'static [Self] {
        match (data.spans_zero(), data.is_shifted) {
            (false, _) => &[Self::Free],
            (true, true) => &[Self::Free, Self::Spike],
            (true, false) => &[Self::Free, Self::Spike, Self::Centred],
        }
    }

    fn constraint(self) -> Constraint {
        if self == Self::Centred { Constraint::Centred } else { Constraint::Free }
    }

    /// One kernel over all the rows, beside the spike if there is one.
    pub fn simplest(self, data: &Binned) -> Vec<Component> {
        let (mut excess, mut weight) = (0.0, 0.0);
        for cell in 0..data.len() {
            let [value, noise] = data.bins.get(cell, self == Self::Centred);
            let influence =
                data.bins.counts.get(cell, 0) / noise.max(1.0 + data.units.spread.powi(2)).powi(2);
            excess += influence * (value * value - noise);
            weight += influence;
        }
        let slab = |rows, scale: f64| {
            Component::new(rows, 0.0, scale * (excess / weight).max(0.1).sqrt(), self.constraint())
        };
        match self {
            Self::Free => vec![slab(data.rows, 1.0)],
            _ => vec![Component::spike(0.5 * data.rows), slab(0.5 * data.rows, 1.4)],
        }
    }

    /// The best fit of each size. One at which growth was cut short is `truncated`.
    fn grow(self, data: &Binned, progress: &Progress) -> Result<Vec<Optimum>> {
        let mut fits = vec![optimise(data, self.simplest(data), SEARCH_TOLERANCE, progress)?];
        let (mut best, mut misses, mut work) = (fits[0].aic(), 0, 0.0);
        while misses < PATIENCE {
            let last = &fits[fits.len() - 1];
            let grown = (growth::starts(data, last, self.constraint()).into_par_iter())
                .map(|start| optimise(data, start, SEARCH_TOLERANCE, progress))
                .collect::<Result<Vec<_>>>()?;
            work += grown.iter().map(|fit| fit.work).sum::<f64>();
            let Some(next) = grown.into_iter().min_by(|x, y| x.aic().total_cmp(&y.aic())) else { break };
            let futile = next.likelihood.value - last.likelihood.value < FUTILE_GAIN;
            misses = if next.aic() < best - SEARCH_TOLERANCE { 0 } else { misses + 1 + usize::from(futile) };
            best = best.min(next.aic());
            let is_exhausted = work > MOST_WORK || next.components.len() >= MOST_KERNELS;
            fits.push(Optimum { truncated: is_exhausted && misses == 0, ..next });
            if is_exhausted {
                break;
            }
        }
        Ok(fits)
    }
}

pub fn spike_rows(components: &[Component]) -> f64 {
    components.iter().filter(|component| component.constraint == Constraint::Spike).map(Component::rows).sum()
}

/// The fits of every family, the best first.
pub fn search(data: &Binned, progress: &Progress) -> Result<Vec<Optimum>> {
    let grow = |family: &Family| {
        let mut fits = family.grow(data, progress)?;
        // Without its spike, such a fit repeats one of the free family; with nothing else, the centred kernel.
        let is_new = |fit: &Optimum| (1.0..data.rows - 0.5).contains(&spike_rows(&fit.components));
        fits.retain(|fit| {
            *family == Family::Free
                || is_new(fit)
                || (*family == Family::Centred && spike_rows(&fit.components) < 1.0)
        });
        Ok(fits)
    };
    let families = Family::all(data).par_iter().map(grow).collect::<Result<Vec<_>>>()?;
    let mut fits: Vec<Optimum> = families.into_iter().flatten().collect();
    if data.spans_zero() && !data.is_shifted {
        fits.push(optimise(
            data,
            vec![Component { log_rows: data.rows.ln(), ..Family::Centred.simplest(data)[1] }],
            SEARCH_TOLERANCE,
            progress,
        )?);
    }
    fits.sort_by(|x, y| x.aic().total_cmp(&y.aic()));
    Ok(fits)
}
