//! Gauss quadrature for a discrete law in each lane: N points that have its first 2N moments.
//!
//! Lanczos' recurrence gives the Jacobi matrix. By Golub and Welsch, its eigenvalues are the points, and the first
//! entries of its eigenvectors are the roots of their weights.

use super::{Lanes, Simd};

/// An entry beside the diagonal counts as 0 below this share of the law's sd.
const NEGLIGIBLE: f64 = 1e-12;
/// About two are needed for each eigenvalue.
const MOST_SWEEPS: usize = 30;

/// A point of a law, with room for the recurrence.
#[derive(Clone, Copy)]
pub struct Mass<S: Simd> {
    place: Lanes<S>,
    /// The last two orthogonal polynomials there, times the root of its weight.
    current: Lanes<S>,
    previous: Lanes<S>,
}

impl<S: Simd> Mass<S> {
    #[inline(always)]
    pub fn new(place: Lanes<S>, root_of_weight: Lanes<S>) -> Self {
        Self { place, current: root_of_weight, previous: place.constant(0.0) }
    }
}

/// The points in falling order, each with its weight. The weights of `law` sum to 1, and it is used up.
#[inline(always)]
pub fn gauss_rule<S: Simd, const N: usize>(law: &mut [Mass<S>]) -> [[Lanes<S>; 2]; N] {
    let mut jacobi = Jacobi::<S, N>::of(law);
    jacobi.diagonalise();
    let mut rule = [[jacobi.diagonal[0]; 2]; N];
    for j in 0..N {
        rule[j] = [jacobi.diagonal[j], jacobi.first_entries[j] * jacobi.first_entries[j]];
        for i in (0..j).rev() {
            let (swaps, [high, low]) = (rule[i][0].below(rule[i + 1][0]), [rule[i], rule[i + 1]]);
            for at in 0..2 {
                (rule[i][at], rule[i + 1][at]) =
                    (swaps.select(low[at], high[at]), swaps.select(high[at], low[at]));
            }
        }
    }
    rule
}

struct Jacobi<S: Simd, const N: usize> {
    diagonal: [Lanes<S>; N],
    /// Between each entry of the diagonal and the next.
    between: [Lanes<S>; N],
    first_entries: [Lanes<S>; N],
}

impl<S: Simd, const N: usize> Jacobi<S, N> {
    #[inline(always)]
    fn of(law: &mut [Mass<S>]) -> Self {
        let zero = law[0].place.constant(0.0);
        let [mut diagonal, mut between, mut first_entries] = [[zero; N]; 3];
        let (mut mean, mut scale, mut norm) = (zero, zero + 1.0, zero);
        first_entries[0] = scale;
        for mass in law.iter() {
            mean = (mass.current * mass.current).mul_add(mass.place, mean);
        }
        for j in 0..N - 1 {
            let (mut squares, mut moment) = (zero, zero);
            for Mass { place, current, previous } in law.iter_mut() {
                let normalised = *current * scale;
                (*current, *previous) =
                    (((*place - mean) * normalised).sub_product(norm, *previous), normalised);
                let square = *current * *current;
                (squares, moment) = (squares + square, square.mul_add(*place, moment));
            }
            scale = squares.max(f64::MIN_POSITIVE).recip_sqrt();
            norm = squares * scale;
            (diagonal[j], between[j], mean) = (mean, norm, moment / squares.max(f64::MIN_POSITIVE));
        }
        diagonal[N - 1] = mean;
        Self { diagonal, between, first_entries }
    }

    /// A lane that has converged waits unchanged, so its result owes nothing to the others.
    #[inline(always)]
    fn diagonalise(&mut self) {
        let negligible = self.between[0] * NEGLIGIBLE;
        for first in 0..N - 1 {
            for _ in 0..MOST_SWEEPS {
                let is_open = self.between[first].abs().above(negligible);
                if !is_open.any() {
                    break;
                }
                let mut swept = Self { ..*self };
                swept.sweep(first);
                for j in first..N {
                    self.diagonal[j] = is_open.select(swept.diagonal[j], self.diagonal[j]);
                    self.between[j] = is_open.select(swept.between[j], self.between[j]);
                    self.first_entries[j] = is_open.select(swept.first_entries[j], self.first_entries[j]);
                }
            }
        }
    }

