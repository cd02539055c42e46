//! Dependence between neighbouring rows, as among linked variants, overlapping windows or duplicates.
//!
//! With independent noise, the z-values of two rows differ by N(θ, 2), whatever the true values. So the chance that they
//! agree within a tolerance is at most that at θ = 0. Rows in groups stay under that bound. Sorted rows pass it, but
//! they also keep moving one way, which dependent rows do not.

use statrs::function::erf::erf;

use crate::data::points::{NoiseForm, weighted_quantile};
use crate::data::summary::runs::Score;

/// What a table may be sorted by. The first two are compared between neighbours.
const KEYS: [fn(&Score) -> f64; 4] = [|row| row.z, |row| row.z.abs(), |row| row.value, |row| row.value.abs()];
/// For each of those two: the tolerance of agreement, the number of ways to agree, and the reach of a neighbour. The first
/// finds a moderate correlation, and the second near copies of either sign.
const AGREEMENTS: [(f64, f64, usize); 2] = [(0.75, 1.0, 1), (0.05, 2.0, 4)];
/// Exact copies are looked for this far, and may differ by this share.
const COPIES: (usize, f64) = (8, 1e-9);
/// Rows this far apart show how often rows agree for other reasons, such as overstated noise.
const FAR: usize = 64;
/// The standard errors by which neighbours must agree more often than that, and than the bound.
const SIGNIFICANT: f64 = 3.75;
/// Rows are sorted, if only roughly, when steps one way outnumber the others by this share of all, beyond chance.
const DRIFT: f64 = 0.2;
/// Autocorrelations are summed until the lag is this many times their sum (Sokal's window).
const WINDOW: f64 = 15.0;
/// A smaller design effect changes no result that matters.
const LEAST_EFFECT: f64 = 1.5;
/// Scores are clipped this far from their median, so that a few large effects do not set the autocorrelation.
const CLIP: f64 = 3.0;
/// The root of a smaller count does not have a known, nearly normal noise.
const FEWEST_EVENTS: f64 = 8.0;

/// Coordinate a of a row, as [`Points`](crate::data::points::Points) holds it.
pub fn score(form: &NoiseForm, a: usize, value: f64, noise: &[f64]) -> Score {
    let z = match form {
        _ if value.is_nan() => f64::NAN,
        NoiseForm::Counts(family) => family.stabilised(noise[1], noise[2], FEWEST_EVENTS),
        // A value of 0 is often a placeholder.
        _ => Some(value / form.entry(a, a, |at| noise[at]).sqrt())
            .filter(|z| z.is_normal())
            .unwrap_or(f64::NAN),
    };
    Score { value, z }
}

/// The number of rows that are worth one independent row, if neighbours in these runs are shown to be dependent.
pub fn design_effect(runs: &[Vec<Score>]) -> Option<f64> {
    let far = FAR.min(runs.iter().map(Vec::len).max()? / 4);
    let is_sorted = || {
        let lags = [1, far.div_ceil(16), far.div_ceil(4), far];
        lags.iter().any(|&lag| KEYS.iter().any(|key| drifts(runs, lag, *key)))
    };
    let agree = || (0..AGREEMENTS.len()).any(|test| agree_too_often(runs, test, far));
    if far == 0 || !(have_copies(runs, far) || agree()) || is_sorted() {
        return None;
    }
    let [of_z, of_squares] = [1, 2].map(|power| autocorrelation_time(runs, power));
    Some(of_z.max(of_squares)).filter(|&effect| effect >= LEAST_EFFECT)
}

fn pairs(runs: &[Vec<Score>], lag: usize) -> impl Iterator<Item = (&Score, &Score)> {
    runs.iter().flat_map(move |run| run.iter().zip(&run[lag.min(run.len())..]))
}

/// 1 for a step up, −1 for a step down, and otherwise 0.
fn direction(key: fn(&Score) -> f64, (first, second): (&Score, &Score)) -> f64 {
    f64::from(key(second) > key(first)) - f64::from(key(second) < key(first))
}

fn drifts(runs: &[Vec<Score>], lag: usize, key: fn(&Score) -> f64) -> bool {
    let steps = pairs(runs, lag).map(|pair| direction(key, pair));
    let (net, all) = steps.fold((0.0, 1.0), |(net, all), step| (net + step, all + step.abs()));
    net.abs() > DRIFT * all + all.sqrt()
}

