//! Learns one correlation matrix R for the noise of all rows.
//!
//! In units of the noise sds, any set of rows has the covariance R + C, where C is that of their true values. The rows
//! that have no effect therefore show R. Correlated signal can only widen them, while correlated noise must also make
//! some combination of columns narrower than independent noise could. R is accepted only on that evidence.

use rayon::prelude::*;

use super::null_covariance::null_covariance;
use crate::data::MAX_DENSE_DIMENSIONS;
use crate::data::points::weighted_quantile;
use crate::data::summary::Observations;
use crate::density::trend::placement::NOISE_ALLOWANCE;
use crate::error::Result;
use crate::numeric::columns::Columns;
use crate::numeric::linalg::Matrix;
use crate::numeric::linalg::eigen::{Axes, Eigen};
use crate::progress::Progress;
use crate::warning::Warning;

/// The values on which a correlation is sought, and those on which it is then estimated.
const SAMPLED_CELLS: [usize; 2] = [1 << 15, 1 << 20];
/// Variances, in units of the noise, of a column without its clear effects. Up to the first, the excess may be anything,
/// such as an understated noise. Past the second, the median column holds too much signal to show the noise; past the
/// third, any one column does.
const NULL_VARIANCES: [f64; 3] = [1.3, 1.8, 4.0];
/// A value this many noise sds from its column's median says nothing of the noise.
const FARTHEST_Z: f64 = 30.0;
/// The log-likelihood that a correlation must gain beyond its number of parameters.
const LEAST_GAIN: f64 = 5.0;
/// A fit whose gain is falling is given up if it lacks this much of half the needed gain, or has less than this share of it.
const HOPELESS_DEFICIT: f64 = 10.0;
const HOPELESS_SHARE: f64 = 0.01;

/// `None` unless the rows show that their noise is correlated.
pub fn learn(observations: &Observations, progress: &Progress) -> Result<Option<Matrix>> {
    let (d, all) = (observations.points.dimensions(), observations.points.len());
    if !(2..=MAX_DENSE_DIMENSIONS).contains(&d) {
        return Ok(None);
    }
    // Few columns are fitted so quickly that their sample must be smaller.
    let [first, last] = SAMPLED_CELLS.map(|cells| (cells / d.max(4)).max(16 * d).min(all));
    match learn_from(observations, first, progress)? {
        Some(_) if last > first => learn_from(observations, last, progress),
        found => Ok(found),
    }
}

fn learn_from(observations: &Observations, count: usize, progress: &Progress) -> Result<Option<Matrix>> {
    let weights: Vec<f64> = (0..count).map(|row| observations.points.weight(row)).collect();
    let scores_of = |a: usize| (a, z_scores(observations, a, &weights));
    let [wide, widest] = [NULL_VARIANCES[1], NULL_VARIANCES[2]].map(spread_of_normal);
    let all = (0..observations.points.dimensions()).into_par_iter().map(scores_of);
    let (columns, scores): (Vec<usize>, Vec<Vec<f64>>) =
        all.filter(|(_, scores)| windowed_spread(scores, &weights) < widest).unzip();
    let narrow = scores.par_iter().filter(|scores| windowed_spread(scores, &weights) < wide).count();
    if columns.len() < 2 || 2 * narrow < columns.len() {
        return Ok(None);
    }
    let observed = |scores: &Vec<f64>| weighted_sum(scores, &weights, |_| 1.0);
    let (total, size) = (weights.iter().sum::<f64>(), columns.len() as f64);
    // The rows that have both values of a pair, were gaps at random.
    let rows = total * (scores.iter().map(observed).sum::<f64>() / (size * total)).powi(2);
    let start = central_correlation(&scores, &weights);
    if rows < 2.0 * size || beyond_chance(&start, rows, 0.0)?.1 == 0 {
        return Ok(None);
    }

    let mut table = Columns::zeros(columns.len(), count);
    scores.iter().enumerate().for_each(|(a, column)| table.set_column(a, column));
    // Not knowing which values have an effect costs about half of the rows' information.
    let evidence = |null: &Matrix| {
        let (proven, parameters) = beyond_chance(&normalised(null), rows / 2.0, 0.0)?;
        gain(&proven, null, rows / 2.0).map(|gain| (gain, parameters as f64 + LEAST_GAIN))
    };
    let mut last_gain = f64::MIN;
    let mut is_hopeless = |null: &Matrix| {
        let Ok((gain, needed)) = evidence(null) else { return false };
        let is_falling = gain <= std::mem::replace(&mut last_gain, gain);
        is_falling && gain < f64::max(needed / 2.0 - HOPELESS_DEFICIT, HOPELESS_SHARE * needed)
    };
    let Some(null) =
        null_covariance(&table, &Columns::from_values(weights), start, &mut is_hopeless, progress)?
    else {
        return Ok(None);
    };
    let (gain, needed) = evidence(&null)?;
    if gain < needed {
        return Ok(None);
    }
    let correlation = without_signal(beyond_chance(&normalised(&null), rows, 1.0)?.0, &null);
    let mut whole = Matrix::diagonal(observations.points.dimensions(), |_| 1.0);
    for (a, b) in (0..columns.len()).flat_map(|a| (0..columns.len()).map(move |b| (a, b))) {
        whole[(columns[a], columns[b])] = correlation[(a, b)];
    }
    Ok(Some(whole))
}

