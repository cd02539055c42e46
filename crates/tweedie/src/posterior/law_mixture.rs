//! A mixture of continuous laws on the positive axis for each row, such as gamma or beta laws.

use rand::RngExt;
use tweedie_kde::numeric::random::Generator;
use tweedie_kde::numeric::simd::Level;

use crate::posterior::marginal::{Marginal, Place, Statistic, Tail, choose};
use crate::posterior::population::{Population, STEPS};

/// Components lighter than this are dropped; they could move only a tail that is itself as small.
const NEGLIGIBLE: f64 = 1e-30;
/// A quantile is left after a step of Halley's method that is this share of the narrowest component's sd, and changes the
/// tail as little.
const SHORT_ENOUGH: f64 = 1e-3;
/// Enough for the 64 bisections that reach any number, with Newton steps between them.
const MOST_STEPS: usize = 200;
/// Each step of the golden-section search keeps 62% of its interval, so these leave 10⁻¹⁰.
const GOLDEN_STEPS: usize = 48;
/// A piece of a percentile's integral is done when halving it changes it by less than this.
const QUADRATURE_TOLERANCE: f64 = 3e-6;

/// A unimodal law with a density, and no mass at or below 0.
pub trait Law {
    fn mean(&self) -> f64;
    fn variance(&self) -> f64;
    /// P(X ≤ x) and P(X > x), each to full relative accuracy, for x inside the support.
    fn tails(&self, x: f64) -> (f64, f64);
    /// For x inside the support.
    fn ln_density(&self, x: f64) -> f64;
    /// The derivative of that in ln x.
    fn elasticity(&self, x: f64) -> f64;
    /// It is an end of the support if the density is highest, or unbounded, there.
    fn mode(&self) -> f64;
    fn support(&self) -> (f64, f64);
    /// E max(t − X, 0), for t inside the support.
    fn loss(&self, threshold: f64) -> f64;
    fn draw(&self, generator: &mut Generator) -> f64;
}

pub struct LawMixture<L> {
    components: Vec<(f64, L)>,
    /// Where each row's components end.
    ends: Vec<usize>,
}

impl<L> Default for LawMixture<L> {
    fn default() -> Self {
        Self { components: Vec::new(), ends: Vec::new() }
    }
}

impl<L: Law> LawMixture<L> {
    /// The weights sum to 1, and the laws have one support. A row without components gets NaN.
    pub fn push_row(&mut self, components: impl IntoIterator<Item = (f64, L)>) {
        self.components.extend(components.into_iter().filter(|component| component.0 > NEGLIGIBLE));
        self.ends.push(self.components.len());
    }

    fn row(&self, row: usize) -> Row<'_, L> {
        Row(&self.components[row.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[row]])
    }
}

impl<L: Law> Marginal for LawMixture<L> {
    fn rows(&self) -> usize {
        self.ends.len()
    }

    fn evaluate(&self, _: Level, statistic: Statistic<'_>, into: Place<'_>) {
        for index in 0..self.rows() {
            let row = self.row(index);
            let result = match statistic {
                _ if row.0.is_empty() => f64::NAN,
                Statistic::Mean => row.average(L::mean),
                Statistic::Variance => row.variance(),
                Statistic::LowerQuantile(tail) => row.quantile(tail, false),
                Statistic::UpperQuantile(tail) => row.quantile(tail, true),
                Statistic::Mode => row.mode(),
                Statistic::FalseSignRate | Statistic::ChanceOfZero => 0.0,
                Statistic::Exceedance(threshold) => row.tails(threshold).1,
                Statistic::Loss(threshold) => row.loss(threshold),
                Statistic::Percentile(population) => row.percentile(population),
            };
            into.columns.set(into.first_row + index, into.column, result);
        }
    }

    fn draw(&self, row: usize, generator: &mut Generator) -> f64 {
        let components = self.row(row).0;
        let k = choose(components.iter().map(|component| component.0), generator.random());
        components.get(k).map_or(f64::NAN, |(_, law)| law.draw(generator))
    }
}

struct Row<'a, L>(&'a [(f64, L)]);

