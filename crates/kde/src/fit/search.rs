//! Grows fits a kernel at a time, in three families, for as long as AIC rewards it.

use rayon::prelude::*;

use super::growth;
use super::newton::{Optimum, optimise};
use super::tuning::{AIC_MARGIN, FUTILE_GAIN, MOST_KERNELS, MOST_WORK, PATIENCE, SEARCH_TOLERANCE};
use crate::error::Result;
use crate::likelihood::binned::Zero;
use crate::likelihood::{Binned, Component, Constraint};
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
        match (data.zero, data.is_shifted) {
            (Zero::Ordinary | Zero::Possible, _) => &[Self::Free],
            _ if data.null_rows > 0.0 => &[Self::Spike, Self::Centred],
            (Zero::Spanned, true) => &[Self::Free, Self::Spike],
            (Zero::Spanned, false) => &[Self::Free, Self::Spike, Self::Centred],
        }
    }

    fn constraint(self) -> Constraint {
        if self == Self::Centred { Constraint::Centred } else { Constraint::Free }
    }

    /// One kernel over all the rows, beside the spike if there is one.
    pub fn simplest(self, data: &Binned) -> Vec<Component> {
        let centre = if self == Self::Centred { 0.0 } else { data.units.median };
        let (mut excess, mut weight, noise) = (0.0, 0.0, data.geometry(centre).noise);
        for cell in &data.rough {
            let influence = cell.rows / cell.noise.max(noise + data.units.spread.powi(2)).powi(2);
            excess += influence * ((cell.value - centre).powi(2) - cell.noise);
            weight += influence;
        }
        let sd = (excess / weight).max(0.1 * noise).sqrt();
        let slab = |rows, scale: f64| Component::new(rows, centre, scale * sd, self.constraint());
        match self {
            Self::Free => vec![slab(data.rows, 1.0)],
            _ => vec![Component::spike(0.5 * data.rows), slab(0.5 * data.rows, 1.4)],
        }
    }

    /// The best fit of each size. One at which growth was cut short is `truncated`.
    fn grow(self, data: &Binned, progress: &Progress) -> Result<Vec<Optimum>> {
        let simplest = optimise(data, self.simplest(data), SEARCH_TOLERANCE, progress)?;
        let proportional = self.proportional(data, &simplest, progress)?;
        let mut fits = self.grow_from(data, simplest, progress)?;
        if let Some(start) = proportional {
            fits.extend(self.grow_from(data, start, progress)?);
        }
        Ok(fits)
    }

    /// The simplest fit with true values in proportion to the noise, if that is clearly better. Otherwise the
    /// average over the exponent will reach it.
    fn proportional(self, data: &Binned, simplest: &Optimum, progress: &Progress) -> Result<Option<Optimum>> {
        if !data.has_exponents() || self == Self::Spike {
            return Ok(None);
        }
        let scaled =
            |one: Component| Component { exponent: f64::from(one.constraint != Constraint::Spike), ..one };
        let fit = optimise(
            data,
            self.simplest(data).into_iter().map(scaled).collect(),
            SEARCH_TOLERANCE,
            progress,
        )?;
        Ok((fit.aic() < simplest.aic() - AIC_MARGIN / 2.0).then_some(fit))
    }

    fn grow_from(self, data: &Binned, start: Optimum, progress: &Progress) -> Result<Vec<Optimum>> {
        let (mut best, mut misses, mut work) = (start.aic(), 0, 0.0);
        let mut fits = vec![start];
        while misses < PATIENCE {
            let last = &fits[fits.len() - 1];
            let grown = (growth::starts(data, last, self.constraint()).into_par_iter())
                .map(|start| optimise(data, start, SEARCH_TOLERANCE, progress))
                .collect::<Result<Vec<_>>>()?;
            work += grown.iter().map(|fit| fit.work).sum::<f64>();
            let Some(next) = grown.into_iter().min_by(|x, y| x.aic().total_cmp(&y.aic())) else { break };
            let futile = next.expansion.value - last.expansion.value < FUTILE_GAIN;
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
        let is_new = |fit: &Optimum| {
            let held = fit.components.iter().zip(&fit.expansion.sums);
            let rows: f64 =
                held.filter(|pair| pair.0.constraint == Constraint::Spike).map(|pair| pair.1[0]).sum();
            (1.0..data.rows - 0.5).contains(&rows) || (*family == Family::Centred && rows < 1.0)
        };
        fits.retain(|fit| *family == Family::Free || data.null_rows > 0.0 || is_new(fit));
        Ok(fits)
    };
    let families = Family::all(data).par_iter().map(grow).collect::<Result<Vec<_>>>()?;
    let mut fits: Vec<Optimum> = families.into_iter().flatten().collect();
    if Family::all(data).contains(&Family::Centred) && data.null_rows == 0.0 {
        let centred = Component { log_rows: data.rows.ln(), ..Family::Centred.simplest(data)[1] };
        fits.push(optimise(data, vec![centred], SEARCH_TOLERANCE, progress)?);
    }
    fits.sort_by(|x, y| x.aic().total_cmp(&y.aic()));
    Ok(fits)
}
