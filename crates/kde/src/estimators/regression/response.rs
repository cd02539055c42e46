//! The rows of a regression under their likelihood. This is all that it knows of the kinds of data.

use std::ops::Range;

use foldhash::HashMap;

use super::scores::{Cavity, Predicted, Scores};
use crate::data::cells::{Cell, Pooling};
use crate::data::counts::CountPoints;
use crate::data::points::{NoiseForm, Points};
use crate::density::noise_law::{NoiseLaw, NoiseLevels};
use crate::estimators::tuning::regression::{POOLED_LOG_ODDS, UNPOOLED_ROWS};
use crate::fit::tuning::{ATOM_REACH, FINE, coarse};
use crate::likelihood::binned::Zero;
use crate::likelihood::counts::Counts;
use crate::likelihood::normal::Normal;
use crate::likelihood::placement::Placement;
use crate::likelihood::student::OverLevels;
use crate::likelihood::units::Units;
use crate::likelihood::{Binned, Component};
use crate::numeric::columns::Columns;
use crate::numeric::random::evenly;
use crate::numeric::simd::Level;

/// The data's own units.
const AS_GIVEN: Units =
    Units { origin: 0.0, unit: 1.0, median: 0.0, spread: 1.0, detail: 1.0, least_noise: 0.0 };

#[derive(Clone, Copy)]
pub struct Response<'a> {
    pub points: &'a Points,
    /// If their standard errors were estimated.
    pub law: Option<&'a NoiseLaw>,
}

/// Where the kernels at 0 lie among the residuals.
#[derive(Clone, Copy, PartialEq)]
pub enum Zeros {
    None,
    /// At the residual 0, since nothing is shifted.
    InPlace,
    /// At another place for each row.
    Apart,
}

/// A row as an observation of Z: as the kernels that move see it, and as those at 0 do.
#[derive(Clone, Copy)]
struct Standardised {
    moved: Cell,
    from_zero: Cell,
    log_odds: f64,
}

impl Standardised {
    /// An uncertain shift is so much more noise.
    fn of(cell: Cell, cavity: &Cavity) -> Self {
        let shrink = (-cavity.log_stretch).exp();
        let [noise, added] = [cell.noise, cavity.shift.variance].map(|variance| variance * shrink * shrink);
        let from_zero = Cell { count: cavity.weight, value: cell.value * shrink, spread: 0.0, noise };
        let moved =
            Cell { value: (cell.value - cavity.shift.value) * shrink, noise: noise + added, ..from_zero };
        Self { moved, from_zero, log_odds: cavity.log_odds }
    }
}

