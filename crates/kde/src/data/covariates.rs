//! Columns of numbers or labels on which a 1-D prior may depend.

use std::cmp::Ordering;

use foldhash::HashMap;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::data::points::Points;
use crate::error::{Error, Result};
use crate::numeric::random::{evenly, scramble};

/// The most covariates in one fit.
pub const MAX_COVARIATES: usize = 256;
/// The most levels of one label.
pub const MAX_LEVELS: usize = 100_000;

/// A covariate, with what a fit saw of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Covariate {
    pub name: String,
    pub seen: Seen,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Seen {
    /// The least number exceeds the greatest if all were missing.
    Numbers { range: [f64; 2], has_gaps: bool },
    /// In rising order. The engine knows a level by its place here.
    Levels(Vec<String>),
}

impl Covariate {
    pub fn levels(&self) -> Option<&[String]> {
        if let Seen::Levels(levels) = &self.seen { Some(levels) } else { None }
    }

    pub fn is_like(&self, other: &Self) -> bool {
        self.name == other.name && self.levels().is_some() == other.levels().is_some()
    }

    /// Adds what was seen in other rows of a covariate that [is like](Self::is_like) this one.
    pub fn merge(&mut self, other: Self) -> Result<()> {
        match (&mut self.seen, other.seen) {
            (Seen::Numbers { range, has_gaps }, Seen::Numbers { range: [low, high], has_gaps: more }) => {
                (*range, *has_gaps) = ([range[0].min(low), range[1].max(high)], *has_gaps || more);
            }
            (Seen::Levels(levels), Seen::Levels(mut more)) => {
                more.retain(|level| levels.binary_search(level).is_err());
                if !more.is_empty() {
                    levels.append(&mut more);
                    levels.sort();
                    levels.dedup();
                }
            }
            _ => unreachable!("like covariates are of one kind"),
        }
        match self.levels().is_some_and(|levels| levels.len() > MAX_LEVELS) {
            true => Err(Error::Data(format!(
                "the covariate {:?} has more levels than the limit, {MAX_LEVELS}",
                self.name
            ))),
            false => Ok(()),
        }
    }

    /// Whether the fit saw nothing like this number, or this level, which is NaN if it is new.
    #[inline]
    pub fn is_new(&self, x: f64) -> bool {
        match self.seen {
            Seen::Numbers { has_gaps, .. } if x.is_nan() => !has_gaps,
            Seen::Numbers { range: [low, high], .. } => (low - x).max(x - high) > (high - low) / 2.0,
            Seen::Levels(_) => x.is_nan(),
        }
    }
}

/// A number that stands for a label in any chunk, before all levels are known: 53 bits of a hash.
pub fn fingerprint(label: &str) -> f64 {
    (label.bytes().fold(label.len() as u64, |hash, byte| scramble(hash ^ (u64::from(byte) << 32))) >> 11)
        as f64
}

/// The rows of a regression.
#[derive(Clone)]
pub struct CovariateRows {
    /// A label is the number of its level.
    pub points: Points,
    /// For each covariate, its number of levels if it is a label.
    pub levels: Vec<Option<usize>>,
    /// `None` for the group.
    pub names: Vec<Option<String>>,
    /// So many rows, the first, are a fair sample of all. The others are there for the sake of small levels.
    pub sampled: usize,
}

impl CovariateRows {
    /// From a sample, in which labels are fingerprints. Its two parts are sorted, so that the order in which the
    /// rows came changes nothing.
    pub fn decoded(mut points: Points, sampled: usize, covariates: &[Covariate]) -> Self {
        let mut order: Vec<usize> = (0..points.len()).collect();
        let numbers = |row| {
            points
                .values
                .values_of(row)
                .chain(points.noise.values_of(row))
                .chain(points.covariates.values_of(row))
        };
        let by_numbers =
            |x, y| numbers(x).zip(numbers(y)).map(|(x, y)| x.total_cmp(&y)).find(|order| order.is_ne());
        order.par_sort_by(|&x, &y| {
            (x >= sampled).cmp(&(y >= sampled)).then_with(|| by_numbers(x, y).unwrap_or(Ordering::Equal))
        });
        points = points.select(order);
        for (index, levels) in
            covariates.iter().enumerate().filter_map(|(index, one)| Some((index, one.levels()?)))
        {
            let codes: HashMap<u64, usize> =
                levels.iter().map(|level| fingerprint(level).to_bits()).zip(0..).collect();
            for row in 0..points.len() {
                let code = codes.get(&points.covariates.get(row, index).to_bits());
                points.covariates.set(row, index, code.map_or(f64::NAN, |&code| code as f64));
            }
        }
        let levels = covariates.iter().map(|one| one.levels().map(<[_]>::len)).collect();
        Self { points, levels, names: covariates.iter().map(|one| Some(one.name.clone())).collect(), sampled }
    }

    /// About `most` rows that stand for all.
    pub fn representatives(&self, most: usize) -> Points {
        self.points.select(evenly(self.sampled.min(self.points.len()), most))
    }
}
