//! Grows fits a kernel at a time, in three families, for as long as AIC rewards it.

use rayon::prelude::*;

use super::growth;
use super::newton::{Optimum, optimise};
use super::shape::{Line, Pin, Shape};
use crate::error::Result;
use crate::progress::Progress;

const MOST_KERNELS: usize = 256;
/// Steps without a better score before a family stops growing.
const PATIENCE: usize = 2;
/// The search only ranks fits, so it stops climbing early.
const TOLERANCE: f64 = 0.03;

#[derive(Clone, Copy, PartialEq)]
pub enum Family {
    Free,
    /// A point at 0, and free kernels.
    Spike,
    /// A point at 0, and kernels centred there.
    Centred,
}

impl Family {
    /// Those that are worth trying on these data.
    pub fn all(line: &Line) -> &'static [Self] {
        let ([low, high], zero) = (line.range(), line.frame.position(0.0));
        if low <= zero && zero <= high { &[Self::Free, Self::Spike, Self::Centred] } else { &[Self::Free] }
    }

    fn pin(self) -> Pin {
        if self == Self::Centred { Pin::Centred } else { Pin::Free }
    }

    /// One kernel over all the rows, beside the spike if there is one.
    pub fn simplest(self, line: &Line) -> Shape {
        let (frame, zero) = (&line.frame, line.frame.position(0.0));
        let centre = if self == Self::Centred { zero } else { 0.0 };
        let (mut excess, mut weight) = (0.0, 0.0);
        for cell in 0..line.len() {
            let noise = line.noise.get(cell, 0);
            let influence = line.counts.get(cell, 0) / noise.max(1.0 + frame.spread * frame.spread).powi(2);
            excess += influence * ((line.values.get(cell, 0) - centre).powi(2) - noise);
            weight += influence;
        }
        let sd = (excess / weight).max(0.1).sqrt();
        Shape::new(match self {
            Self::Free => vec![frame.bump(line.rows, centre, sd, Pin::Free)],
            _ => vec![
                frame.bump(0.5 * line.rows, zero, 0.0, Pin::Spike),
                frame.bump(0.5 * line.rows, centre, 1.4 * sd, self.pin()),
            ],
        })
    }

    /// The best fit of each size, from `start` upwards.
    pub fn grow(self, line: &Line, start: Shape, progress: &Progress) -> Result<Vec<Optimum>> {
        let mut fits = vec![optimise(line, start, TOLERANCE, progress)?];
        let (mut best, mut misses) = (fits[0].score, 0);
        while misses < PATIENCE {
            let last = &fits[fits.len() - 1];
            let starts = growth::starts(line, last, self.pin()).into_par_iter();
            let grown = starts
                .filter(|start| start.bumps.len() <= MOST_KERNELS)
                .map(|start| optimise(line, self.with_spike(line, start), TOLERANCE, progress))
                .collect::<Result<Vec<_>>>()?;
            let Some(next) = grown.into_iter().min_by(|x, y| x.score.total_cmp(&y.score)) else { break };
            // A kernel that adds nothing to the likelihood leaves nothing for the next to build on.
            let futile = next.likelihood.value - last.likelihood.value < 0.3;
            misses = if next.score < best - TOLERANCE { 0 } else { misses + 1 + usize::from(futile) };
            best = best.min(next.score);
            fits.push(next);
        }
        Ok(fits)
    }

    /// Gives a spike that was dropped another chance, now that there are more kernels.
    fn with_spike(self, line: &Line, mut shape: Shape) -> Shape {
        if self == Self::Spike && shape.spike().is_none() {
            shape.bumps.push(line.frame.bump(0.02 * line.rows, line.frame.position(0.0), 0.0, Pin::Spike));
        }
        shape
    }
}

/// The fits of every family.
pub fn search(line: &Line, progress: &Progress) -> Result<Vec<Optimum>> {
    let families = Family::all(line);
    let grow = |family: &Family| {
        let mut fits = family.grow(line, family.simplest(line), progress)?;
        // Without its spike, such a fit repeats one of the free family.
        fits.retain(|fit| {
            *family != Family::Spike || fit.shape.spike().is_some_and(|spike| spike.rows() >= 1.0)
        });
        Ok(fits)
    };
    let mut fits: Vec<Optimum> =
        families.par_iter().map(grow).collect::<Result<Vec<_>>>()?.into_iter().flatten().collect();
    if families.len() > 1 {
        let nothing = line.frame.bump(line.rows, line.frame.position(0.0), 0.0, Pin::Spike);
        fits.push(optimise(line, Shape::new(vec![nothing]), TOLERANCE, progress)?);
    }
    Ok(fits)
}

pub fn best(fits: Vec<Optimum>) -> Option<Optimum> {
    fits.into_iter().min_by(|x, y| x.score.total_cmp(&y.score))
}
