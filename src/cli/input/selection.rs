//! Which columns hold the values, and where the noise comes from: the flags, resolved once.

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use tweedie::front_end::{Argument, COMMAND_KEY, Correlation, check_arguments};
use tweedie::wording::counted;
use tweedie::{MAX_DIMENSIONS, Model, Noise};

use super::amount::Amount;
use super::covariates::Covariates;
use super::noise_correlation;
use super::noise_file;
use super::noise_source::{NO_NOISE, NoiseSource};
use crate::cli::args::columns::{ColumnFlags, rejoined};
use crate::cli::args::input::Input;
use crate::cli::messages::quoting::{listed, shown};
use crate::cli::messages::usage::usage;
use crate::cli::table::names::{self, Finder};
use crate::cli::table::{Layout, Missing, Picks, Table, parse_either};

#[derive(Serialize, Deserialize)]
pub struct Selection {
    /// As the user typed them, until `bind` expands the patterns, or finds the columns if none were typed.
    pub value: Vec<String>,
    pub noise: NoiseSource,
    /// A model keeps it where every front end finds it.
    #[serde(skip)]
    pub correlation: Correlation,
    /// One column's name, or several with commas between them.
    pub by: Option<String>,
    /// How many columns that is, once they have been found.
    #[serde(skip)]
    pub group_columns: usize,
    /// Whether the values are ratios, whose logarithms are denoised.
    #[serde(default)]
    pub log: bool,
    #[serde(default)]
    pub no_header: bool,
    /// The user's own spellings of a missing value.
    #[serde(default)]
    missing: Vec<String>,
    /// The degrees of freedom of the standard errors.
    #[serde(default)]
    pub df: Option<Amount>,
    /// Whether the values are the statistics of `--z` themselves.
    #[serde(default)]
    is_z_alone: bool,
    /// A model records them itself.
    #[serde(skip)]
    pub covariates: Covariates,
    /// Only a fit needs them.
    #[serde(skip)]
    pub weight: Option<String>,
    #[serde(skip)]
    is_of_model: bool,
}

impl Selection {
    pub fn from_flags(flags: &ColumnFlags) -> Result<Self> {
        let noise = NoiseSource::from_flags(flags)?.ok_or_else(|| usage(NO_NOISE))?;
        let selection = Self {
            value: rejoined(&flags.value),
            noise,
            correlation: Correlation::Auto,
            by: flags.by.clone(),
            group_columns: 0,
            log: flags.log,
            no_header: false,
            missing: Vec::new(),
            df: flags.df.as_deref().map(Amount::new),
            covariates: Covariates::typed(rejoined(&flags.covariates)),
            weight: flags.weight.clone(),
            is_z_alone: false,
            is_of_model: false,
        };
        selection.check_flags(flags, None)?;
        Ok(selection)
    }

    /// What the flags leave out is as the model was fitted.
    pub fn for_model(flags: &ColumnFlags, model: &Model) -> Result<Self> {
        if flags.weight.is_some() {
            return Err(usage("--weight is for a fit; it has no bearing on the results of a saved model"));
        }
        let saved = model.metadata().get(COMMAND_KEY).map(|json| serde_json::from_str(json)).transpose();
        let saved: Option<Self> = saved.context("the model's record of its columns is damaged")?;
        // Columns that are named anew may come with a header.
        let no_header = saved.as_ref().is_some_and(|saved| saved.no_header) && flags.value.is_empty();
        let own_z = flags.z.clone().filter(|_| saved.as_ref().is_some_and(|saved| saved.is_z_alone));
        let missing = saved.as_ref().map(|saved| saved.missing.clone()).unwrap_or_default();
        let (value, noise, by, log, df) = match saved {
            Some(Self { value, noise, by, log, df, .. }) => (value, Some(noise), by, log, df),
            None => (Vec::new(), NoiseSource::fitted_to(model), None, false, None),
        };
        let mut noise = NoiseSource::from_flags(flags)?.or(noise).ok_or_else(|| usage(NO_NOISE))?;
        noise.complete(model)?;
        let correlation = Correlation::Auto.or_that_of(noise.is_sds_alone().then_some(model));
        let selection = Self {
            value: if flags.value.is_empty() {
                own_z.map_or(value, |z| vec![z])
            } else {
                rejoined(&flags.value)
            },
            df: flags.df.as_deref().map(Amount::new).or(df.filter(|_| noise.has_standard_errors())),
            noise,
            correlation,
            by: flags.by.clone().or(by),
            group_columns: 0,
            log: flags.log || log,
            no_header,
            missing,
            covariates: Covariates::of_model(model, rejoined(&flags.covariates)),
            weight: None,
            is_z_alone: false,
            is_of_model: true,
        };
        selection.check_flags(flags, None)?;
        match (model.is_grouped(), &selection.by) {
            (true, None) => {
                Err(usage("the model has a fit for each group; name the groups' column with --by"))
            }
            (false, Some(_)) => Err(usage("the model was fitted without --by, so it has no groups")),
            _ => Ok(selection),
        }
    }

