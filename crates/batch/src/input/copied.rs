//! Copies of single rows, which outlive the caller's arrays. A report keeps some, to put to the model later.

use std::collections::BTreeMap;

use ndarray::{Array2, ArrayView1, ArrayView2, ArrayViewD, CowArray, Dimension, Ix2};
use tweedie_kde::data::counts::CountFamily;
use tweedie_kde::error::Result;

use crate::input::covariates::Column;
use crate::input::noise::{Given, Noise, Shared};
use crate::input::reader::{Reader, as_matrix};
use crate::input::rows::{Labelled, Rows};

/// All that is known of one row, apart from a noise that all rows share.
#[derive(Clone)]
pub struct Row {
    /// The observation; for a count, that over its size.
    pub values: Vec<f64>,
    /// The noise sd of each value, also where all rows share it.
    pub se: Vec<f64>,
    /// The upper triangle, if the row has correlations of its own.
    pub correlations: Vec<f64>,
    /// The degrees of freedom of an estimated standard error.
    pub df: Option<f64>,
    /// A count's family, the count itself, and its size.
    pub count: Option<(CountFamily, f64, f64)>,
    /// The label of its group.
    pub group: Option<String>,
    /// Each covariate's name, with its number or its level.
    pub covariates: Vec<(String, Entry)>,
}

#[derive(Clone)]
pub enum Entry {
    Number(f64),
    Level(String),
}

/// Reads a batch one row at a time.
pub struct RowCopier<'a> {
    /// Of shape (n, d), as in [`Row::values`].
    pub values: CowArray<'a, f64, Ix2>,
    given: ArrayView2<'a, f64>,
    noise: &'a Noise<'a>,
    reader: Reader<'a>,
}

impl<'a> RowCopier<'a> {
    /// Checks the shapes, but not the numbers. Rows without numbers of their own follow `rows_before` others.
    pub fn new<D: Dimension>(rows_before: u64, rows: &'a Rows<'_, D>) -> Result<Self> {
        let reader = Reader::after(rows_before, rows)?.completed(None, None)?;
        let given = as_matrix(rows.values.view().into_dyn(), "values")?;
        let values = match &rows.noise.0 {
            Given::Counts { sizes, .. } => {
                Array2::from_shape_fn(given.dim(), |at| given[at] / of_row(sizes, at.0)).into()
            }
            _ => given.into(),
        };
        Ok(Self { values, given, noise: &rows.noise, reader })
    }

    /// The row's place in the whole input.
    pub fn number(&self, i: usize) -> u64 {
        self.reader.number(i)
    }

    /// How many rows it stands for.
    pub fn weight(&self, i: usize) -> f64 {
        self.reader.weight(i)
    }

    /// The noise, if all rows share it.
    pub fn shared_noise(&self) -> Option<Noise<'static>> {
        let Given::Shared(shared) = &self.noise.0 else { return None };
        Some(Noise(Given::Shared(shared.clone())))
    }

    /// Such as "sd 1" or "by row".
    pub fn noise_in_words(&self) -> String {
        self.noise.to_string()
    }

    /// The noise sd of one value.
    pub fn se(&self, i: usize, j: usize) -> f64 {
        match &self.noise.0 {
            Given::Shared(Shared::Sigma(sd)) => *sd,
            Given::Shared(Shared::Sigmas(sds)) => sds[j],
            Given::Shared(Shared::Covariance(matrix)) => matrix[(j, j)].sqrt(),
            Given::Shared(Shared::Unknown | Shared::Unsound(_)) => {
                unreachable!("the reader has refused it")
            }
            Given::Se { se, .. } | Given::CorrelatedSe { se, .. } if se.ndim() == 1 => se[[i]],
            Given::Se { se, .. } | Given::CorrelatedSe { se, .. } => se[[i, j.min(se.shape()[1] - 1)]],
            Given::Covariances(covariances) => covariances[[i, j, j]].sqrt(),
            Given::Estimated { se, .. } => of_row(se, i),
            Given::Counts { family, sizes } => {
                family.raw_estimate(self.given[[i, 0]], of_row(sizes, i)).1[0].sqrt()
            }
        }
    }

    /// Copies a row.
    pub fn row(&self, i: usize) -> Row {
        let d = self.values.ncols();
        let se: Vec<f64> = (0..d).map(|j| self.se(i, j)).collect();
        let correlations = match &self.noise.0 {
            Given::Se { correlations: Some(all), .. } => all.row(i).to_vec(),
            Given::CorrelatedSe { correlation, .. } => {
                (0..d).flat_map(|a| &correlation.row(a)[a + 1..]).copied().collect()
            }
            Given::Covariances(all) => {
                let pairs = (0..d).flat_map(|a| (a + 1..d).map(move |b| (a, b)));
                pairs.map(|(a, b)| all[[i, a, b]] / (se[a] * se[b])).collect()
            }
            _ => Vec::new(),
        };
        let group = self.reader.groups.map(|groups| groups.labels[groups.codes[i] as usize].clone());
        let (df, count) = match &self.noise.0 {
            Given::Estimated { df, .. } => (Some(of_row(df, i)), None),
            Given::Counts { family, sizes } => (None, Some((*family, self.given[[i, 0]], of_row(sizes, i)))),
            _ => (None, None),
        };
        let entry = |column| match column {
            Column::Numbers(numbers) => Entry::Number(numbers[i]),
            Column::Labels(Labelled { labels, codes }) => Entry::Level(labels[codes[i] as usize].clone()),
        };
        let covariates =
            self.reader.covariates.iter().map(|given| (given.name.into(), entry(given.column))).collect();
        Row { covariates, values: self.values.row(i).to_vec(), se, correlations, df, count, group }
    }
}

