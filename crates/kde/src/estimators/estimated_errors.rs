//! The fit to 1-D rows whose standard errors were estimated.
//!
//! The law of the true noise comes from the standard errors alone. The prior is then fitted by EM, with each row's
//! true noise as the missing datum: the E-step spreads a cell over its noise levels, and the M-step is the
//! usual fit. So a noise trend is one in the true sd.

use statrs::function::gamma::digamma;

use crate::data::counts::{CountFamily, CountPoints};
use crate::data::covariates::CovariateRows;
use crate::data::points::{NoiseForm, Points};
use crate::data::summary::Observations;
use crate::data::summary::cells::{self, Cell};
use crate::data::summary::count_histogram::CountCells;
use crate::data::summary::df_histogram::DfBand;
use crate::density::counts::likelihood::softmax;
use crate::density::counts::{CountKernel, CountMixture};
use crate::density::e_step::responsibilities::Responsibilities;
use crate::density::mixture::{Kernel, Mixture};
use crate::density::noise_law::{DfTrend, LEVELS, NoiseLaw, NoiseLevels};
use crate::error::Result;
use crate::estimators::counts::{self, regression::Freedom};
use crate::estimators::deconv::{self, Fitted};
use crate::estimators::regression::design::Design;
use crate::estimators::settings::Settings;
use crate::estimators::tuning::estimated_errors::{
    EXPANDED_CELLS, LEAST_GAIN, LEAST_SHARE, LEAST_SPREAD, MOST_REGRESSION_DF, MOST_ROUNDS, STARTING_SCALES,
    STARTING_STEPS, STATED_CELLS,
};
use crate::estimators::tuning::parameter_cost;
use crate::numeric::columns::Columns;
use crate::numeric::random::scramble;
use crate::numeric::simd::{Lanes, Level, Simd, Vectorised};
use crate::progress::Progress;

/// The prior with its noise law. `fit_known` fits rows of known noise.
pub fn fit(
    observations: &Observations,
    bands: &[DfBand],
    fit_known: &dyn Fn(&Observations) -> Result<Fitted>,
    progress: &Progress,
) -> Result<Fitted> {
    let (law, law_converged) = noise_law(bands, progress)?;
    let pooled = |band: &DfBand| STATED_CELLS.apply(&band.cells).into_iter().zip(std::iter::repeat(band.df));
    let noisiest = observations.cells.iter().map(|cell| cell.noise).fold(0.0, f64::max);
    let informative = bands.iter().flat_map(pooled).filter(|(cell, _)| cell.noise <= 2.0 * noisiest);
    let (stated, df): (Vec<Cell>, Vec<f64>) = informative.unzip();
    let mut points = Points::new(1, NoiseForm::Estimated);
    stated.iter().zip(df).for_each(|(cell, df)| points.push(&[cell.value], &[cell.noise, df], cell.count));
    let expansion = Expansion { levels: law.levels(Level::best(), &points), stated };
    expansion
        .iterate(law, law_converged, |shares| fit_known(&observations.with_cells(expansion.cells(shares))))
}

/// Likewise, where covariates may predict the prior and the noise; `None` if they help with neither.
///
/// Rows with covariates cannot be pooled, so each is put at one of its levels, drawn by weight: stochastic EM.
pub fn regress(
    observations: &Observations,
    bands: &[DfBand],
    rows: &CovariateRows,
    settings: &Settings,
    fit_known: &dyn Fn(&Observations) -> Result<Fitted>,
    progress: &Progress,
) -> Result<Option<Fitted>> {
    let (law, law_converged) = predicted_noise_law(bands, rows, progress)?;
    let expansion = Expansion { levels: law.levels(Level::best(), &rows.points), stated: rows.cells() };
    let fitted = expansion.iterate(law, law_converged, |shares| {
        let drawn = rows.with_points(expansion.drawn(shares));
        let known = observations.with_cells(EXPANDED_CELLS.apply_levelled(&drawn.cells()));
        deconv::regress(&known, &drawn, settings, progress)?.map_or_else(|| fit_known(&known), Ok)
    })?;
    let Mixture { trend, noise_law, .. } = &fitted.mixture;
    let of_noise = noise_law.iter().flat_map(|law| &law.precisions.trend);
    let helps = trend.iter().chain(of_noise).any(|trend| trend.has_covariates());
    Ok(helps.then_some(fitted))
}

fn predicted_noise_law(
    bands: &[DfBand],
    rows: &CovariateRows,
    progress: &Progress,
) -> Result<(NoiseLaw, bool)> {
    let (trend, mut precisions, given) =
        (df_trend(bands), CountPoints::new(CountFamily::Poisson), &rows.points);
    for row in 0..given.len() {
        let (variance, df) = (given.noise.get(row, 0), given.noise.get(row, 1));
        let events = df.min(MOST_REGRESSION_DF) / 2.0;
        precisions.push(events, events * variance * (-trend.log_factor(df)).exp(), given.weight(row));
    }
    let design = Design::with_counts(given.weights.column(0)).with_covariates(rows);
    match counts::regression::fit(&precisions, &design, Freedom::Shift, progress)? {
        Some(fitted) => Ok(with_noisier_rows(fitted, trend, design.rows())),
        None => noise_law(bands, progress),
    }
}

