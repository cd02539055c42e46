//! A polynomial over a box of one to three axes, by Chebyshev interpolation.

use std::f64::consts::PI;
use std::sync::LazyLock;

use tweedie_kde::numeric::linalg::dot;
use tweedie_kde::numeric::simd::{Lanes, Simd};

/// A place on the three axes of a [`Chart`](super::chart::Chart).
pub type Position = [f64; 3];
/// The least and the greatest coordinate on each axis. They are equal on an axis that is not used.
pub type Region = [[f64; 2]; 3];

/// The nodes on each axis. They include the ends, so a kink that cuts off only a corner is seen.
const NODES: [usize; 3] = [16, 12, 9];
/// The terms that are kept on each axis. The others measure the error.
const TERMS: [usize; 3] = [12, 8, 6];
/// Wherever a kink lies, the error is at most this many times the sum of those others.
const KINK_FACTORS: [f64; 3] = [15.0, 8.5, 8.5];
/// The nodes reach beyond the first axis by this share of it, so that a kink cannot graze the box between two of them.
const MARGIN: f64 = 1.0 / 32.0;

/// For each axis, the matrix that turns the values at its nodes into the coefficients of T₀, T₁, …
static TRANSFORMS: LazyLock<[Vec<f64>; 3]> = LazyLock::new(|| NODES.map(cosine_transform));

/// The Chebyshev points of the second kind in a region, with the first axis running fastest.
pub struct Grid {
    centre: Position,
    radius: Position,
    shape: [usize; 3],
}

pub struct Patch {
    /// A constant, such as a quantile that lies on an atom, is this alone, and stays exact. It may be infinite.
    origin: f64,
    lines: Box<[Line]>,
}

/// The coefficients along the first axis, for one degree on each of the others.
struct Line {
    terms: [f64; TERMS[0]],
    degrees: [u8; 2],
}

/// The Chebyshev polynomials on each axis, at the positions in the lanes. All patches of a region share them.
pub struct Basis<S: Simd> {
    first: [Lanes<S>; TERMS[0]],
    others: [[Lanes<S>; TERMS[1]]; 2],
}

impl Grid {
    pub fn over(region: Region) -> Self {
        let mut radius = region.map(|[low, high]| (high - low) / 2.0);
        radius[0] *= 1.0 + 2.0 * MARGIN;
        let shape = std::array::from_fn(|axis| if radius[axis] > 0.0 { NODES[axis] } else { 1 });
        Self { centre: region.map(|[low, high]| low.midpoint(high)), radius, shape }
    }

    /// A line through its middle along each axis, unless it is a line itself.
    pub fn cross(&self) -> Vec<Self> {
        let line = |along: usize| Self {
            shape: std::array::from_fn(|axis| if axis == along { self.shape[axis] } else { 1 }),
            radius: std::array::from_fn(|axis| if axis == along { self.radius[axis] } else { 0.0 }),
            ..*self
        };
        (0..3).filter(|&axis| (2..self.len()).contains(&self.shape[axis])).map(line).collect()
    }

    pub fn len(&self) -> usize {
        self.shape.iter().product()
    }

    pub fn nodes(&self) -> Vec<Position> {
        let [first, second, third] = [0, 1, 2].map(|axis| {
            let place = |j| self.centre[axis] + self.radius[axis] * cosine(j, NODES[axis]);
            Vec::from_iter((0..self.shape[axis]).map(place))
        });
        let lines = third.iter().flat_map(|&c| second.iter().map(move |&b| [b, c]));
        lines.flat_map(|[b, c]| first.iter().map(move |&a| [a, b, c])).collect()
    }

    /// The polynomial for these values at the nodes, and for each axis a bound on its error.
    /// Terms that together add less than `negligible` are left out too.
    pub fn interpolate(&self, mut values: Vec<f64>, negligible: f64) -> (Patch, [f64; 3]) {
        let origin = values[0];
        values.iter_mut().for_each(|value| *value = if *value == origin { 0.0 } else { *value - origin });
        (0..3).filter(|&axis| self.shape[axis] > 1).for_each(|axis| self.transform(&mut values, axis));
        let (mut errors, mut lines, mut left_out) = ([0.0; 3], Vec::new(), 0.0);
        let size = |terms: &[f64]| terms.iter().map(|term| term.abs()).sum::<f64>();
        for (index, line) in values.chunks(self.shape[0]).enumerate().rev() {
            let degrees = [index % self.shape[1], index / self.shape[1]];
            let (kept, dropped) = line.split_at(TERMS[0].min(line.len()));
            errors[0] += size(dropped);
            match (1..3).find(|&axis| degrees[axis - 1] >= TERMS[axis]) {
                Some(axis) => errors[axis] += size(kept),
                None if left_out + size(kept) <= negligible => left_out += size(kept),
                None => lines.push(Line {
                    terms: std::array::from_fn(|degree| kept.get(degree).copied().unwrap_or_default()),
                    degrees: degrees.map(|degree| degree as u8),
                }),
            }
        }
        (Patch { origin, lines: lines.into() }, [0, 1, 2].map(|axis| KINK_FACTORS[axis] * errors[axis]))
    }

