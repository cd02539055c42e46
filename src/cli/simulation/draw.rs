//! Simulated rows, with their truth.

use rand::RngExt;
use rand::rngs::Xoshiro256PlusPlus as Generator;
use rand_distr::{Binomial, ChiSquared, Poisson};
use tweedie::ndarray::{Array1, Array2, Axis, Zip};
use tweedie::{CountFamily, Noise, Rows};

/// What a table says of its noise. Every array has the shape of the values.
pub enum Stated {
    Sigmas(Vec<f64>),
    Se(Array2<f64>),
    /// With the true sds, which are no part of the table.
    Estimated {
        se: Array2<f64>,
        df: Array2<f64>,
        sds: Array2<f64>,
    },
    Counts {
        family: CountFamily,
        sizes: Array2<f64>,
    },
}

pub struct Draw {
    pub truth: Array2<f64>,
    pub observed: Array2<f64>,
    pub stated: Stated,
    pub covariates: Option<Covariates>,
}

pub struct Covariates {
    names: Vec<String>,
    numbers: Array2<f64>,
    /// What they add to each true value.
    pub shift: Array2<f64>,
}

impl Covariates {
    pub fn new(numbers: Array2<f64>, shift: Array1<f64>) -> Self {
        Self { names: column_names(&[("c", &numbers)]), numbers, shift: shift.insert_axis(Axis(1)) }
    }
}

impl Stated {
    /// Estimates of these true sds.
    pub fn estimated(rng: &mut Generator, sds: Array2<f64>, df: Array2<f64>) -> Self {
        let mean_square = |df: f64| rng.sample(ChiSquared::new(df).expect("df is positive")) / df;
        Self::Estimated { se: &sds * df.mapv(mean_square).sqrt(), df, sds }
    }

    pub fn noise(&self) -> Noise<'_> {
        match self {
            Self::Sigmas(sds) => Noise::sigmas(sds),
            Self::Se(se) => Noise::se(se.view()),
            Self::Estimated { se, df, .. } => Noise::se_with_df(se.view(), df.view()),
            Self::Counts { family: CountFamily::Poisson, sizes } => Noise::exposure(sizes.view()),
            Self::Counts { sizes, .. } => Noise::trials(sizes.view()),
        }
    }
}

impl Draw {
    pub fn new(truth: Array2<f64>, observed: Array2<f64>, stated: Stated) -> Self {
        Self { truth, observed, stated, covariates: None }
    }

    /// Counts with these true rates or probabilities.
    pub fn of_counts(
        rng: &mut Generator,
        family: CountFamily,
        truth: Array2<f64>,
        sizes: Array2<f64>,
    ) -> Self {
        let observed = Zip::from(&truth).and(&sizes).map_collect(|&truth, &size| match family {
            // The law is refused only where its mean is 0, or too large for chance to matter.
            CountFamily::Poisson => Poisson::new(truth * size).map_or(truth * size, |law| rng.sample(law)),
            _ => rng.sample(Binomial::new(size as u64, truth).expect("it is a probability")) as f64,
        });
        Self::new(truth, observed, Stated::Counts { family, sizes })
    }

    pub fn rows(&self) -> Rows<'_> {
        let covariates = self.covariates.iter().flat_map(|all| all.names.iter().zip(all.numbers.columns()));
        covariates.fold(Rows::new(self.observed.view(), self.stated.noise()), |rows, (name, numbers)| {
            rows.covariate(name, numbers)
        })
    }

    /// The estimates that use no other row.
    pub fn raw(&self) -> Array2<f64> {
        match &self.stated {
            Stated::Counts { sizes, .. } => &self.observed / sizes,
            _ => self.observed.clone(),
        }
    }

    /// The blocks of its table, each with the stem of its columns' names.
    pub fn table(&self) -> Vec<(&'static str, &Array2<f64>)> {
        let stated = match &self.stated {
            Stated::Sigmas(_) => Vec::new(),
            Stated::Se(se) => vec![("se", se)],
            Stated::Estimated { se, df, .. } => vec![("se", se), ("df", df)],
            Stated::Counts { family: CountFamily::Poisson, sizes } => vec![("exposure", sizes)],
            Stated::Counts { sizes, .. } => vec![("trials", sizes)],
        };
        let covariates = self.covariates.iter().map(|all| ("c", &all.numbers)).collect();
        [vec![("y", &self.observed)], stated, covariates, vec![("truth", &self.truth)]].concat()
    }
}

/// `y` for a block of one column, and `y1`, `y2`, … for one of several.
pub fn column_names(table: &[(&str, &Array2<f64>)]) -> Vec<String> {
    let names = |&(stem, block): &(&str, &Array2<f64>)| match block.ncols() {
        1 => vec![stem.to_owned()],
        d => (1..=d).map(|a| format!("{stem}{a}")).collect(),
    };
    table.iter().flat_map(names).collect()
}
