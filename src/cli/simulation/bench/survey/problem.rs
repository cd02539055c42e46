//! One random problem of each kind.

use clap::ValueEnum;
use rand::rngs::Xoshiro256PlusPlus as Generator;
use rand::{RngExt, SeedableRng};
use serde::Serialize;
use tweedie::ndarray::{Array1, Array2, Axis};
use tweedie::{CountFamily, Rows};

use super::covariates::{self, Design};
use super::laws::{self, log_uniform, normal, one_of};
use super::{columns, hierarchy, real_noise, sampling};
use crate::cli::simulation::draw::{Covariates, Draw, Stated};

/// A kind's place in this list seeds its problems, so new kinds go last.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    /// One column, whose true values do not depend on the noise
    Plain,
    /// One column, whose true values are all 0
    Null,
    /// One column, whose true values depend on the standard error
    Trend,
    /// One column, in groups of uneven size
    Groups,
    /// 2 to 12 columns
    Columns,
    /// 2 to 12 columns, whose true values are all 0
    NullColumns,
    /// One column, with standard errors on few degrees of freedom
    Df,
    /// The same, with true values that are all 0
    NullDf,
    /// Counts with an exposure
    Poisson,
    /// Successes out of trials
    Binomial,
    /// One column, whose true values depend on some of its covariates; with any kind of noise
    Covariates,
    /// Covariates beside true values that are all 0
    NullCovariates,
    /// One column, whose neighbouring rows share their noise
    Dependent,
    /// One column, whose noise has a slight bias, and may be overstated
    Biased,
    /// One column, of rows that were selected for significance
    Selected,
    /// 2 to 12 columns of sparse effects, whose noise has a correlation that is not stated
    Correlated,
    /// 2 to 6 arms that are often equal; the second less the first is judged
    Contrasts,
    /// One column, in groups of which many have no effect
    NullGroups,
    /// One column, in groups of which a small one lies far from the others
    OddLevel,
    /// One column, whose true values follow a skewed covariate
    Skewed,
}

pub struct Problem {
    pub description: String,
    pub draw: Draw,
    /// The weights of the one number that is judged, if that is not each value.
    pub contrast: Option<Vec<f64>>,
    /// Groups or, beside other covariates, one more.
    labels: Option<(Vec<String>, Vec<u32>)>,
}

