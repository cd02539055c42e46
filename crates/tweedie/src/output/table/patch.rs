//! A polynomial over a box of one to three axes, by Chebyshev interpolation.

use std::f64::consts::PI;

use tweedie_kde::numeric::simd::{Lanes, Simd};

/// A place on the three axes of a [`Chart`](super::chart::Chart).
pub type Position = [f64; 3];
/// The least and the greatest coordinate on each axis. They are equal on an axis that is not used.
pub type Region = [[f64; 2]; 3];

/// The nodes on each axis. They include the ends, so a kink that cuts off only a corner is seen.
const NODES: [usize; 3] = [12, 12, 9];
/// The terms that are kept on each axis. The others measure the error, which beside a kink is at most 8 times their sum.
const TERMS: [usize; 3] = [8, 8, 6];
/// The nodes reach beyond the first axis by this share of it, so that a kink cannot graze the box between two of them.
const MARGIN: f64 = 1.0 / 32.0;

/// The Chebyshev points of the second kind in a region, with the first axis running fastest.
pub struct Grid {
    centre: Position,
    radius: Position,
    shape: [usize; 3],
}

pub struct Patch {
    centre: Position,
    inverse_radius: Position,
    /// The coefficients of the powers of the first coordinate, for each power of the second and then of the third.
    terms: Box<[[f64; TERMS[0]]]>,
}

impl Grid {
    pub fn over(region: Region) -> Self {
        let mut radius = region.map(|[low, high]| (high - low) / 2.0);
        radius[0] *= 1.0 + 2.0 * MARGIN;
        let shape = std::array::from_fn(|axis| if radius[axis] > 0.0 { NODES[axis] } else { 1 });
        Self { centre: region.map(|[low, high]| low.midpoint(high)), radius, shape }
    }

    pub fn len(&self) -> usize {
        self.shape.iter().product()
    }

    fn indices(&self, node: usize) -> [usize; 3] {
        let [first, second, _] = self.shape;
        [node % first, node / first % second, node / (first * second)]
    }

    pub fn nodes(&self) -> impl Iterator<Item = Position> {
        let places = [0, 1, 2].map(|axis| {
            let place = |j| self.centre[axis] + self.radius[axis] * cosine(j, NODES[axis]);
            Vec::from_iter((0..self.shape[axis]).map(place))
        });
        (0..self.len()).map(move |node| [0, 1, 2].map(|axis| places[axis][self.indices(node)[axis]]))
    }

    /// The polynomial for these values at the nodes, and for each axis the most that its dropped terms could add.
    pub fn interpolate(&self, mut values: Vec<f64>) -> (Patch, [f64; 3]) {
        // A constant, such as a quantile that lies on an atom, then stays exact. It may be infinite.
        let origin = values[0];
        values.iter_mut().for_each(|value| *value = if *value == origin { 0.0 } else { *value - origin });
        self.along_each_axis(&mut values, chebyshev_transform);
        let mut errors = [0.0; 3];
        for (node, coefficient) in values.iter_mut().enumerate() {
            let degrees = self.indices(node);
            for axis in (0..3).filter(|&axis| degrees[axis] >= TERMS[axis]) {
                errors[axis] += std::mem::take(coefficient).abs();
            }
        }
        self.along_each_axis(&mut values, chebyshev_powers);
        values[0] += origin;
        let is_kept = |line: &usize| (1..3).all(|axis| self.indices(line * NODES[0])[axis] < TERMS[axis]);
        let lines = (0..self.len() / NODES[0]).filter(is_kept);
        let terms = lines.map(|line| std::array::from_fn(|power| values[line * NODES[0] + power])).collect();
        let inverse_radius = self.radius.map(|radius| if radius > 0.0 { radius.recip() } else { 0.0 });
        (Patch { centre: self.centre, inverse_radius, terms }, errors)
    }

    /// Multiplies every line of the grid by the matrix of its length.
    fn along_each_axis(&self, values: &mut Vec<f64>, matrix: fn(usize) -> Vec<Vec<f64>>) {
        let mut stride = 1;
        for n in self.shape.into_iter().filter(|&n| n > 1) {
            let matrix = matrix(n);
            let product = |node: usize| {
                let (k, line) = (node / stride % n, &values[node - node / stride % n * stride..]);
                matrix[k].iter().zip(line.iter().step_by(stride)).map(|(entry, value)| entry * value).sum()
            };
            *values = (0..self.len()).map(product).collect();
            stride *= n;
        }
    }
}

fn cosine(j: usize, nodes: usize) -> f64 {
    (PI * j as f64 / (nodes - 1) as f64).cos()
}

/// From the values at n nodes to the coefficients of T₀, T₁, …: a discrete cosine transform.
fn chebyshev_transform(n: usize) -> Vec<Vec<f64>> {
    let cosines = Vec::from_iter((0..2 * (n - 1)).map(|j| cosine(j, n)));
    let weight = |j: usize| if j == 0 || j == n - 1 { 0.5 } else { 1.0 };
    let entry = |k, j| 2.0 / (n - 1) as f64 * weight(k) * weight(j) * cosines[j * k % cosines.len()];
    (0..n).map(|k| (0..n).map(|j| entry(k, j)).collect()).collect()
}