/// From an array of shape (), (n) or (n, 1).
fn of_row(array: &ArrayViewD<'_, f64>, i: usize) -> f64 {
    array[&[i, 0][..array.ndim()]]
}

/// Puts one or more copies together as a batch, and lends that to `work`.
pub fn with_rows<T>(rows: &[Row], shared_noise: Option<&Noise<'static>>, work: impl FnOnce(&Rows) -> T) -> T {
    let stack = |part: fn(&Row) -> &[f64]| {
        Array2::from_shape_fn((rows.len(), part(&rows[0]).len()), |(i, j)| part(&rows[i])[j])
    };
    let values = stack(|r| r.count.as_ref().map_or(&r.values, |count| std::slice::from_ref(&count.1)));
    let sizes = stack(|r| r.count.as_ref().map_or(&[], |count| std::slice::from_ref(&count.2)));
    let (se, correlations, df) = (stack(|r| &r.se), stack(|r| &r.correlations), stack(|r| r.df.as_slice()));
    let noise = match (shared_noise, rows[0].count) {
        (Some(noise), _) => noise.clone(),
        (_, Some((family, ..))) => Noise(Given::Counts { family, sizes: sizes.view().into_dyn() }),
        _ if !df.is_empty() => Noise::se_with_df(se.view(), df.view()),
        _ if correlations.is_empty() => Noise::se(se.view()),
        _ => Noise::se_with_correlations(se.view(), correlations.view()),
    };
    let groups = coded(rows.iter().filter_map(|row| row.group.as_deref()));
    let column = |index: usize| {
        let entries = || rows.iter().map(|row| &row.covariates[index].1);
        let numbers: Vec<f64> = entries()
            .filter_map(|entry| if let Entry::Number(x) = entry { Some(*x) } else { None })
            .collect();
        (
            numbers,
            coded(
                entries()
                    .filter_map(|entry| if let Entry::Level(level) = entry { Some(&**level) } else { None }),
            ),
        )
    };
    let columns: Vec<_> = (0..rows[0].covariates.len()).map(column).collect();
    let mut batch = Rows::new(values.view(), noise);
    for ((name, _), (numbers, (labels, codes))) in rows[0].covariates.iter().zip(&columns) {
        batch = if codes.is_empty() {
            batch.covariate(name, ArrayView1::from(numbers))
        } else {
            batch.labelled_covariate(name, labels, codes)
        };
    }
    work(&if groups.1.is_empty() { batch } else { batch.grouped(&groups.0, &groups.1) })
}

/// The distinct labels, and each one's place among them.
fn coded<'a>(all: impl Iterator<Item = &'a str>) -> (Vec<String>, Vec<u32>) {
    let (mut labels, mut code_of) = (Vec::new(), BTreeMap::new());
    let code = |label| {
        *code_of.entry(label).or_insert_with(|| {
            labels.push(String::from(label));
            labels.len() as u32 - 1
        })
    };
    let codes = all.map(code).collect();
    (labels, codes)
}