impl Problem {
    /// It depends on these three alone, so that any one problem can be drawn again.
    pub fn draw(kind: Kind, seed: u64, number: u32) -> Self {
        let stream =
            Generator::seed_from_u64(seed).random::<u64>() ^ ((kind as u64) << 32 | u64::from(number));
        let rng = &mut Generator::seed_from_u64(stream);
        let is_wide = matches!(kind, Kind::Columns | Kind::NullColumns | Kind::Correlated | Kind::Contrasts);
        let rows = log_uniform(rng, 40.0, if is_wide { 3_000.0 } else { 10_000.0 }) as usize;
        let d = if is_wide {
            log_uniform(rng, 2.0, if kind == Kind::Contrasts { 7.0 } else { 13.0 }) as usize
        } else {
            1
        };
        let column = |(values, name): (Array1<f64>, String)| (values.insert_axis(Axis(1)), name);
        let ((mut stated, mut noise_name), mut codes) = (errors(rng, rows, d), None);
        let design =
            matches!(kind, Kind::Covariates | Kind::NullCovariates).then(|| covariates::design(rng, rows));
        if matches!(kind, Kind::Df | Kind::NullDf) || (design.is_some() && rng.random_bool(0.25)) {
            (stated, noise_name) = sampling::estimated_errors(rng, rows);
        }
        let mut skewed = None;
        let (truth, law) = match kind {
            Kind::Plain => column(laws::effects(rng, rows)),
            Kind::Null | Kind::NullColumns | Kind::NullDf | Kind::NullCovariates => {
                (Array2::zeros((rows, d)), "all 0".into())
            }
            Kind::Columns => laws::vectors(rng, rows, d),
            Kind::Correlated => columns::sparse_effects(rng, rows, d),
            Kind::Contrasts => columns::arms(rng, rows, d),
            Kind::Trend => {
                let (truth, se, law, trend) = with_trend(rng, rows);
                (stated, noise_name) = (Stated::Se(se.insert_axis(Axis(1))), trend.into());
                column((truth, law))
            }
            Kind::Skewed => {
                let (truth, covariate, law) = hierarchy::skewed(rng, rows);
                skewed = Some(covariate);
                column((truth, law))
            }
            Kind::Groups | Kind::NullGroups | Kind::OddLevel => {
                let (truth, groups, law) = match kind {
                    Kind::NullGroups => hierarchy::null_groups(rng, rows),
                    Kind::OddLevel => hierarchy::odd_level(rng, rows),
                    _ => in_groups(rng, rows),
                };
                codes = Some(groups);
                column((truth, law))
            }
            Kind::Df => match (column(laws::effects(rng, rows)), &stated) {
                ((truth, law), Stated::Estimated { sds, .. }) if rng.random_bool(0.3) => {
                    (truth * sds, law + ", times the true sd")
                }
                (effects, _) => effects,
            },
            Kind::Poisson | Kind::Binomial => {
                let family = if kind == Kind::Poisson { CountFamily::Poisson } else { CountFamily::Binomial };
                let (draw, description) = sampling::counts(rng, family, rows, None);
                return Self::new(draw, &description, codes, design);
            }
            Kind::Dependent | Kind::Biased | Kind::Selected => {
                let (draw, description) = match kind {
                    Kind::Dependent => real_noise::dependent(rng, rows),
                    Kind::Biased => real_noise::biased(rng, rows),
                    _ => real_noise::selected(rng, rows),
                };
                return Self::new(draw, &description, codes, design);
            }
            Kind::Covariates if rng.random_bool(0.3) => {
                let family = one_of(rng, &[CountFamily::Poisson, CountFamily::Binomial]);
                let (draw, description) = sampling::counts(rng, family, rows, design.as_ref());
                return Self::new(draw, &description, codes, design);
            }
            Kind::Covariates => {
                let ((effects, law), design) =
                    (laws::effects(rng, rows), design.as_ref().expect("it was drawn"));
                let (size, keeps_zeros) = (log_uniform(rng, 0.2, 5.0), rng.random_bool(0.5));
                let moves = effects.mapv(|effect| if keeps_zeros && effect == 0.0 { 0.0 } else { size });
                let zeros = if keeps_zeros { ", but not at 0" } else { "" };
                column((
                    moves * &design.centre + effects * &design.spread,
                    format!("{law}, moved by {size:.2}{zeros}"),
                ))
            }
        };
        let noise = match kind {
            Kind::Correlated => {
                let (noise, name) = columns::correlated_noise(rng, rows, d);
                noise_name += &format!(", {name}");
                noise
            }
            _ => Array2::from_shape_simple_fn((rows, d), || normal(rng)),
        };
        let observed = match &stated {
            Stated::Se(sds) | Stated::Estimated { sds, .. } => noise * sds + &truth,
            _ => noise + &truth,
        };
        let contrast = (kind == Kind::Contrasts).then(|| [vec![-1.0, 1.0], vec![0.0; d - 2]].concat());
        let mut draw = Draw::new(truth, observed, stated);
        draw.covariates = skewed;
        Self { contrast, ..Self::new(draw, &format!("{law}; {noise_name}"), codes, design) }
    }

    fn new(mut draw: Draw, description: &str, mut codes: Option<Vec<u32>>, design: Option<Design>) -> Self {
        let mut description = format!("{} × {}; {description}", draw.truth.nrows(), draw.truth.ncols());
        if let Some(design) = design {
            description += &format!("; {}", design.description);
            (draw.covariates, codes) =
                (Some(Covariates::new(design.numbers, design.centre)), Some(design.sites));
        }
        let names = |codes: &[u32]| {
            (0..=*codes.iter().max().expect("there are rows")).map(|code| code.to_string()).collect()
        };
        Self { description, draw, contrast: None, labels: codes.map(|codes| (names(&codes), codes)) }
    }