    /// Applies the rules on what goes together, to the flags and to what a model supplies in their place.
    fn check_flags(&self, flags: &ColumnFlags, columns: Option<usize>) -> Result<()> {
        if self.noise.replicates().is_some() && !flags.value.is_empty() {
            return Err(usage("--replicates gives the value, so it cannot be used with --value"));
        }
        let mut offered = flags.offered();
        for (kind, flag, is_given) in &mut offered {
            *is_given |= match kind {
                Argument::Df => self.df.is_some(),
                Argument::Log => self.log,
                // The model's standard errors come with correlations of their own.
                _ => *flag == self.noise.flag() && !self.is_z_alone && flags.corr.is_empty(),
            };
        }
        Ok(check_arguments(&offered, columns)?)
    }

    /// Adds what the flags say of how the table is written.
    pub fn add_spellings(&mut self, input: &Input) {
        self.no_header |= input.no_header;
        self.missing.extend_from_slice(&input.missing);
    }

    pub fn saved_in(&self, model: Model) -> Result<Model> {
        Ok(self.correlation.saved_in(model).with_metadata(COMMAND_KEY, &serde_json::to_string(self)?))
    }

    /// The names of what is denoised, after which the results are named.
    pub fn quantities(&self) -> Vec<String> {
        self.value.iter().map(|name| if self.log { format!("log_{name}") } else { name.clone() }).collect()
    }

    pub fn noise_in_words(&self) -> String {
        if self.is_z_alone {
            return "sd 1, since the values are z statistics".into();
        }
        let df = self.df.as_ref().map(|df| format!(", with degrees of freedom {df}"));
        self.noise.in_words() + noise_correlation::in_words(&self.correlation) + &df.unwrap_or_default()
    }

    /// In the order in which they follow the values in a chunk.
    fn noise_columns(&self) -> Vec<&String> {
        self.noise.columns().into_iter().chain(self.df.as_ref().and_then(Amount::column)).collect()
    }

    /// The place in a chunk of the column of exposures, trials or degrees of freedom, if there is one.
    pub fn amount_slot(&self) -> usize {
        self.covariate_slot() - 1
    }

    /// The place in a chunk of the first covariate that is a number.
    pub fn covariate_slot(&self) -> usize {
        self.value.len() + self.noise_columns().len()
    }

    /// The place in a chunk of the weights, which follow the covariates.
    pub fn weight_slot(&self) -> usize {
        self.covariate_slot() + self.covariates.numbers.len()
    }

    /// Settles whether each `N|COL` that was typed is a number, and checks what goes with it.
    fn bind_amounts(&mut self, layout: &Layout, flags: &ColumnFlags) -> Result<()> {
        if let (NoiseSource::Exposure(size) | NoiseSource::Trials(size), Some(_)) =
            (&mut self.noise, flags.exposure.as_ref().or(flags.trials.as_ref()))
        {
            size.prefer_column(layout);
        }
        self.df.iter_mut().filter(|_| flags.df.is_some()).for_each(|df| df.prefer_column(layout));
        let size = self.noise.size().and_then(Amount::number).unwrap_or(1.0);
        Err(usage(match self.noise {
            _ if self.df.as_ref().and_then(Amount::number).is_some_and(|df| df.is_nan() || df < 1.0) => {
                "--df is at least 1"
            }
            NoiseSource::Exposure(_) if !(1e-60..=1e60).contains(&size) => {
                "--exposure is a positive number, from 1e-60 to 1e60"
            }
            NoiseSource::Trials(_) if !(1.0..=1e15).contains(&size) || size.fract() != 0.0 => {
                "--trials is a whole number, from 1 to 1e15"
            }
            _ => return Ok(()),
        }))
    }

    /// The columns by which a header is found.
    pub fn names(&self) -> Vec<String> {
        let by = self.by.iter().filter(|by| !by.contains(','));
        let value = self.value.iter().filter(|_| self.noise.replicates().is_none());
        value.chain(self.noise_columns()).chain(by).chain(&self.weight).cloned().collect()
    }