    /// One QL step with Wilkinson's shift. The shift is explicit, so the matrix need not be split at its small entries.
    #[inline(always)]
    fn sweep(&mut self, first: usize) {
        let Self { diagonal, between, first_entries } = self;
        let (half, square) = ((diagonal[first + 1] - diagonal[first]) * 0.5, between[first] * between[first]);
        let root = half.mul_add(half, square).sqrt();
        let shift = diagonal[first] - square / half.below(0.0).select(half - root, half + root);
        let (mut pivot, mut cosine, mut sine) =
            (diagonal[N - 1] - shift, half.constant(1.0), half.constant(0.0));
        for k in (first..N - 1).rev() {
            let (beside, above) = (between[k], diagonal[k] - shift);
            let (turned, kept) = (cosine * beside, cosine * pivot);
            let square = pivot.mul_add(pivot, beside * beside).max(f64::MIN_POSITIVE);
            let inverse = square.recip_sqrt();
            between[k + 1] = sine * square * inverse;
            (cosine, sine) = (pivot * inverse, beside * inverse);
            pivot = (pivot * above).sub_product(beside, turned) * inverse;
            diagonal[k + 1] = sine.mul_add(cosine.mul_add(turned, sine * above), kept + shift);
            let [upper, lower] = [first_entries[k], first_entries[k + 1]];
            first_entries[k] = (cosine * upper).sub_product(sine, lower);
            first_entries[k + 1] = sine.mul_add(upper, cosine * lower);
        }
        (diagonal[first], between[first]) = (cosine.mul_add(pivot, shift), sine * pivot);
    }
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;
    use crate::numeric::random;
    use crate::numeric::simd::{Level, Vectorised, WIDEST};

    const POINTS: usize = 6;

    /// The first lane has the law, and the others have it in reverse.
    struct Condensing<'a>(&'a [[f64; 2]]);

    impl Vectorised for Condensing<'_> {
        type Output = [[f64; 2]; POINTS];

        #[inline(always)]
        fn run<S: Simd, const D: usize>(self, simd: S) -> Self::Output {
            let mut law = Vec::new();
            for (&[place, weight], other) in self.0.iter().zip(self.0.iter().rev()) {
                let mut places = [other[0]; WIDEST];
                places[0] = place;
                law.push(Mass::new(Lanes::load(simd, &places), Lanes::splat(simd, weight.sqrt())));
            }
            gauss_rule::<S, POINTS>(&mut law).map(|point| {
                point.map(|lanes| {
                    let mut numbers = [0.0; WIDEST];
                    lanes.store(&mut numbers);
                    numbers[0]
                })
            })
        }
    }

    #[test]
    fn the_rule_has_the_moments_of_its_law() {
        let mut rng = random::stream(1, 0);
        for (round, &level) in (0..600).zip(Level::available().iter().cycle()) {
            // Up to three clusters, which may be very narrow or very light.
            let mut law = Vec::new();
            for _ in 0..=round % 3 {
                let [centre, width, weight] =
                    [1.0, 12.0, 40.0].map(|range| (-range * rng.random::<f64>()).exp());
                law.extend(
                    (0..POINTS).map(|_| [centre + width * rng.random::<f64>(), weight * rng.random::<f64>()]),
                );
            }
            let total: f64 = law.iter().map(|mass| mass[1]).sum();
            law.iter_mut().for_each(|mass| mass[1] /= total);
            let rule = level.run_as::<1, _>(Condensing(&law));
            assert!(rule.is_sorted_by(|x, y| x[0] >= y[0]), "{rule:?}");
            for power in 0..2 * POINTS as i32 {
                let moment =
                    |law: &[[f64; 2]]| law.iter().map(|[x, weight]| weight * x.powi(power)).sum::<f64>();
                assert!((moment(&rule) / moment(&law) - 1.0).abs() < 1e-9, "{power}: {law:?}");
            }
        }
    }
}