    fn transform(&self, values: &mut [f64], axis: usize) {
        let (nodes, stride) = (NODES[axis], self.shape[..axis].iter().product::<usize>());
        let mut line = vec![0.0; nodes];
        for slab in values.chunks_mut(nodes * stride) {
            for first in 0..stride {
                line.iter_mut().enumerate().for_each(|(node, value)| *value = slab[first + node * stride]);
                for (degree, weights) in TRANSFORMS[axis].chunks(nodes).enumerate() {
                    slab[first + degree * stride] = dot(weights, &line);
                }
            }
        }
    }

    /// For a chart of D axes.
    #[inline(always)]
    pub fn basis<S: Simd, const D: usize>(&self, positions: [Lanes<S>; 3]) -> Basis<S> {
        let ones = [positions[0].constant(1.0); TERMS[1]];
        Basis {
            first: self.polynomials(positions, 0),
            others: [
                if D > 1 { self.polynomials(positions, 1) } else { ones },
                if D > 2 && self.shape[2] > 1 { self.polynomials(positions, 2) } else { ones },
            ],
        }
    }

    /// By Tⱼ₊ₖ = 2·Tⱼ·Tₖ − Tⱼ₋ₖ, whose steps need not wait for one another.
    #[inline(always)]
    fn polynomials<S: Simd, const N: usize>(&self, positions: [Lanes<S>; 3], axis: usize) -> [Lanes<S>; N] {
        let mut all = [positions[axis].constant(1.0); N];
        all[1] = (positions[axis] - self.centre[axis]) * self.radius[axis].recip();
        for degree in 2..N {
            all[degree] = (all[degree / 2] * 2.0).mul_add(all[degree.div_ceil(2)], -all[degree % 2]);
        }
        all
    }
}

fn cosine(j: usize, nodes: usize) -> f64 {
    (PI * j as f64 / (nodes - 1) as f64).cos()
}

fn cosine_transform(n: usize) -> Vec<f64> {
    let weight = |j: usize| if j == 0 || j == n - 1 { 0.5 } else { 1.0 };
    let entry = |k, j| 2.0 / (n - 1) as f64 * weight(k) * weight(j) * cosine(j * k % (2 * n - 2), n);
    (0..n * n).map(|index| entry(index / n, index % n)).collect()
}

impl Patch {
    #[inline(always)]
    pub fn at<S: Simd, const D: usize>(&self, Basis { first, others }: &Basis<S>) -> Lanes<S> {
        let mut sum = first[0].constant(0.0);
        for Line { terms, degrees } in &self.lines {
            let (mut even, mut odd) = (sum.constant(terms[0]), first[1] * terms[1]);
            for degree in (2..TERMS[0]).step_by(2) {
                even = first[degree].mul_add(terms[degree], even);
                odd = first[degree + 1].mul_add(terms[degree + 1], odd);
            }
            let mut line = even + odd;
            for axis in 0..D - 1 {
                line = line * others[axis][usize::from(degrees[axis]) % TERMS[1]];
            }
            sum += line;
        }
        sum + self.origin
    }
}

#[cfg(test)]
mod tests {
    use tweedie_kde::numeric::simd::{Level, Vectorised, WIDEST};

    use super::*;

    struct At<'a>(&'a Grid, &'a Patch, Position);

    impl Vectorised for At<'_> {
        type Output = f64;

        #[inline(always)]
        fn run<S: Simd, const D: usize>(self, simd: S) -> f64 {
            let (Self(grid, patch, [a, b, c]), mut results) = (self, [0.0; WIDEST]);
            let positions = [Lanes::splat(simd, a), Lanes::splat(simd, b), Lanes::splat(simd, c)];
            patch.at::<S, D>(&grid.basis::<S, D>(positions)).store(&mut results);
            results[0]
        }
    }

    #[test]
    fn the_dropped_terms_bound_the_error_wherever_a_kink_lies() {
        let grid = Grid::over([[0.0, 1.0]; 3]);
        for (axis, kink) in (0..3).flat_map(|axis| (0..=200).map(move |step| (axis, f64::from(step) / 200.0)))
        {
            let exact =
                |at: Position| (at[0] + at[1] * at[2] / 99.0).sin() + 1e-3 * (at[axis] - kink).max(0.0);
            let (patch, errors) = grid.interpolate(grid.nodes().into_iter().map(exact).collect(), 0.0);
            for (step, &level) in (0..=200).zip(Level::available().iter().cycle()) {
                let mut position = [0.3; 3];
                position[axis] = f64::from(step) / 200.0;
                let error = (level.run_as::<3, _>(At(&grid, &patch, position)) - exact(position)).abs();
                assert!(error <= errors.iter().sum::<f64>(), "{error} at {kink}: {errors:?}");
            }
            assert!(
                (0..3).all(|other| errors[other] < if other == axis { 1e-3 } else { 1e-7 }),
                "{errors:?}"
            );
        }
    }
}
