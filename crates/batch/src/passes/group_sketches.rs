//! The first pass's sketch of each group.

use std::ops::Range;

use foldhash::HashMap;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use tweedie_kde::data::summary::Sketch;
use tweedie_kde::error::{Error, Result};

use crate::input::rows::Labelled;

/// The most groups in one fit.
pub const MAX_GROUPS: usize = 100_000;

/// In the order in which they were met.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct GroupSketches {
    places: HashMap<String, usize>,
    sketches: Vec<Sketch>,
}

impl GroupSketches {
    /// Shows `add` each group's sketch, with its rows in rising order. Threads share out the groups, since a block holds too
    /// few rows of each to be worth a merge.
    pub fn add(
        &mut self,
        (groups, rows): (Labelled<'_>, Range<usize>),
        empty: &Sketch,
        add: impl Fn(&mut Sketch, &[usize]) -> Result<()> + Sync,
    ) -> Result<()> {
        let mut places = vec![None; groups.labels.len()];
        let mut members = Vec::with_capacity(rows.len());
        for (row, code) in rows.map(|row| (row, groups.codes[row] as usize)) {
            let place = match places[code] {
                Some(place) => place,
                None => *places[code].insert(self.place(&groups.labels[code], empty)?),
            };
            members.push((place, row));
        }
        members.par_sort_unstable();
        let (places, rows): (Vec<usize>, Vec<usize>) = members.into_iter().unzip();
        let add_own = |(place, sketch): (usize, &mut Sketch)| {
            let own = places.partition_point(|&other| other < place)
                ..places.partition_point(|&other| other <= place);
            if own.is_empty() { Ok(()) } else { add(sketch, &rows[own]).and_then(|()| sketch.keep_bounded()) }
        };
        self.sketches.par_iter_mut().enumerate().try_for_each(add_own)
    }

    fn place(&mut self, label: &str, empty: &Sketch) -> Result<usize> {
        if let Some(&place) = self.places.get(label) {
            return Ok(place);
        } else if self.sketches.len() == MAX_GROUPS {
            return Err(Error::Data(format!("there are more groups than the limit, {MAX_GROUPS}")));
        }
        self.places.insert(label.into(), self.sketches.len());
        self.sketches.push(empty.clone());
        Ok(self.sketches.len() - 1)
    }

    pub fn merge(&mut self, other: Self) -> Result<()> {
        let mut labels = Vec::from_iter(other.places);
        labels.sort_unstable_by_key(|entry| entry.1);
        labels.into_iter().zip(other.sketches).try_for_each(|((label, _), sketch)| {
            let place = self.place(&label, &sketch.blank())?;
            self.sketches[place].merge(sketch)
        })
    }

    /// In the order of their labels.
    pub fn sorted(&self) -> Vec<(&String, &Sketch)> {
        let mut sorted =
            Vec::from_iter(self.places.iter().map(|(label, &place)| (label, &self.sketches[place])));
        sorted.par_sort_unstable_by_key(|entry| entry.0);
        sorted
    }

    /// Whether its parts agree, and every sketch passes the test.
    pub fn is_intact(&self, test: impl Fn(&Sketch) -> bool) -> bool {
        let mut places = Vec::from_iter(self.places.values().copied());
        places.sort_unstable();
        places.into_iter().eq(0..self.sketches.len()) && self.sketches.iter().all(test)
    }
}