impl<L: Law> Row<'_, L> {
    fn average(&self, of: impl Fn(&L) -> f64) -> f64 {
        self.0.iter().map(|(weight, law)| weight * of(law)).sum()
    }

    fn support(&self) -> (f64, f64) {
        self.0[0].1.support()
    }

    fn variance(&self) -> f64 {
        let mean = self.average(L::mean);
        self.average(|law| law.variance() + (law.mean() - mean).powi(2))
    }

    fn density(&self, x: f64) -> f64 {
        self.average(|law| law.ln_density(x).exp())
    }

    fn tails(&self, x: f64) -> (f64, f64) {
        let (start, end) = self.support();
        if x <= start || x >= end {
            return (f64::from(x >= end), f64::from(x <= start));
        }
        let (below, above) = self.0.iter().fold((0.0, 0.0), |(below, above), (weight, law)| {
            let tails = law.tails(x);
            (below + weight * tails.0, above + weight * tails.1)
        });
        (f64::min(below, 1.0), f64::min(above, 1.0))
    }

    fn loss(&self, threshold: f64) -> f64 {
        match self.support() {
            (start, _) if threshold <= start => 0.0,
            (_, end) if threshold >= end => threshold - self.average(L::mean),
            _ => self.average(|law| law.loss(threshold).max(0.0)),
        }
    }

    /// Halley's method on ln P against ln x, in which a tail near 0 is a line; kept in a bracket.
    fn quantile(&self, tail: Tail, upper: bool) -> f64 {
        let (mean, sd, (start, end)) = (self.average(L::mean), self.variance().sqrt(), self.support());
        let (sign, (far, near)) = (if upper { -1.0 } else { 1.0 }, tail.bracket());
        let (down, up) = if upper { (near, far) } else { (far, near) };
        let (mut low, mut high) = ((mean - down * sd).max(start), (mean + up * sd).min(end));
        // Wilson and Hilferty's cube, for a gamma law of this mean and sd.
        let third = sd / mean / 3.0;
        let guess = mean * (1.0 - third * (third + sign * tail.sds)).powi(3);
        let sharpest = self.0.iter().map(|(_, law)| law.mean() / law.variance().sqrt()).fold(0.0, f64::max);
        let (mut x, mut last_step) = (if low < guess && guess < high { guess } else { mean }, f64::INFINITY);
        for _ in 0..MOST_STEPS {
            let (below, above) = self.tails(x);
            let probability = if upper { above } else { below };
            if (probability < tail.probability) != upper {
                low = x
            } else {
                high = x
            }
            let excess = (probability / tail.probability).ln();
            let (density, slope) = self.0.iter().fold((0.0, 0.0), |(density, slope), (weight, law)| {
                let own = weight * law.ln_density(x).exp();
                (density + own, slope + own * law.elasticity(x))
            });
            let newton = sign * excess * probability / (x * density);
            let divisor = 1.0 - (newton * (1.0 + slope / density) - excess) / 2.0;
            let step = if (0.25..4.0).contains(&divisor) { newton / divisor } else { newton };
            let next = x * (-step).exp();
            if (low..=high).contains(&next) && step.abs() < last_step {
                (x, last_step) = (next, 0.75 * step.abs());
                if excess.abs().max(step.abs() * sharpest) < SHORT_ENOUGH {
                    break;
                }
            } else {
                // Halfway in the bits is the geometric mean, and is defined at 0 too.
                (x, last_step) = (f64::from_bits(low.to_bits().midpoint(high.to_bits())), f64::INFINITY);
                if x <= low {
                    break;
                }
            }
        }
        x
    }

    /// A golden-section search on each side of the component's mode at which the density is highest.
    fn mode(&self) -> f64 {
        let (start, end) = self.support();
        let mut modes: Vec<f64> = self.0.iter().map(|(_, law)| law.mode()).collect();
        // A density may be unbounded at an end, so an end is the mode only as an atom would be.
        for edge in [start, end] {
            if self.average(|law| f64::from(law.mode() == edge)) >= 0.5 {
                return edge;
            }
        }
        modes.retain(|&mode| start < mode && mode < end);
        modes.sort_by(f64::total_cmp);
        let higher = |x: f64, y: f64| if self.density(x) >= self.density(y) { x } else { y };
        let Some(best) = modes.iter().copied().reduce(higher) else { return self.0[0].1.mode() };
        let before = modes.iter().rev().find(|&&mode| mode < best);
        let after = modes.iter().find(|&&mode| mode > best);
        let peak_towards = |&neighbour: &f64| {
            let (mut near, mut far) = (best, neighbour);
            for _ in 0..GOLDEN_STEPS {
                let inset = 0.381_966_011_250_105 * (far - near);
                if higher(near + inset, far - inset) == near + inset { far -= inset } else { near += inset }
            }
            near
        };
        before.into_iter().chain(after).map(peak_towards).fold(best, higher)
    }

    /// P(X′ < X) = ∫₀¹ P(X > Q(u)) du, where Q is the population's quantile function.
    fn percentile(&self, population: &Population) -> f64 {
        100.0 * self.integral(population.table(), (0, 1.0), (STEPS, 0.0))
    }

    /// Adaptive Simpson's rule, between two steps of the table at which the integrand is known. It falls, so
    /// a piece over which it falls little can hide nothing.
    fn integral(&self, table: &[f64], (from, high): (usize, f64), (to, low): (usize, f64)) -> f64 {
        let width = (to - from) as f64 / STEPS as f64;
        if to - from == 1 || (high - low) * width < QUADRATURE_TOLERANCE {
            return high.midpoint(low) * width;
        }
        let middle = from.midpoint(to);
        let height = self.tails(table[middle]).1;
        let bend = (height - high.midpoint(low)).abs();
        if bend * width < 30.0 * QUADRATURE_TOLERANCE && bend < 0.1 * (high - low) && high - low < 0.25 {
            return (high + 4.0 * height + low) / 6.0 * width;
        }
        self.integral(table, (from, high), (middle, height))
            + self.integral(table, (middle, height), (to, low))
    }
}

