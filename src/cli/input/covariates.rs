//! The columns of `--covariates`, each read as numbers or as labels.

use anyhow::{Context, Result};
use tweedie::Model;

use crate::cli::messages::quoting::{listed, shown};
use crate::cli::messages::usage::usage;
use crate::cli::table::names::Finder;
use crate::cli::table::{Layout, Missing, Table};

/// After a name, says that its numbers are only codes.
const LABEL_SUFFIX: &str = ":label";

#[derive(Default)]
pub struct Covariates {
    /// As they were typed, until `bind` sorts them into the two lists below.
    typed: Vec<String>,
    pub numbers: Vec<String>,
    pub labels: Vec<String>,
}

impl Covariates {
    pub fn typed(typed: Vec<String>) -> Self {
        Self { typed, ..Self::default() }
    }

    /// Those that the model was fitted with. Any that are typed again must be the same.
    pub fn of_model(model: &Model, typed: Vec<String>) -> Self {
        let of_kind = |is_label: bool| {
            let all = model.info().covariates.iter();
            all.filter(|one| one.is_label == is_label).map(|one| one.name.clone()).collect()
        };
        Self { typed, numbers: of_kind(false), labels: of_kind(true) }
    }

    /// A column whose first cells are all empty is of the kind of the first that is not.
    pub fn look_past_gaps(&self, table: &mut Table, missing: &Missing) {
        let finder = Finder::new(&table.layout);
        let find =
            |typed: &String| finder.find_all(&finder.expand(std::slice::from_ref(typed), &[]).ok()?).ok();
        let named: Vec<usize> = self.typed.iter().filter_map(find).flatten().collect();
        for column in named {
            if table.layout.columns[column].is_blank {
                table.layout.columns[column].is_numeric = table.holds_numbers(column, missing);
            }
        }
    }

    /// The columns of the numbers, and those of the labels. A pattern passes over the `taken` columns.
    pub fn bind(&mut self, layout: &Layout, taken: &[usize], is_fitted: bool) -> Result<[Vec<usize>; 2]> {
        let (finder, mut found) = (Finder::new(layout), Vec::new());
        for typed in &self.typed {
            let is_name = layout.columns.iter().any(|column| column.name == *typed);
            let stem = typed.strip_suffix(LABEL_SUFFIX).filter(|_| !is_name);
            let columns = finder.find_all(&finder.expand(&[stem.unwrap_or(typed).into()], taken)?)?;
            found
                .extend(columns.into_iter().map(|at| (at, stem.is_some() || !layout.columns[at].is_numeric)));
        }
        let name = |column: usize| layout.columns[column].name.clone();
        if let Some(twice) = (0..found.len()).find(|&at| found[..at].iter().any(|one| one.0 == found[at].0)) {
            return Err(usage(format!("--covariates names {} twice", shown(&name(found[twice].0)))));
        }
        if !is_fitted {
            for &(column, is_label) in &found {
                (if is_label { &mut self.labels } else { &mut self.numbers }).push(name(column));
            }
        }
        let find = |names| finder.find_all(names).context("the model needs its covariates");
        let columns = [find(&self.numbers)?, find(&self.labels)?];
        let all = columns.concat();
        if found.is_empty() || (found.len() == all.len() && found.iter().all(|one| all.contains(&one.0))) {
            return Ok(columns);
        }
        Err(usage(match all.is_empty() {
            true => "the model was fitted without --covariates".into(),
            false => {
                let names = self.numbers.iter().chain(&self.labels).map(String::as_str);
                format!("--covariates must be those of the model, or be left out: {}", listed(names))
            }
        }))
    }
}