/// One column's distances from its median, in noise sds; NaN where a cell is missing, exact or far.
fn z_scores(observations: &Observations, a: usize, weights: &[f64]) -> Vec<f64> {
    let (points, exact) = (&observations.points, observations.typical_noise[a] / 100.0);
    let present = points.observed(a).take_while(|&row| row < weights.len()).take(1024);
    let median = weighted_quantile(
        &mut Vec::from_iter(present.map(|row| (points.values.get(row, a), weights[row]))),
        0.5,
    );
    let score = |row: usize| {
        let sd = points.noise_entry(row, a, a).sqrt();
        let z = (points.values.get(row, a) - median) / sd;
        if z.abs() < FARTHEST_Z && sd > exact { z } else { f64::NAN }
    };
    (0..weights.len()).map(score).collect()
}

fn weighted_sum(scores: &[f64], weights: &[f64], term: impl Fn(f64) -> f64) -> f64 {
    scores.iter().zip(weights).filter(|(z, _)| !z.is_nan()).map(|(&z, weight)| weight * term(z)).sum()
}

/// Tukey's biweight, which leaves out values past 3 noise sds.
fn window(z: f64) -> f64 {
    (1.0 - z * z / 9.0).max(0.0).powi(2)
}

/// The mean square of the values within the window.
fn windowed_spread(scores: &[f64], weights: &[f64]) -> f64 {
    weighted_sum(scores, weights, |z| window(z) * z * z) / weighted_sum(scores, weights, window)
}

/// The same for a normal law with this variance.
fn spread_of_normal(variance: f64) -> f64 {
    let nodes = Vec::from_iter((0..30).map(|node| (f64::from(node) + 0.5) / 10.0));
    windowed_spread(&nodes, &Vec::from_iter(nodes.iter().map(|z| (-z * z / (2.0 * variance)).exp())))
}

/// The correlation of the values within the window. Effects disturb it, so it is only a screen and a start.
fn central_correlation(scores: &[Vec<f64>], weights: &[f64]) -> Matrix {
    let centred = |column: &Vec<f64>| {
        let mean = weighted_sum(column, weights, |z| z * window(z)) / weighted_sum(column, weights, |_| 1.0);
        let entry = |(&z, weight): (&f64, &f64)| {
            if z.is_nan() { 0.0 } else { weight.sqrt() * (z * window(z) - mean) }
        };
        Vec::from_iter(column.iter().zip(weights).map(entry))
    };
    let mut squares = Matrix::diagonal(scores.len(), |_| 1.0);
    squares.add_gram(&scores.par_iter().map(centred).collect::<Vec<_>>().concat());
    normalised(&squares)
}

/// The correlation matrix of a covariance, from its upper triangle.
fn normalised(covariance: &Matrix) -> Matrix {
    let entry = |a: usize, b: usize| covariance[(a, b)] / (covariance[(a, a)] * covariance[(b, b)]).sqrt();
    Matrix::from_fn(covariance.size(), |a, b| if a == b { 1.0 } else { entry(a.min(b), a.max(b)) })
}