    /// Finds the columns in `table` and picks them: the values, the noise's, and then the covariates.
    pub fn bind(&mut self, table: &mut Table, flags: &ColumnFlags) -> Result<()> {
        if !self.is_of_model {
            self.covariates.look_past_gaps(table, &Missing::new(&self.missing));
        }
        let layout = &table.layout;
        self.bind_amounts(layout, flags)?;
        let finder = Finder::new(layout);
        let parts = self.by.iter().flat_map(|by| by.split(',')).map(String::from);
        let labels =
            finder.find_all(&self.by).or_else(|_| finder.find_all(&rejoined(&Vec::from_iter(parts))))?;
        self.group_columns = labels.len();
        let weights = finder.find_all(&self.weight)?;
        let patterns = (self.value.clone(), self.noise.paired_columns().cloned());
        self.noise.expand(&finder)?;
        if let Some(names) = self.noise.replicates() {
            let distinct = std::collections::BTreeSet::from_iter(finder.find_all(names)?).len();
            if distinct < names.len() || (distinct < 2 && !self.is_of_model) {
                return Err(usage("--replicates needs two or more columns, each named once"));
            }
            // It only holds the value's place in a chunk.
            self.value = names[..1].to_vec();
        }
        let taken = [finder.find_all(self.noise_columns())?, labels.clone(), weights.clone()].concat();
        self.value = finder.expand(&self.value, &taken)?;
        if let (([value], Some([noise])), Some(columns)) =
            ((&patterns.0[..], patterns.1.as_deref()), self.noise.paired_columns())
        {
            names::pair_up((value, &self.value), (noise, columns))?;
        }
        let (mut values, mut noise) = (finder.find_all(&self.value)?, finder.find_all(self.noise_columns())?);
        let [numbers, levels] =
            self.covariates.bind(layout, &[&taken[..], &values].concat(), self.is_of_model)?;
        let covariates = [&numbers[..], &levels].concat();
        let may_be_z_alone = matches!(self.noise, NoiseSource::Z(_)) && self.df.is_none() && !self.log;
        if values.is_empty() {
            let free = (0..layout.columns.len())
                .filter(|column| !taken.contains(column) && !covariates.contains(column));
            values = match default_values(table, free.collect()) {
                Err(_) if may_be_z_alone => noise.clone(),
                found => found.with_context(|| layout.name.clone())?,
            };
            self.value = values.iter().map(|&column| layout.columns[column].name.clone()).collect();
        }
        if may_be_z_alone && values == noise {
            (self.noise, self.is_z_alone, noise) = (NoiseSource::Sigma(vec![1.0]), true, Vec::new());
        }
        self.value.iter_mut().for_each(|name| *name = name.trim().to_owned());
        if self.noise.replicates().is_some() {
            self.value = vec!["replicates".into()];
        }

        if values.len() > MAX_DIMENSIONS {
            return Err(usage(format!(
                "{} are more than the limit of {MAX_DIMENSIONS}",
                counted(values.len() as u64, "value column")
            )));
        }
        if let Some(twice) = (0..values.len()).find(|&index| values[..index].contains(&values[index])) {
            return Err(usage(format!("--value names {} twice", shown(&self.value[twice]))));
        }
        if let Some(path) = &flags.noise_cov {
            let matrix = noise_file::read(path, &self.value, |matrix| Noise::covariance(matrix))
                .with_context(|| path.display().to_string())?;
            self.noise = NoiseSource::NoiseCov(matrix);
        }
        self.check_flags(flags, Some(values.len()))?;
        self.noise.ensure_suits(values.len())?;
        if let Some(word) = &flags.noise_corr {
            self.correlation = noise_correlation::read(word, &self.value)?;
        }
        // A prior that is told the value takes its noise for real.
        let derived =
            if self.noise.is_derived_from_value() { &noise[..self.noise.columns().len()] } else { &[] };
        for (columns, flag) in [(&covariates, "--covariates"), (&labels, "--by")] {
            if let Some(&column) =
                columns.iter().find(|column| values.contains(column) || derived.contains(column))
            {
                let name = shown(&layout.columns[column].name);
                return Err(usage(format!(
                    "{flag} cannot name {name}, which holds the value or is computed from it"
                )));
            }
        }
        // 1e-400 is a p-value, but no `f64`.
        let logarithm = matches!(self.noise, NoiseSource::P(_)).then_some(values.len());
        table.pick(Picks {
            numbers: [values, noise, numbers, weights].concat(),
            logarithm,
            labels: [labels, levels].concat(),
            missing: Missing::new(&self.missing),
        })
    }
}

/// All `free` columns of an array; of a table, the only one that holds numbers.
fn default_values(table: &Table, mut free: Vec<usize>) -> Result<Vec<usize>> {
    let columns = &table.layout.columns;
    let named = |some: &[usize]| listed(some.iter().map(|&column| columns[column].name.as_str()));
    let all = named(&free);
    if table.is_array() && !free.is_empty() {
        return Ok(free);
    }
    // Row numbers, as R and pandas write them, have no name.
    free.retain(|&column| {
        !columns[column].name.is_empty() && (columns[column].is_numeric || columns.len() == 1)
    });
    let is_number =
        |column: usize| parse_either(columns[column].name.as_bytes()).is_some_and(|x| !x.is_nan());
    let problem = match free[..] {
        [first, ..] if table.has_header() && free.iter().all(|&column| is_number(column)) => format!(
            "the first line has the number {} where a name should be; give --no-header or, if that is the name, give it to --value",
            columns[first].name
        ),
        [_] => return Ok(free),
        [] => format!(
            "there are no rows, or no numbers under {all}; name the column with --value, which also finds a header below a title"
        ),
        _ => format!("several columns hold numbers; choose with --value from {}", named(&free)),
    };
    Err(usage(problem))
}