/// From those to the coefficients of 1, t, t², …, by Tₖ = 2t·Tₖ₋₁ − Tₖ₋₂.
fn chebyshev_powers(n: usize) -> Vec<Vec<f64>> {
    let mut matrix = vec![vec![0.0; n]; n];
    (matrix[0][0], matrix[1][1]) = (1.0, 1.0);
    for (k, power) in (2..n).flat_map(|k| (0..n).map(move |power| (k, power))) {
        let raised = power.checked_sub(1).map_or(0.0, |lower| matrix[lower][k - 1]);
        matrix[power][k] = 2.0 * raised - matrix[power][k - 2];
    }
    matrix
}

impl Patch {
    /// For a chart of D axes.
    #[inline(always)]
    pub fn at<S: Simd, const D: usize>(&self, simd: S, position: Position) -> f64 {
        let (t, mut line) = (self.local(position, 0), self.terms[0]);
        if D > 1 {
            let (planes, _) = self.terms.as_chunks::<{ TERMS[1] }>();
            for first in (0..TERMS[0]).step_by(Lanes::<S>::COUNT) {
                let mut sum = self.along_second_axis(simd, &planes[planes.len() - 1], first, position);
                for plane in planes.iter().rev().skip(1).take(if D > 2 { TERMS[2] } else { 0 }) {
                    sum = sum.mul_add(
                        self.local(position, 2),
                        self.along_second_axis(simd, plane, first, position),
                    );
                }
                sum.store(&mut line[first..]);
            }
        }
        estrin::<S>(&line, t)
    }

    /// The same for a chart of one axis, at this distance from the middle of its region.
    #[inline(always)]
    pub fn beside_middle<S: Simd>(&self, offset: f64) -> f64 {
        estrin::<S>(&self.terms[0], offset * self.inverse_radius[0])
    }

    /// Horner's rule, for a vector of the first axis's powers from `first` on.
    #[inline(always)]
    fn along_second_axis<S: Simd>(
        &self,
        simd: S,
        plane: &[[f64; TERMS[0]]; TERMS[1]],
        first: usize,
        position: Position,
    ) -> Lanes<S> {
        let mut sum = Lanes::load(simd, &plane[TERMS[1] - 1][first..]);
        for k in (0..TERMS[1] - 1).rev() {
            sum = sum.mul_add(self.local(position, 1), Lanes::load(simd, &plane[k][first..]));
        }
        sum
    }

    #[inline(always)]
    fn local(&self, position: Position, axis: usize) -> f64 {
        (position[axis] - self.centre[axis]) * self.inverse_radius[axis]
    }
}

/// Σₖ tᵏ·termsₖ by Estrin's scheme, whose parts do not wait for one another.
#[inline(always)]
fn estrin<S: Simd>(terms: &[f64; TERMS[0]], t: f64) -> f64 {
    let (square, [a, b, c, d, e, f, g, h]) = (t * t, *terms);
    let low = mul_add::<S>(mul_add::<S>(d, t, c), square, mul_add::<S>(b, t, a));
    let high = mul_add::<S>(mul_add::<S>(h, t, g), square, mul_add::<S>(f, t, e));
    mul_add::<S>(high, square * square, low)
}

/// Every instruction set with vectors does this in one step; without one, it would be a slow call.
#[inline(always)]
fn mul_add<S: Simd>(x: f64, factor: f64, term: f64) -> f64 {
    if S::F64_LANES > 1 { x.mul_add(factor, term) } else { x * factor + term }
}

#[cfg(test)]
mod tests {
    use tweedie_kde::numeric::simd::{Level, Vectorised};

    use super::*;

    struct At<'a>(&'a Patch, Position);

    impl Vectorised for At<'_> {
        type Output = f64;

        #[inline(always)]
        fn run<S: Simd, const D: usize>(self, simd: S) -> f64 {
            self.0.at::<S, D>(simd, self.1)
        }
    }

    #[test]
    fn the_dropped_terms_bound_the_error_wherever_a_kink_lies() {
        let grid = Grid::over([[0.0, 1.0]; 3]);
        for (axis, kink) in (0..3).flat_map(|axis| (0..=200).map(move |step| (axis, f64::from(step) / 200.0)))
        {
            let exact =
                |at: Position| (at[0] + at[1] * at[2] / 99.0).sin() + 1e-3 * (at[axis] - kink).max(0.0);
            let (patch, errors) = grid.interpolate(grid.nodes().map(exact).collect());
            for (step, &level) in (0..=200).zip(Level::available().iter().cycle()) {
                let mut position = [0.3; 3];
                position[axis] = f64::from(step) / 200.0;
                let error = (level.run_as::<3, _>(At(&patch, position)) - exact(position)).abs();
                assert!(error <= 10.0 * errors.iter().sum::<f64>(), "{error} at {kink}: {errors:?}");
            }
            assert!(
                (0..3).all(|other| errors[other] < if other == axis { 1e-4 } else { 1e-8 }),
                "{errors:?}"
            );
        }
    }
}