impl Response<'_> {
    pub fn is_count(&self) -> bool {
        matches!(self.points.form, NoiseForm::Counts(_))
    }

    /// The rows as cells, at their moderated noise; and the levels of that, if it was estimated.
    pub fn cells(&self, rows: impl Iterator<Item = usize> + Clone) -> (Vec<Cell>, Option<NoiseLevels>) {
        let mut cells = Vec::from_iter(rows.clone().map(|row| self.points.cell(row, 0)));
        let levels = self.law.map(|law| law.levels(Level::best(), &self.points.select(rows)));
        for (levels, (index, cell)) in levels.iter().cycle().zip(cells.iter_mut().enumerate()) {
            cell.noise = levels.moderated(index);
        }
        (cells, levels)
    }

    fn counts(&self, rows: impl Iterator<Item = (usize, f64)>) -> Option<CountPoints> {
        let NoiseForm::Counts(family) = self.points.form else { return None };
        let (mut counts, noise) = (CountPoints::new(family), &self.points.noise);
        rows.for_each(|(row, weight)| counts.push(noise.get(row, 1), noise.get(row, 2), weight));
        Some(counts)
    }

    pub fn scores(
        &self,
        rows: Range<usize>,
        kernels: &[Component],
        leaves_out: bool,
        fitted: impl Fn(usize) -> Predicted,
    ) -> Scores {
        if let Some(counts) = self.counts(rows.clone().map(|row| (row, 1.0))) {
            let sizes = (Some(counts.family), &counts.sizes.column(0)[..]);
            return Scores::of(&Counts::new(&counts), sizes, rows, kernels, leaves_out, fitted);
        }
        let (cells, levels) = self.cells(rows.clone());
        let noises = Vec::from_iter(cells.iter().map(|cell| cell.noise));
        let normal = |noises: Vec<f64>| {
            Normal::new(cells.iter().zip(noises).map(|(cell, noise)| Cell { noise, ..*cell }), &AS_GIVEN)
        };
        match levels {
            Some(levels) => Scores::of(
                &OverLevels::new(&levels, normal),
                (None, &noises),
                rows,
                kernels,
                leaves_out,
                fitted,
            ),
            None => Scores::of(&normal(noises.clone()), (None, &noises), rows, kernels, leaves_out, fitted),
        }
    }

    /// The left-out rows as the data of Z: coarse, or fine in the given units.
    pub fn residuals(&self, cavities: &[Cavity], zeros: Zeros, fine: Option<Units>) -> Binned {
        let rows = cavities.iter().map(|cavity| Standardised::of(self.points.cell(cavity.row, 0), cavity));
        // Fine cells in two views would be as many as the rows.
        let is_fine = fine.is_some() && (zeros != Zeros::Apart || cavities.len() <= UNPOOLED_ROWS[0]);
        let pooling = if is_fine { FINE } else { coarse(cavities.iter().map(|one| one.weight).sum()) };
        let mut data = match zeros {
            _ if self.law.is_some() || self.is_count() => self.placed_sample(cavities, fine),
            Zeros::Apart => pooled_in_both_views(rows, pooling, fine),
            _ => Binned::pooled_normal(&Vec::from_iter(rows.map(|row| row.moved)), pooling, fine),
        };
        data.zero = if zeros == Zeros::None { Zero::Ordinary } else { data.zero };
        data
    }

    /// Only normal rows stay normal when they are shifted and stretched, so others cannot be pooled. Those that stand
    /// for many are all kept.
    fn placed_sample(&self, cavities: &[Cavity], fine: Option<Units>) -> Binned {
        let is_pooled = cavities.iter().any(|cavity| cavity.weight > 1.0);
        let most = UNPOOLED_ROWS[usize::from(fine.is_some() || is_pooled)];
        let chosen = Vec::from_iter(evenly(cavities.len(), most).map(|index| cavities[index]));
        if let Some(mut counts) = self.counts(chosen.iter().map(|cavity| (cavity.row, cavity.weight))) {
            counts.placements = Columns::new(3);
            for Cavity { shift, log_stretch, .. } in &chosen {
                counts.placements.push(&[shift.value, (2.0 * log_stretch).exp(), shift.variance]);
            }
            return Binned::counts(&counts);
        }
        let (mut cells, levels) = self.cells(chosen.iter().map(|cavity| cavity.row));
        cells.iter_mut().zip(&chosen).for_each(|(cell, cavity)| cell.count = cavity.weight);
        let units = fine.unwrap_or_else(|| {
            let moved = cells.iter().zip(&chosen).map(|(cell, cavity)| Standardised::of(*cell, cavity).moved);
            about_zero(Units::of(&Vec::from_iter(moved)))
        });
        let placement = |Cavity { shift, log_stretch, log_odds, .. }: &Cavity| Placement {
            shift: shift.value / units.unit,
            scale: log_stretch.exp(),
            variance_factor: (2.0 * log_stretch).exp(),
            added_variance: shift.variance / (units.unit * units.unit),
            log_weights: [0.0, *log_odds],
        };
        Binned::student(&cells, &levels.expect("there is a law"), Some(units))
            .placed(chosen.iter().map(placement))
    }
}

/// Placements take the origin for 0.
fn about_zero(units: Units) -> Units {
    Units { origin: 0.0, median: units.median + units.origin / units.unit, ..units }
}

/// Rows within reach of 0 are pooled only if they are alike in both views, and in their odds.
fn pooled_in_both_views(
    rows: impl Iterator<Item = Standardised>,
    pooling: Pooling,
    units: Option<Units>,
) -> Binned {
    let (mut near, mut far, mut places) = (Vec::<Standardised>::new(), Vec::new(), HashMap::default());
    for row in rows {
        let Standardised { moved, from_zero, log_odds } = row;
        if from_zero.value.powi(2) > ATOM_REACH.powi(2) * from_zero.noise {
            far.push(moved);
            continue;
        }
        let bands =
            [moved, from_zero].map(|cell| (cell.noise.log2() / 2.0 * pooling.bands_per_octave).round());
        let [width, finer] = bands.map(|band| pooling.width * (band / pooling.bands_per_octave).exp2());
        let key =
            [bands[0], bands[1], moved.value / width, from_zero.value / finer, log_odds / POOLED_LOG_ODDS];
        let place = *places.entry(key.map(|x| x.round() as i64)).or_insert(near.len());
        match near.get_mut(place) {
            Some(pooled) => {
                pooled.moved.absorb(&moved);
                pooled.from_zero.absorb(&from_zero);
                pooled.log_odds += moved.count / pooled.moved.count * (log_odds - pooled.log_odds);
            }
            None => near.push(row),
        }
    }
    let out_of_reach = |moved: Cell| {
        let from_zero = Cell { value: 1e3 * moved.effective_noise().sqrt(), ..moved };
        Standardised { moved, from_zero, log_odds: 0.0 }
    };
    near.extend(pooling.apply(&far).into_iter().map(out_of_reach));
    near.sort_by(|x, y| x.moved.value.total_cmp(&y.moved.value));
    let units =
        units.unwrap_or_else(|| about_zero(Units::of(&Vec::from_iter(near.iter().map(|row| row.moved)))));
    let placement = |Standardised { moved, from_zero, log_odds }: &Standardised| Placement {
        shift: (from_zero.value - moved.value) / units.unit,
        added_variance: units.noise(moved.effective_noise()) - units.noise(from_zero.effective_noise()),
        log_weights: [0.0, *log_odds],
        ..Placement::NONE
    };
    Binned::normal(&Vec::from_iter(near.iter().map(|row| row.from_zero)), units)
        .placed(near.iter().map(placement))
}