    pub fn rows(&self) -> Rows<'_> {
        match (&self.labels, &self.draw.covariates) {
            (Some((labels, codes)), None) => self.draw.rows().grouped(labels, codes),
            (Some((labels, codes)), _) => self.draw.rows().labelled_covariate("group", labels, codes),
            (None, _) => self.draw.rows(),
        }
    }

    /// The rows of each group or level or, if it has only numbers, of each tenth by what those add.
    pub fn strata(&self) -> Vec<Vec<usize>> {
        let mut rows = Vec::from_iter(0..self.draw.truth.nrows());
        match (&self.labels, &self.draw.covariates) {
            (Some((_, codes)), _) => {
                rows.sort_by_key(|&row| codes[row]);
                rows.chunk_by(|&x, &y| codes[x] == codes[y]).map(Vec::from).collect()
            }
            (None, Some(Covariates { shift, .. })) => {
                rows.sort_by(|&x, &y| shift[[x, 0]].total_cmp(&shift[[y, 0]]));
                rows.chunks(rows.len().div_ceil(10)).map(Vec::from).collect()
            }
            (None, None) => Vec::new(),
        }
    }

    /// The blocks of its table beside those of its draw.
    pub fn other_columns(&self) -> Vec<(&'static str, Array2<f64>)> {
        let column = |codes: &[u32]| Array2::from_shape_fn((codes.len(), 1), |(i, _)| codes[i].into());
        self.labels.iter().map(|(_, codes)| ("group", column(codes))).collect()
    }
}

fn errors(rng: &mut Generator, rows: usize, d: usize) -> (Stated, String) {
    let (name, draw): (_, fn(&mut Generator) -> f64) = match rng.random_range(0..5) {
        0 => return (Stated::Sigmas(vec![1.0; d]), "one σ".into()),
        1 => ("se within 15%", |rng| rng.random_range(0.85..1.15)),
        2 => ("se from 0.2 to 5", |rng| log_uniform(rng, 0.2, 5.0)),
        3 => ("se of samples of 1 to 300", |rng| 4.0 / log_uniform(rng, 1.0, 300.0).floor().sqrt()),
        _ => ("a few se far smaller or larger", |rng| match rng.random_bool(0.03) {
            true => one_of(rng, &[0.03, 10.0]),
            false => 1.0,
        }),
    };
    (Stated::Se(Array2::from_shape_simple_fn((rows, d), || draw(rng))), name.into())
}

/// True values, their standard errors, and the names of their law and of the trend.
fn with_trend(rng: &mut Generator, rows: usize) -> (Array1<f64>, Array1<f64>, String, &'static str) {
    let spread = rng.random_range(0.3..1.0);
    let se = Array1::from_shape_simple_fn(rows, || (spread * normal(rng)).exp());
    let ((effects, law), (standard, shape)) = (laws::effects(rng, rows), laws::standard(rng, rows));
    let (slope, size) = (2.0 * normal(rng), log_uniform(rng, 0.3, 3.0));
    let sized = format!("{shape} of size {size:.2}");
    match rng.random_range(0..5) {
        0 => (effects * se.powf(rng.random_range(0.3..1.0)), se, law, "spread grows with se"),
        1 => (size * standard + slope * se.ln(), se, sized, "centre follows ln se"),
        2 => (size * standard + slope * (2.0 * se.ln()).mapv(f64::tanh), se, sized, "centre steps with se"),
        3 => (size * (standard + 2.0) / se.sqrt(), se, sized, "noisier rows are smaller"),
        _ => {
            let relative = log_uniform(rng, 0.05, 0.4);
            (&se / relative * (0.1 * standard).exp(), se, shape, "se in proportion to the value")
        }
    }
}

/// Groups that may differ in centre and in spread, or not at all.
fn in_groups(rng: &mut Generator, rows: usize) -> (Array1<f64>, Vec<u32>, String) {
    let groups = log_uniform(rng, 2.0, (rows as f64 / 5.0).min(200.0)) as usize;
    let (centre_sd, log_spread_sd) = (one_of(rng, &[0.0, 0.5, 3.0]), one_of(rng, &[0.0, 0.7]));
    let changes: Vec<_> =
        (0..groups).map(|_| (centre_sd * normal(rng), log_spread_sd * normal(rng))).collect();
    let codes: Vec<_> = (0..rows).map(|_| (groups as f64 * rng.random::<f64>().powi(2)) as u32).collect();
    let (mut truth, law) = laws::effects(rng, rows);
    for (value, &code) in truth.iter_mut().zip(&codes) {
        let (centre, log_spread) = changes[code as usize];
        *value = centre + log_spread.exp() * *value;
    }
    let name = format!("{law}; {groups} groups, sd of centre {centre_sd} and of ln spread {log_spread_sd}");
    (truth, codes, name)
}