fn noise_law(bands: &[DfBand], progress: &Progress) -> Result<(NoiseLaw, bool)> {
    let trend = df_trend(bands);
    let blurred = |cell: &Cell| {
        if cell.noise < 4.0 * LEAST_SPREAD { cell.spread.max(LEAST_SPREAD) } else { cell.spread }
    };
    let without_trend = |band: &DfBand| {
        let shift = trend.log_factor(band.df);
        band.precisions
            .cells
            .iter()
            .map(|cell| Cell { value: cell.value + shift, spread: blurred(cell), ..*cell })
            .collect::<Vec<_>>()
    };
    let cells =
        CountCells { family: CountFamily::Poisson, cells: bands.iter().flat_map(without_trend).collect() };
    Ok(with_noisier_rows(counts::fit(&cells, progress)?, trend, cells::total(&cells.cells)))
}

/// The next row may be far noisier than any so far, and Laplace's rule of succession gives the chance of that.
fn with_noisier_rows(
    counts::Fitted { mut bulk, converged, .. }: counts::Fitted,
    trend: DfTrend,
    rows: f64,
) -> (NoiseLaw, bool) {
    bulk.kernels.push(CountKernel {
        weight: 1.0 / (rows + 1.0),
        centre: bulk.centre(),
        variance: 2.0,
        outlier: true,
    });
    let precisions =
        CountMixture { trend: bulk.trend, ..CountMixture::normalised(bulk.family, bulk.kernels) };
    (NoiseLaw { precisions, trend }, converged)
}

/// The regression of ln σ² on ln(ν + 1), with its slope shrunk as James and Stein would.
fn df_trend(bands: &[DfBand]) -> DfTrend {
    // A cell's value is ln((y + ½)/(y s²)) with y = ν/2, and the mean of ln(y s²/σ²) is ψ(y).
    let unbiased = |cell: &Cell| -cell.noise.ln() - cell.value - digamma(1.0 / cell.noise - 0.5);
    let of_band = |band: &DfBand| {
        band.precisions
            .cells
            .iter()
            .map(|cell| [cell.count, band.df.ln_1p(), unbiased(cell)])
            .collect::<Vec<_>>()
    };
    let points: Vec<[f64; 3]> = bands.iter().flat_map(of_band).collect();
    let sum =
        |term: &dyn Fn(f64, f64) -> f64| points.iter().map(|&[rows, x, y]| rows * term(x, y)).sum::<f64>();
    let rows = sum(&|_, _| 1.0);
    let (mean_x, mean_y) = (sum(&|x, _| x) / rows, sum(&|_, y| y) / rows);
    let (squares, products) = (sum(&|x, _| (x - mean_x).powi(2)), sum(&|x, y| (x - mean_x) * (y - mean_y)));
    let slope = products / squares;
    let slope_variance = sum(&|x, y| (y - mean_y - slope * (x - mean_x)).powi(2)) / (rows - 2.0) / squares;
    let is_clear = bands.len() > 1 && rows > 2.0 && slope * slope > slope_variance;
    let power = if is_clear { (slope - slope_variance / slope).clamp(-2.0, 2.0) } else { 0.0 };
    DfTrend { power, range: [bands[0].df.max(1.0), bands[bands.len() - 1].df.max(1.0)] }
}

/// Cells with their stated noise, and the levels that their true noise may have.
struct Expansion {
    stated: Vec<Cell>,
    levels: NoiseLevels,
}

impl Expansion {
    /// EM, whose M-step is given the weights of each cell's levels.
    fn iterate(
        &self,
        law: NoiseLaw,
        law_converged: bool,
        m_step: impl Fn(&Columns) -> Result<Fitted>,
    ) -> Result<Fitted> {
        let least_gain = LEAST_GAIN * parameter_cost(cells::total(&self.stated));
        let (mut shares, mut log_likelihood) = self.e_step(&self.starting_prior());
        let mut round = 0;
        loop {
            round += 1;
            let (fitted, before) = (m_step(&shares)?, log_likelihood);
            (shares, log_likelihood) = self.e_step(&fitted.mixture);
            if round == MOST_ROUNDS || (round > 1 && log_likelihood - before < least_gain) {
                let mixture = Mixture { noise_law: Some(law), ..fitted.mixture };
                return Ok(Fitted { mixture, converged: fitted.converged && law_converged, ..fitted });
            }
        }
    }

    /// Each row at one level. Its random number is the same in every round, so that EM settles.
    fn drawn(&self, shares: &Columns) -> Points {
        let mut points = self.levels.points[0].clone();
        for row in 0..points.len() {
            let mut left = scramble(row as u64) as f64 / u64::MAX as f64;
            let is_drawn = |&j: &usize| {
                left -= shares.get(row, j);
                left <= 0.0
            };
            let level = (0..LEVELS).find(is_drawn).unwrap_or(LEVELS / 2);
            points.noise.set(row, 0, self.levels.points[level].noise.get(row, 0));
        }
        points
    }