fn agree_too_often(runs: &[Vec<Score>], test: usize, far: usize) -> bool {
    let (key, (tolerance, ways, reach)) = (KEYS[test], AGREEMENTS[test]);
    let from = |lag: usize| (lag..lag + reach).flat_map(|lag| pairs(runs, lag));
    let agreeing = |lag| from(lag).filter(move |(x, y)| (key(x) - key(y)).abs() <= tolerance);
    let (near, all) = (agreeing(1).count() as f64, from(1).count() as f64);
    let exceeds =
        |near: f64, chance: f64| near > all * chance + SIGNIFICANT * (all * chance * (1.0 - chance)).sqrt();
    let bound = ways * erf(tolerance / 2.0);
    if !exceeds(near, bound) {
        return false;
    }
    // Where only a part of the table is sorted, its neighbours agree, but all step one way.
    let one_way = KEYS.map(|key| agreeing(1).map(|pair| direction(key, pair)).sum::<f64>().abs());
    let by_chance = agreeing(far).count() as f64 / from(far).count() as f64;
    let rounding = ways / 2.0 * ties_by_rounding(runs) / pairs(runs, 0).count() as f64;
    exceeds(near - one_way.into_iter().fold(0.0, f64::max), by_chance.max(bound + rounding))
}

/// Whether neighbours repeat the size of a value, which shows in a much shorter table.
fn have_copies(runs: &[Vec<Score>], far: usize) -> bool {
    let size = |row: &Score| row.value.abs();
    let is_same = |x: f64, y: f64| (x - y).abs() <= COPIES.1 * x;
    let from = |lag: usize| (lag..lag + COPIES.0).flat_map(|lag| pairs(runs, lag));
    let copies = |lag| from(lag).filter(|(x, y)| is_same(size(x), size(y)) && x.z.is_finite()).count() as f64;
    let near = copies(1);
    // The root of a count has the sd 1/2.
    let exceeds = |chance: f64| near.sqrt() > chance.sqrt() + SIGNIFICANT / 2.0;
    if !exceeds(0.0) || !exceeds(2.0 * copies(far) * from(1).count() as f64 / from(far).count() as f64) {
        return false;
    }
    exceeds(COPIES.0 as f64 * ties_by_rounding(runs))
}

/// The most rows that rounding, of the values or of z, could make equal in size to a given neighbour.
fn ties_by_rounding(runs: &[Vec<Score>]) -> f64 {
    ties_on_grid(runs, KEYS[1]).max(ties_on_grid(runs, KEYS[3]))
}

/// A row's step of rounding is at most any gap between the next larger keys.
fn ties_on_grid(runs: &[Vec<Score>], key: fn(&Score) -> f64) -> f64 {
    let mut rows: Vec<&Score> = runs.iter().flatten().filter(|row| row.z.is_finite()).collect();
    rows.sort_by(|x, y| key(x).total_cmp(&key(y)));
    let ties: Vec<_> = rows.chunk_by(|x, y| key(y) - key(x) <= COPIES.1 * key(x)).collect();
    let gaps: Vec<f64> = ties.windows(2).map(|pair| key(pair[1][0]) - key(pair[0][0])).collect();
    let of_tie = |(index, tie): (usize, &&[&Score])| {
        let next = gaps[index.min(gaps.len().saturating_sub(COPIES.0))..].iter().take(COPIES.0);
        let step = next.copied().fold(f64::MAX, f64::min);
        tie.iter().map(|row| 2.0 * erf(step * row.z.abs() / key(row) / 4.0)).sum::<f64>()
    };
    ties.iter().enumerate().map(of_tie).sum()
}

/// 1 + 2 Σ ρₖ over the lags k, for a power of the scores.
fn autocorrelation_time(runs: &[Vec<Score>], power: i32) -> f64 {
    let centred = |run: &Vec<Score>| {
        let finite = || run.iter().map(|row| row.z).filter(|z| z.is_finite());
        let median = weighted_quantile(&mut finite().map(|z| (z, 1.0)).collect::<Vec<_>>(), 0.5);
        let terms: Vec<f64> = finite().map(|z| (z - median).clamp(-CLIP, CLIP).powi(power)).collect();
        let mean = terms.iter().sum::<f64>() / terms.len() as f64;
        terms.into_iter().map(|term| term - mean).collect()
    };
    let runs: Vec<Vec<f64>> = runs.iter().map(centred).collect();
    let covariance = |lag: usize| -> f64 {
        runs.iter().flat_map(|run| run.iter().zip(&run[lag.min(run.len())..])).map(|(x, y)| x * y).sum()
    };
    let (variance, length) = (covariance(0), runs.iter().map(Vec::len).max().unwrap_or(0));
    let (mut sum, mut highest) = (1.0, 1.0_f64);
    for lag in 1..length / 4 {
        sum += 2.0 * covariance(lag) / variance;
        // Taking off a run's own mean lowers the sum by this factor.
        highest = highest.max(sum / (1.0 - 2.0 * lag as f64 / length as f64));
        if lag as f64 > WINDOW * sum {
            break;
        }
    }
    highest
}
