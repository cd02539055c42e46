//! The caller's covariates: their checks, what a fit keeps of them, and their numbers for the engine.

use std::cell::LazyCell;

use ndarray::Ix1;
use tweedie_kde::data::covariates::{Covariate, MAX_COVARIATES, Seen, fingerprint};
use tweedie_kde::error::{Error, Result};

use crate::input::labels::Spellings;
use crate::input::noise::View;
use crate::input::rows::Labelled;

#[derive(Clone, Copy, Debug)]
pub struct Given<'a> {
    pub name: &'a str,
    pub column: Column<'a>,
}

#[derive(Clone, Copy, Debug)]
pub enum Column<'a> {
    Numbers(View<'a, Ix1>),
    Labels(Labelled<'a>),
}

impl Given<'_> {
    /// What a fit of these rows sees of it.
    pub fn seen(&self) -> Covariate {
        let seen = match self.column {
            Column::Numbers(numbers) => {
                let range = numbers.fold([f64::MAX, f64::MIN], |[low, high], &x| [low.min(x), high.max(x)]);
                Seen::Numbers { range, has_gaps: numbers.iter().any(|x| x.is_nan()) }
            }
            Column::Labels(Labelled { labels, codes }) => {
                let mut is_used = vec![false; labels.len()];
                codes.iter().for_each(|&code| is_used[code as usize] = true);
                Seen::Levels(
                    labels.iter().zip(is_used).filter(|pair| pair.1).map(|pair| pair.0.clone()).collect(),
                )
            }
        };
        Covariate { name: self.name.into(), seen }
    }

    /// Like [`seen`](Self::seen), before any row.
    pub fn unseen(&self) -> Covariate {
        let seen = match self.column {
            Column::Numbers(_) => Seen::Numbers { range: [f64::MAX, f64::MIN], has_gaps: false },
            Column::Labels(_) => Seen::Levels(Vec::new()),
        };
        Covariate { name: self.name.into(), seen }
    }
}

/// Checks the names and shapes, for n rows of d values.
pub fn check(all: &[Given<'_>], (n, d): (usize, usize)) -> Result<()> {
    if d > 1 && !all.is_empty() {
        return Err(Error::Invalid(format!("covariates are for one value column, but there are {d}")));
    } else if all.len() > MAX_COVARIATES {
        return Err(Error::Invalid(format!(
            "{} covariates are more than the limit, {MAX_COVARIATES}",
            all.len()
        )));
    }
    for (index, Given { name, column }) in all.iter().enumerate() {
        if all[..index].iter().any(|earlier| earlier.name == *name) {
            return Err(Error::Invalid(format!("the covariate {name:?} is given twice")));
        }
        match column {
            Column::Numbers(numbers) if numbers.len() != n => {
                return Err(Error::Invalid(format!(
                    "the covariate {name:?} has {} rows, but the values have {n}",
                    numbers.len()
                )));
            }
            Column::Numbers(_) => {}
            Column::Labels(labelled) => labelled.check(&format!("covariate {name:?}"), n)?,
        }
    }
    Ok(())
}

/// Gives each row's covariates as numbers.
#[derive(Default)]
pub struct Encoder<'a> {
    /// With the number for each code of a label.
    columns: Vec<(Column<'a>, Vec<f64>)>,
}

impl<'a> Encoder<'a> {
    /// In the order given, with a label as its fingerprint.
    pub fn for_summary(all: &[Given<'a>]) -> Self {
        Self { columns: all.iter().map(|given| encoded(given.column, |label| fingerprint(label))).collect() }
    }

    /// In the model's order, with a label as the number of its level, or NaN if it is new.
    pub fn for_model(all: &[Given<'a>], fitted: &[Covariate]) -> Result<Self> {
        if let Some(stray) = all.iter().find(|given| fitted.iter().all(|one| one.name != given.name)) {
            return Err(Error::Invalid(format!(
                "the model was fitted without the covariate {:?}",
                stray.name
            )));
        }
        let column = |one: &Covariate| {
            let (name, given) = (&one.name, all.iter().find(|given| given.name == one.name));
            match (given.map(|given| given.column), one.levels()) {
                (None, _) => Err(Error::Invalid(format!("the model needs the covariate {name:?}"))),
                (Some(Column::Numbers(_)), Some(_)) => Err(Error::Invalid(format!(
                    "the covariate {name:?} was fitted as labels, but is given as numbers"
                ))),
                (Some(Column::Labels(_)), None) => Err(Error::Invalid(format!(
                    "the covariate {name:?} was fitted as numbers, but is given as labels"
                ))),
                (Some(column), levels) => Ok(encoded(column, level_finder(levels.unwrap_or_default()))),
            }
        };
        Ok(Self { columns: fitted.iter().map(column).collect::<Result<_>>()? })
    }

    #[inline]
    pub fn append(&self, row: usize, numbers: &mut Vec<f64>) {
        numbers.extend(self.columns.iter().map(|(column, of_codes)| match column {
            Column::Numbers(numbers) => numbers[row],
            Column::Labels(labelled) => of_codes[labelled.codes[row] as usize],
        }));
    }
}

/// From a label, in any usual spelling, to its place among the rising `levels`, or to NaN.
fn level_finder(levels: &[String]) -> impl Fn(&String) -> f64 {
    let spellings = LazyCell::new(|| Spellings::of(levels.iter().map(String::as_str)));
    let place = |label: &str| levels.binary_search_by(|level| level.as_str().cmp(label)).ok();
    move |label| place(label).or_else(|| place(spellings.find(label)?)).map_or(f64::NAN, |at| at as f64)
}

fn encoded(column: Column<'_>, number: impl Fn(&String) -> f64) -> (Column<'_>, Vec<f64>) {
    match column {
        Column::Numbers(_) => (column, Vec::new()),
        Column::Labels(labelled) => (column, labelled.labels.iter().map(number).collect()),
    }
}
