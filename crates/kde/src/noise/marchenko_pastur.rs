//! One noise sd for all cells of a wide table, from the eigenvalues of its covariance.
//!
//! A signal of low rank raises only a few eigenvalues. The others follow the Marchenko–Pastur law, scaled by the
//! noise variance. The lowest are used, since weak signal reaches them last.

use std::f64::consts::PI;

use crate::data::points::Points;
use crate::error::{Error, Result};
use crate::numeric::linalg::Matrix;
use crate::numeric::linalg::eigen::Eigen;
use crate::progress::Progress;

/// The noise is the same in all cells, so this many columns and values are enough.
const MOST_COLUMNS: usize = 768;
const MOST_VALUES: usize = 1 << 22;
/// Fewer equal eigenvalues could be chance, and are no bulk.
const FEWEST_IN_BULK: usize = 4;
/// The lowest eigenvalues may rise faster than the law's by this share, beyond chance.
const MOST_SLOPE: f64 = 0.1;
/// Points at which the law is tabulated.
const LAW_NODES: usize = 4096;

pub fn noise_sd(points: &Points, progress: &Progress) -> Result<f64> {
    let refuse = |reason: &str| {
        let advice = "state the noise sd (in the command, with --sigma S)";
        Err(Error::Data(format!("the noise cannot be told from the signal: {reason}; {advice}")))
    };
    let (variances, longer) = spectrum(points, progress)?;
    let count = variances.len();
    if count <= FEWEST_IN_BULK {
        return refuse("that takes five or more columns that vary, and more complete rows than that");
    }
    let lowest = (count / 4).max(FEWEST_IN_BULK);
    let (mut bulk, mut variance, mut slope) = (count, 0.0, 0.0);
    loop {
        // Each direction of signal takes one row and one column from the noise.
        let rest = longer - (count - bulk) as f64;
        let (ratio, scale) = (bulk as f64 / rest, rest / longer);
        let law = quantiles(ratio, bulk);
        let level = |from: usize, to: usize| {
            variances[from..to].iter().sum::<f64>() / law[from..to].iter().sum::<f64>() / scale
        };
        if bulk < lowest {
            break;
        }
        (variance, slope) = (level(0, lowest), level(lowest / 2, lowest) / level(0, lowest / 2) - 1.0);
        let edge = variance * scale * (1.0 + ratio.sqrt() + 2.0 / rest.sqrt()).powi(2);
        match variances.partition_point(|&sampled| sampled <= edge) {
            fewer if fewer < bulk => bulk = fewer,
            _ => break,
        }
    }
    if bulk < lowest || slope > MOST_SLOPE + 2.0 / (lowest as f64).powi(2).max(longer).sqrt() {
        return refuse("the table has no set of directions in which only one equal noise is left");
    } else if bulk == count {
        return refuse("the table spreads equally in all directions, which could be all noise or none");
    }
    match variance.sqrt() {
        sd if (1e-60..=1e60).contains(&sd) => Ok(sd),
        _ => refuse("its sd would lie outside the range from 1e-60 to 1e60"),
    }
}

/// The eigenvalues that are not 0, in rising order, of the complete rows' sum of squares over the table's longer side;
/// and that side. A row that stands for many has still only one draw of the noise, so weights do not count.
fn spectrum(points: &Points, progress: &Progress) -> Result<(Vec<f64>, f64)> {
    let d = points.dimensions().min(MOST_COLUMNS);
    let of_row =
        |row: usize| Vec::from_iter((0..d).map(|a| points.values.get(row, a * points.dimensions() / d)));
    let complete = (0..points.len()).map(of_row).filter(|values| !values.iter().any(|value| value.is_nan()));
    let mut values: Vec<f64> = complete.take(MOST_VALUES / d).flatten().collect();
    let rows = values.len() / d;
    if rows < 2 {
        return Ok((Vec::new(), 0.0));
    }
    let mut sums = vec![0.0; d];
    values.chunks_exact(d).for_each(|row| sums.iter_mut().zip(row).for_each(|(sum, value)| *sum += value));
    values.iter_mut().zip(sums.iter().cycle()).for_each(|(value, sum)| *value -= sum / rows as f64);
    progress.check()?;
    let mut squares = Matrix::zeros(d);
    squares.add_outers(&values);
    let mut variances = Eigen::of(&squares.mirrored())?.values;
    // Constant columns, and rows that were centred, leave directions with no noise at all.
    let rounding = variances[d - 1] * 1e-13;
    variances.retain(|&variance| variance > rounding);
    let longer = if variances.len() < rows - 1 { rows - 1 } else { d.max(rows - 1) } as f64;
    Ok((variances.iter().map(|variance| variance / longer).collect(), longer))
}

/// The expected eigenvalues, in rising order, under the law with this ratio of the shorter side to the longer.
/// With x = 1 + γ − 2√γ·cos θ, its density in θ is 2 sin²θ/(πx).
fn quantiles(ratio: f64, count: usize) -> Vec<f64> {
    let (step, mut below, mut found) = (PI / LAW_NODES as f64, 0.0, Vec::with_capacity(count));
    for angle in (0..LAW_NODES).map(|node| step * (node as f64 + 0.5)) {
        let x = 1.0 + ratio - 2.0 * ratio.sqrt() * angle.cos();
        below += step * 2.0 * angle.sin().powi(2) / (PI * x);
        found.resize(((below * count as f64).round() as usize).min(count), x);
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_law_has_mean_one_and_its_ratio_as_variance() {
        for ratio in [0.001, 0.3, 1.0] {
            let law = quantiles(ratio, 500);
            let moment = |power: i32| law.iter().map(|x| (x - 1.0).powi(power)).sum::<f64>() / 500.0;
            assert!(law.len() == 500 && moment(1).abs() < 2e-3 && (moment(2) / ratio - 1.0).abs() < 1e-2);
        }
    }
}