#[cfg(test)]
mod tests {
    use statrs::distribution::{Continuous, ContinuousCDF, Gamma};

    use super::*;
    use crate::posterior::marginal::of_first_row;

    impl Law for Gamma {
        fn mean(&self) -> f64 {
            self.shape() / self.rate()
        }

        fn variance(&self) -> f64 {
            self.shape() / self.rate().powi(2)
        }

        fn tails(&self, x: f64) -> (f64, f64) {
            (self.cdf(x), self.sf(x))
        }

        fn ln_density(&self, x: f64) -> f64 {
            self.ln_pdf(x)
        }

        fn elasticity(&self, x: f64) -> f64 {
            self.shape() - 1.0 - self.rate() * x
        }

        fn mode(&self) -> f64 {
            (self.shape() - 1.0).max(0.0) / self.rate()
        }

        fn support(&self) -> (f64, f64) {
            (0.0, f64::INFINITY)
        }

        fn loss(&self, t: f64) -> f64 {
            t * self.cdf(t) - Law::mean(self) * Gamma::new(self.shape() + 1.0, self.rate()).unwrap().cdf(t)
        }

        fn draw(&self, generator: &mut Generator) -> f64 {
            self.inverse_cdf(generator.random())
        }
    }

    fn mixture(components: &[(f64, f64, f64)]) -> LawMixture<Gamma> {
        let mut mixture = LawMixture::default();
        mixture.push_row(
            components.iter().map(|&(weight, shape, rate)| (weight, Gamma::new(shape, rate).unwrap())),
        );
        mixture
    }

    #[test]
    fn quantiles_invert_the_distribution_function() {
        for components in [[(0.7, 0.3, 2.0), (0.3, 50.0, 1.0)], [(0.5, 400.0, 9.0), (0.5, 2.0, 1e-3)]] {
            let mixture = mixture(&components);
            for probability in [1e-3, 0.025, 0.4, 0.8, 0.975, 1.0 - 1e-6] {
                let (below, above) =
                    mixture.row(0).tails(of_first_row(&mixture, Statistic::quantile(probability)));
                assert!((below / probability - 1.0).abs() < 1e-8, "{probability}: {below}");
                assert!((above / (1.0 - probability) - 1.0).abs() < 1e-8, "{probability}: {above}");
            }
        }
    }

    #[test]
    fn the_mode_is_the_highest_point_of_a_grid() {
        let mixture = mixture(&[(0.5, 9.0, 2.0), (0.3, 30.0, 5.0), (0.2, 3.0, 0.1)]);
        let by_density = |x: &f64, y: &f64| mixture.row(0).density(*x).total_cmp(&mixture.row(0).density(*y));
        let highest = (1..30_000).map(|step| f64::from(step) * 1e-3).max_by(by_density).unwrap();
        assert!((of_first_row(&mixture, Statistic::Mode) - highest).abs() < 1e-3);
    }

    /// In a standard exponential population, P(X′ < X) = 1 − E exp(−X).
    #[test]
    fn a_percentile_equals_the_laplace_transform() {
        let population = Population::of_quantiles(|probability| -(-probability).ln_1p());
        for (shape, rate) in [(0.2, 1.0), (1.0, 1.0), (3.0, 0.5), (40.0, 30.0), (5e3, 7e3), (9.0, 900.0)] {
            let got = of_first_row(&mixture(&[(1.0, shape, rate)]), Statistic::Percentile(&population));
            let expected = 100.0 * (1.0 - f64::powf(rate / (rate + 1.0), shape));
            assert!((got - expected).abs() < 0.02, "{shape}, {rate}: {got}, {expected}");
        }
    }
}
