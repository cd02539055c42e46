//! The core of a column: the normal law that its central z-values follow.
//!
//! Rows are weighed by a Gaussian window of sd h. That turns N(m, s²) into a normal law whose precision is 1/s² + 1/h², so
//! s follows in closed form. It also turns any mixture of N(θ, 1) into one of at least the variance 1/(1 + 1/h²). So whatever
//! the true values are, a core is never narrower than the noise.

use crate::data::cells::Cell;
use crate::data::summary::{Observations, Sampling};
use crate::data::ties::TIE;
use crate::numeric::simd::nearest_integer;

/// Bins in a noise sd, and on each side of the centre, in which a pile of equal values is looked for.
const BINS: (f64, usize) = (4.0, 8);
/// A pile's bin holds this many times the rows of any other.
const PILE: f64 = 2.0;

/// The moments of z-values under a window.
pub struct Core {
    pub mean: f64,
    /// Infinite where the rows are no denser at the centre than around it.
    pub sd: f64,
    /// The variance and skewness of the weighted rows themselves.
    pub windowed_variance: f64,
    pub skewness: f64,
    /// The rows of a standard normal law that would have as much weight under the window.
    pub rows: f64,
}

impl Core {
    pub fn of(scores: &[Cell], centre: f64, width: f64) -> Self {
        let mut sums = [0.0; 4];
        for cell in scores {
            let points = if cell.spread == 0.0 { 1 } else { 2 };
            for z in
                cell.pair().map(|z| z - centre).into_iter().take(points).filter(|z| z.abs() < 30.0 * width)
            {
                let weight = cell.count / points as f64 * (-(z / width).powi(2) / 2.0).exp();
                sums.iter_mut().zip([1.0, z, z * z, z * z * z]).for_each(|(sum, term)| *sum += weight * term);
            }
        }
        let [_, mean, square, cube] = sums.map(|sum| sum / sums[0]);
        let variance = (square - mean * mean).max(0.0);
        let kept = (1.0 - variance / (width * width)).max(0.0);
        Self {
            mean: centre + mean / kept,
            sd: (variance / kept).sqrt(),
            windowed_variance: variance,
            skewness: (cube - 3.0 * mean * variance - mean.powi(3)) / variance.powf(1.5),
            rows: sums[0] / windowed_variance(width).sqrt(),
        }
    }
}

/// That of a standard normal law.
pub fn windowed_variance(width: f64) -> f64 {
    1.0 / (1.0 + width.powi(-2))
}

/// The standard error of the windowed variance of standard normal rows, as a share of it.
pub fn relative_error(width: f64, rows: f64) -> f64 {
    let (v, u) = (windowed_variance(width), windowed_variance(width / 2f64.sqrt()));
    (u.sqrt() * (3.0 * u * u - 2.0 * u * v + v * v) / v.powi(3) / rows).sqrt()
}

/// Cells whose values are the distances of `cells` from `centre`, in noise sds. For estimated errors they
/// are those of the observations' own bands instead, turned from t into z.
pub fn scores(observations: &Observations, cells: &[Cell], centre: f64) -> Vec<Cell> {
    let score = |cell: &Cell| {
        let noise = noise_variance(observations, cell);
        Cell { value: (cell.value - centre) / noise.sqrt(), spread: cell.spread / noise, noise: 1.0, ..*cell }
    };
    // Wallace's approximation.
    let normal = |t: Cell, df: f64| {
        let size = (df * (t.value * t.value / df).ln_1p()).sqrt() * (8.0 * df + 1.0) / (8.0 * df + 3.0);
        Cell { value: size.copysign(t.value), ..t }
    };
    match &observations.sampling {
        Sampling::Estimated(bands) => {
            let usable = |cell: &&Cell| observations.is_informative(cell.noise);
            bands
                .iter()
                .flat_map(|band| band.cells.iter().filter(usable).map(|cell| normal(score(cell), band.df)))
                .collect()
        }
        _ => cells.iter().map(score).collect(),
    }
}

/// On the scale of the cell's value.
pub fn noise_variance(observations: &Observations, cell: &Cell) -> f64 {
    match &observations.sampling {
        Sampling::Counts(counts) => counts.family.link_variance(cell.value, cell.noise),
        _ => cell.noise,
    }
}

/// Exact ties are no core. A bin near `centre` that stands far above the others, by rows with no spread of their own, is cut
/// down to them.
pub fn without_pile(mut scores: Vec<Cell>, centre: f64) -> Vec<Cell> {
    let place =
        |cell: &Cell| nearest_integer((cell.value - centre) * BINS.0).wrapping_add(BINS.1 as i64) as usize;
    let mut bins = [None::<Cell>; 2 * BINS.1 + 1];
    for cell in scores.iter().filter(|cell| place(cell) <= 2 * BINS.1) {
        bins[place(cell)].get_or_insert(Cell { count: 0.0, ..*cell }).absorb(cell);
    }
    let mut bins: Vec<Cell> = bins.into_iter().flatten().collect();
    bins.sort_by(|x, y| y.count.total_cmp(&x.count));
    let next = bins.get(1).map_or(0.0, |bin| bin.count);
    let is_pile = |bin: &&Cell| {
        bin.count > PILE * next && bin.count * (bin.spread - TIE * TIE) < next / (2.0 * BINS.0 * BINS.0)
    };
    if let Some(pile) = bins.first().filter(is_pile) {
        scores
            .iter_mut()
            .filter(|cell| place(cell) == place(pile))
            .for_each(|cell| cell.count *= next / pile.count);
    }
    scores
}
