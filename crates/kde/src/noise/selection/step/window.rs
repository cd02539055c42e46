//! The rows in narrow bins on each side of a cut. Their logarithm is fitted by a parabola, with a step and without, in a
//! Poisson regression.

use super::cumulative::Cumulative;
use crate::numeric::linalg::{Cholesky, Matrix, dot, moved};

const BINS: usize = 10;
/// A cell may lie across the step, so the bins keep away from it by this many noise sds, or by this share of the cut.
const GAP: [f64; 2] = [0.07, 0.035];
/// The bins reach one noise sd each way, or with more rows than this in that span less, so that a parabola still serves.
const ROWS_FOR_WIDEST: f64 = 2000.0;
/// More rows count as this many. They would only show that a smooth density is no exact parabola.
const MOST_ROWS: f64 = 20_000.0;
/// Each bin is given this many more rows, which keeps a step from an empty side finite.
const ADDED_ROWS: f64 = 0.5;
/// A rough height, times the root of the rows just above it, is about twice the evidence. Below this no fit is made.
const PROMISING: f64 = 5.0;
/// The greatest slope of ln of a density that has noise in it, as at the last of 10¹⁰ rows. Piles of equal values fall faster.
const STEEPEST: f64 = 7.0;
/// Where the parabola fits badly, it fakes a step up to this high, so any excess scatter counts against one. Chance must
/// not hide a higher step, so there only scatter past the 95% point of χ² on the 6 degrees of freedom counts.
const HIGHEST_MISFIT: f64 = 1.0;
const CHANCE_DEVIANCE: f64 = 12.6;
const MOST_STEPS: usize = 20;

pub struct Window<'a> {
    pub rows: &'a Cumulative,
    cut: f64,
    gap: f64,
    width: f64,
}

#[derive(Clone, Copy)]
pub struct Step {
    pub cut: f64,
    /// The rise in ln of the density, and its standard error.
    pub height: f64,
    pub error: f64,
    /// The root of the likelihood-ratio statistic over the dispersion, with the sign of the height.
    pub evidence: f64,
    /// How much more the bins scatter than counts do, as rounded values make them.
    pub dispersion: f64,
    /// Where in the gap it must lie to explain the rows there, and the standard error of that.
    pub place: f64,
    pub place_error: f64,
}

impl<'a> Window<'a> {
    pub fn around(rows: &'a Cumulative, cut: f64) -> Self {
        let reach = (ROWS_FOR_WIDEST / rows.between(cut - 1.0, cut)).clamp(0.5, 1.0);
        Self { rows, cut, gap: GAP[0].max(GAP[1] * cut), width: reach / (BINS / 2) as f64 }
    }

    /// By lines through two wide bins on each side, which cost little.
    pub fn is_promising(&self) -> bool {
        let wide = 2.0 * self.width;
        let [far_below, below, above, far_above] = [-1.5, -0.5, 0.5, 1.5]
            .map(|index: f64| self.count(index * wide + self.gap.copysign(index), wide));
        let slope = (below * far_above / (far_below * above)).ln() / (2.0 * wide);
        ((above / below).ln() - slope * (wide + 2.0 * self.gap)) * above.sqrt() > PROMISING
    }

    pub fn step(&self) -> Option<Step> {
        let middles: [f64; BINS] = std::array::from_fn(|bin| {
            let index = bin as f64 - (BINS - 1) as f64 / 2.0;
            index * self.width + self.gap.copysign(index)
        });
        let counts = middles.map(|middle| self.count(middle, self.width));
        let share = (MOST_ROWS / counts.iter().sum::<f64>()).min(1.0);
        let counts = counts.map(|count| count * share);
        let smooth = Regression::of(middles.map(|x| [1.0, x, x * x]), counts)?;
        let stepped = Regression::of(middles.map(|x| [1.0, x, x * x, f64::from(x > 0.0)]), counts)?;
        let [level, slope, bend, height] = stepped.fitted;
        let excused = if height > HIGHEST_MISFIT { CHANCE_DEVIANCE } else { (BINS - 4) as f64 };
        let dispersion = (stepped.deviance / excused).max(1.0);
        let is_gentle = slope.abs() + 2.0 * bend.abs() * middles[BINS - 1] < STEEPEST;
        let gain = if is_gentle { (smooth.deviance - stepped.deviance).max(0.0) } else { 0.0 };

        let density = |x: f64, rise: f64| (level + slope * x + rise).exp() / self.width;
        let in_gap = share * self.rows.between(self.cut - self.gap, self.cut + self.gap);
        let expected = self.gap * (density(-self.gap / 2.0, 0.0) + density(self.gap / 2.0, height));
        let jump = (density(0.0, height) - density(0.0, 0.0)).max(f64::MIN_POSITIVE);
        Some(Step {
            cut: self.cut,
            height,
            error: (dispersion * stepped.information.solve(&[0.0, 0.0, 0.0, 1.0])[3]).sqrt(),
            evidence: (gain / dispersion).sqrt().copysign(height),
            dispersion,
            place: self.cut + ((expected - in_gap) / jump).clamp(-self.gap, self.gap),
            place_error: (dispersion * expected).sqrt() / jump,
        })
    }

    /// The rows in a bin, whose middle is measured from the cut.
    fn count(&self, middle: f64, width: f64) -> f64 {
        self.rows.between(self.cut + middle - width / 2.0, self.cut + middle + width / 2.0) + ADDED_ROWS
    }
}

struct Regression<const N: usize> {
    fitted: [f64; N],
    information: Cholesky,
    deviance: f64,
}

impl<const N: usize> Regression<N> {
    /// By iteratively reweighted least squares.
    fn of(terms: [[f64; N]; BINS], counts: [f64; BINS]) -> Option<Self> {
        let (mut means, mut last_deviance) = (counts, f64::INFINITY);
        for _ in 0..MOST_STEPS {
            let (mut information, mut score) = (Matrix::zeros(N), vec![0.0; N]);
            for ((terms, count), mean) in terms.iter().zip(counts).zip(means) {
                information.add_outer(mean, terms);
                score = moved(&score, mean * mean.ln() + count - mean, terms);
            }
            let information = information.cholesky()?;
            let fitted: [f64; N] = information.solve(&score).try_into().ok()?;
            means = terms.map(|terms| dot(&terms, &fitted).exp());
            let of_bin = |(count, mean): (f64, f64)| 2.0 * (count * (count / mean).ln() - count + mean);
            let deviance: f64 = counts.into_iter().zip(means).map(of_bin).sum();
            if (last_deviance - deviance).abs() < 0.01 {
                return Some(Self { fitted, information, deviance });
            }
            last_deviance = deviance;
        }
        None
    }
}