    /// The posterior weights of each cell's levels, and the log-likelihood.
    fn e_step(&self, prior: &Mixture) -> (Columns, f64) {
        let (shares, log_densities) = Level::best().run_as::<1, _>(Weighing { prior, levels: &self.levels });
        (shares, self.stated.iter().enumerate().map(|(i, cell)| cell.count * log_densities.get(i, 0)).sum())
    }

    fn cells(&self, shares: &Columns) -> Vec<Cell> {
        let mut expanded = Vec::with_capacity(self.stated.len() * LEVELS);
        for (i, cell) in self.stated.iter().enumerate() {
            let kept = || (0..LEVELS).filter(|&j| shares.get(i, j) >= LEAST_SHARE);
            let rows = cell.count / kept().map(|j| shares.get(i, j)).sum::<f64>();
            let noise = |j: usize| self.levels.points[j].noise.get(i, 0);
            expanded.extend(kept().map(|j| Cell {
                count: rows * shares.get(i, j),
                noise: noise(j),
                ..*cell
            }));
        }
        EXPANDED_CELLS.apply_levelled(&expanded)
    }

    /// A point and normal laws about the median, weighted by the true likelihood. EM is slow to give up a
    /// signal that it once saw, and would see one in the tails of Student's t if it started from a flat prior.
    fn starting_prior(&self) -> Mixture {
        let centre = cells::quantile(&self.stated, 0.5, |cell| cell.value);
        let least = cells::quantile(&self.stated, 0.5, |cell| cell.noise);
        let most = self.stated.iter().map(|cell| (cell.value - centre).powi(2)).fold(least, f64::max);
        let factor = (most / least).powf(1.0 / (STARTING_SCALES - 1) as f64).max(4.0);
        let variances =
            (0..STARTING_SCALES).map(|k| least * factor.powi(k as i32)).filter(|&v| v <= 4.0 * most);
        let variances: Vec<f64> = [0.0].into_iter().chain(variances).collect();
        let log_densities = |&variance: &f64| {
            let prior = Mixture::new(vec![Kernel::scalar(1.0, centre, variance)]);
            Level::best().run_as::<1, _>(Weighing { prior: &prior, levels: &self.levels }).1
        };
        let logs: Vec<Columns> = variances.iter().map(log_densities).collect();
        let of_cell = |i: usize| {
            let highest = logs.iter().map(|column| column.get(i, 0)).fold(f64::MIN, f64::max);
            logs.iter().map(move |column| (column.get(i, 0) - highest).exp())
        };
        let likelihoods: Vec<f64> = (0..self.stated.len()).flat_map(of_cell).collect();
        let mut weights: Vec<f64> = (0..variances.len()).map(|k| if k == 0 { 1.0 } else { 1e-3 }).collect();
        for _ in 0..STARTING_STEPS {
            let mut gradient = vec![0.0; weights.len()];
            for (cell, own) in self.stated.iter().zip(likelihoods.chunks(weights.len())) {
                let scale =
                    cell.count / own.iter().zip(&weights).map(|(own, weight)| own * weight).sum::<f64>();
                gradient.iter_mut().zip(own).for_each(|(sum, own)| *sum += scale * own);
            }
            weights
                .iter_mut()
                .zip(gradient)
                .for_each(|(weight, slope)| *weight = (*weight * slope).max(1e-30));
        }
        let kernels = weights
            .into_iter()
            .zip(variances)
            .map(|(weight, variance)| Kernel::scalar(weight, centre, variance));
        Mixture::new(kernels.collect()).normalised()
    }
}

struct Weighing<'a> {
    prior: &'a Mixture,
    levels: &'a NoiseLevels,
}

impl Vectorised for Weighing<'_> {
    /// Each level's posterior weight, and ln p.
    type Output = (Columns, Columns);

    #[inline(always)]
    fn run<S: Simd, const D: usize>(self, simd: S) -> Self::Output {
        let (NoiseLevels { points, log_weights }, rows) = (self.levels, self.levels.log_weights.rows());
        let (mut shares, mut log_densities) = (Columns::zeros(LEVELS, rows), Columns::zeros(1, rows));
        let mut responsibilities = Responsibilities::<S, 1>::new(simd, self.prior);
        let mut terms = Lanes::zeros(simd, LEVELS);
        for row in (0..rows).step_by(Lanes::<S>::COUNT) {
            for (j, points) in points.iter().enumerate() {
                responsibilities.load(points, row);
                terms[j] = responsibilities.log_density() + log_weights.load(simd, row, j);
            }
            log_densities.store(row, 0, softmax(&mut terms));
            for (j, &share) in terms.iter().enumerate() {
                shares.store(row, j, share);
            }
        }
        (shares, log_densities)
    }
}