/// What chance cannot explain of a correlation among this many rows, and its number of parameters. That is one
/// correlation for all pairs, each pair that stands out, and then each direction whose variance lies outside the
/// Marchenko–Pastur bulk. The bulk keeps this `share` of what James and Stein's rule leaves of its own spread.
fn beyond_chance(sampled: &Matrix, rows: f64, share: f64) -> Result<(Matrix, usize)> {
    let (d, size) = (sampled.size(), sampled.size() as f64);
    let pairs = d * (d - 1) / 2;
    let mean = (sampled.entries().iter().sum::<f64>() - size) / (2 * pairs) as f64;
    let is_common = mean * mean * rows * pairs as f64 > 2.0 * LEAST_GAIN;
    let common = mean * f64::from(is_common);
    let stands_out = |a: usize, b: usize| {
        (sampled[(a, b)] - common).powi(2) * rows > 2.0 * (pairs as f64).ln() + LEAST_GAIN
    };
    let singled = (0..d).map(|a| (0..a).filter(|&b| stands_out(a, b)).count()).sum::<usize>();
    let target = |share: f64| {
        let own = |a: usize, b: usize| share * f64::from(stands_out(a, b)) * (sampled[(a, b)] - common);
        Matrix::from_fn(d, |a, b| if a == b { 1.0 } else { common + own(a, b) })
    };
    // Some pairs without the others may be nearly singular, or no correlation at all.
    let is_safe = |matrix: &Matrix| matrix.clone().plus(-0.25, sampled).cholesky().is_some();
    let (target, singled) =
        Some(target(1.0)).filter(is_safe).map_or_else(|| (target(0.0), 0), |target| (target, singled));
    let axes = Axes::of(sampled, &target)?;
    let is_chance =
        |variance: f64| (variance.max(0.0).sqrt() - 1.0).abs() < (size.sqrt() + 1.0) / rows.sqrt();
    let bulk: Vec<f64> = axes.variances.iter().copied().filter(|&variance| is_chance(variance)).collect();
    let level = bulk.iter().sum::<f64>() / bulk.len() as f64;
    let spread =
        bulk.iter().map(|variance| (variance / level - 1.0).powi(2)).sum::<f64>() / bulk.len() as f64;
    let left = share * (1.0 - size / rows / spread).max(0.0);
    let kept = axes
        .rebuild(|variance| if is_chance(variance) { level + left * (variance - level) } else { variance });
    Ok((normalised(&kept), pairs.min(usize::from(is_common) + singled + (d - bulk.len()) * (d - 1))))
}

/// The least correlation that is left to the noise where the variances of `null` show a weak signal in all rows. Signals
/// of variances e and e′ explain a covariance of up to √(ee′).
fn without_signal(correlation: Matrix, null: &Matrix) -> Matrix {
    let total = |a: usize| (null[(a, a)] / NULL_VARIANCES[0]).max(1.0);
    let entry = |a: usize, b: usize| {
        let covariance = correlation[(a, b)] * (total(a) * total(b)).sqrt();
        let explained = ((total(a) - 1.0) * (total(b) - 1.0)).sqrt();
        if a == b { 1.0 } else { covariance - covariance.clamp(-explained, explained) }
    };
    let least = Matrix::from_fn(correlation.size(), entry);
    // Entry by entry, the result may be nearly singular or no correlation at all.
    if least.clone().plus(-0.5, &correlation).cholesky().is_some() { least } else { correlation }
}

/// The log-likelihood that independent noise loses on null rows with this correlation and the variances of `null`,
/// whatever signal is added to it. The variances get the benefit of the doubt, and are at least 1, since an overstated
/// noise is no correlation.
fn gain(correlation: &Matrix, null: &Matrix, rows: f64) -> Result<f64> {
    let sd = |a: usize| (null[(a, a)] * (1.0 + NOISE_ALLOWANCE)).max(1.0).sqrt();
    let eigen = Eigen::of(&Matrix::from_fn(null.size(), |a, b| correlation[(a, b)] * (sd(a) * sd(b))))?;
    let narrow = eigen.values.iter().filter(|&&variance| variance < 1.0);
    Ok(narrow.map(|variance| rows / 2.0 * (variance - 1.0 - variance.ln())).sum())
}

pub fn is_sound(matrix: Matrix) -> bool {
    let has_unit_diagonal = (0..matrix.size()).all(|a| matrix[(a, a)] == 1.0);
    matrix.size() <= MAX_DENSE_DIMENSIONS
        && has_unit_diagonal
        && matrix == matrix.mirrored()
        && matrix.cholesky().is_some()
}

pub fn warning(correlation: &Matrix) -> Warning {
    let pairs = || (0..correlation.size()).flat_map(|a| (0..a).map(move |b| correlation[(a, b)]));
    Warning::CorrelatedNoise { least: pairs().fold(1.0, f64::min), greatest: pairs().fold(-1.0, f64::max) }
}
