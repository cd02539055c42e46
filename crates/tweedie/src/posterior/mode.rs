//! The mode of a mixture of normal laws and atoms, by the fixed-point (mean-shift) iteration.

use tweedie_kde::numeric::columns::Columns;
use tweedie_kde::numeric::simd::triangle::{self, at, size};
use tweedie_kde::numeric::simd::{Lanes, Level, Mask, Simd, Vectorised};

use crate::posterior::marginal::Place;
use crate::posterior::normal_mixture::Strided;

/// The mass that atoms usually need, for the heaviest to be the mode. A fitted prior nearly always has an
/// atom at 0, which would otherwise be the mode of every row.
pub const MAJORITY: f64 = 0.5;
/// The ascent starts from this many of the components' means: those where the density is highest.
const STARTS: usize = 3;
const MOST_STEPS: usize = 500;
/// It stops at a step this short, in the sds of the components that it is on.
const SHORTEST_STEP: f64 = 1e-9;
/// A singular component is given this share of the whole law's variance, so that it has a density.
const RIDGE: f64 = 1e-12;
/// The logarithm of a density that no component has.
const LN_ZERO: f64 = -1e300;

/// For each component in turn, `means` has d columns and `covariances` a lower triangle.
pub struct Components<'a> {
    pub dimensions: usize,
    pub weights: &'a Columns,
    pub means: Strided<'a>,
    pub covariances: Strided<'a>,
}

/// Writes d columns. The mode is the heaviest atom where atoms hold more than `atom_mass`.
pub fn find(level: Level, components: Components<'_>, atom_mass: f64, into: Place<'_>) {
    level.run_as::<0, _>(Finding { components, atom_mass, into });
}

struct Finding<'a> {
    components: Components<'a>,
    atom_mass: f64,
    into: Place<'a>,
}

impl Vectorised for Finding<'_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd, const D: usize>(self, simd: S) {
        let Self { components, atom_mass, into } = self;
        let mut search = Ascent::new(simd, components.dimensions, components.weights.width());
        for row in (0..components.weights.rows()).step_by(Lanes::<S>::COUNT) {
            let tables = [Strided::whole(components.weights), components.means, components.covariances];
            let copies = [&mut search.weights, &mut search.means, &mut search.matrices];
            for (table, copy) in tables.into_iter().zip(copies) {
                for (index, entry) in copy.iter_mut().enumerate() {
                    *entry = table.load(simd, row, index);
                }
            }
            search.find(atom_mass);
            for (a, &coordinate) in search.mode.iter().enumerate() {
                into.columns.store(into.first_row + row, into.column + a, coordinate);
            }
        }
    }
}

struct Ascent<S: Simd> {
    d: usize,
    mode: Vec<Lanes<S>>,
    weights: Vec<Lanes<S>>,
    means: Vec<Lanes<S>>,
    /// The triangle of each component's covariance, and after `prepare` of its precision.
    matrices: Vec<Lanes<S>>,
    /// ln of each component's weighted density at its mean.
    peaks: Vec<Lanes<S>>,
    /// For each component, at `x`: its gradient of ln density, and its responsibility up to a factor.
    gradients: Vec<Lanes<S>>,
    responsibilities: Vec<Lanes<S>>,
    /// ln of the density at each mean that has not yet been a start.
    at_means: Vec<Lanes<S>>,
    x: Vec<Lanes<S>>,
    step: Vec<Lanes<S>>,
    curvature: Vec<Lanes<S>>,
}

impl<S: Simd> Ascent<S> {
    #[inline(always)]
    fn new(simd: S, d: usize, count: usize) -> Self {
        Self {
            d,
            mode: Lanes::zeros(simd, d),
            weights: Lanes::zeros(simd, count),
            means: Lanes::zeros(simd, count * d),
            matrices: Lanes::zeros(simd, count * size(d)),
            peaks: Lanes::zeros(simd, count),
            gradients: Lanes::zeros(simd, count * d),
            responsibilities: Lanes::zeros(simd, count),
            at_means: Lanes::zeros(simd, count),
            x: Lanes::zeros(simd, d),
            step: Lanes::zeros(simd, d),
            curvature: Lanes::zeros(simd, size(d)),
        }
    }

    #[inline(always)]
    fn find(&mut self, atom_mass: f64) {
        let (d, settled) = (self.d, self.heaviest_atom().above(atom_mass));
        if !(!settled).any() {
            return;
        }
        self.prepare();
        for k in 0..self.weights.len() {
            self.x.copy_from_slice(&self.means[k * d..][..d]);
            self.at_means[k] = self.log_density();
        }
        let mut best = self.x[0].constant(f64::NEG_INFINITY);
        for _ in 0..STARTS.min(self.weights.len()) {
            self.next_start();
            let height = self.ascend();
            for a in 0..d {
                self.mode[a] = (height.above(best) & !settled).select(self.x[a], self.mode[a]);
            }
            best = best.max(height);
        }
    }

    #[inline(always)]
    fn is_atom(&self, k: usize) -> Mask<S> {
        let matrix = &self.matrices[k * size(self.d)..];
        let mut continuous = matrix[0].above(0.0);
        for a in 1..self.d {
            continuous = continuous | matrix[at(a, a)].above(0.0);
        }
        !continuous
    }

    /// Puts it in `mode`, and returns the mass of all the atoms.
    #[inline(always)]
    fn heaviest_atom(&mut self) -> Lanes<S> {
        let (d, zero) = (self.d, self.x[0].constant(0.0));
        let (mut heaviest, mut mass) = (zero, zero);
        for k in 0..self.weights.len() {
            let weight = self.is_atom(k).select(self.weights[k], 0.0);
            for a in 0..d {
                self.mode[a] = weight.above(heaviest).select(self.means[k * d + a], self.mode[a]);
            }
            (heaviest, mass) = (heaviest.max(weight), mass + weight);
        }
        mass
    }

    /// Leaves the whole law's variances in `step`.
    #[inline(always)]
    fn variances(&mut self) {
        let (d, zero) = (self.d, self.x[0].constant(0.0));
        for a in 0..d {
            let (mut shift, mut variance) = (zero, zero);
            for (k, &weight) in self.weights.iter().enumerate() {
                shift = weight.mul_add(self.means[k * d + a] - self.means[a], shift);
            }
            for (k, &weight) in self.weights.iter().enumerate() {
                let offset = self.means[k * d + a] - self.means[a] - shift;
                let own = self.matrices[k * size(d) + at(a, a)];
                variance = weight.mul_add(offset.mul_add(offset, own), variance);
            }
            self.step[a] = variance;
        }
    }

    #[inline(always)]
    fn prepare(&mut self) {
        self.variances();
        for k in 0..self.weights.len() {
            let (d, counts) = (self.d, self.weights[k].above(0.0) & !self.is_atom(k));
            let matrix = &mut self.matrices[k * size(d)..][..size(d)];
            for a in 0..d {
                let (whole, own) = (self.step[a], matrix[at(a, a)]);
                let floor = whole.above(1e-140).select(whole * RIDGE, 1e-152);
                matrix[at(a, a)] = own.above(1e-152).select(own * (1.0 + RIDGE), floor);
            }
            triangle::factorise(d, matrix);
            let (mantissa, exponent) = triangle::peak_height(d, matrix);
            self.peaks[k] = counts.select((self.weights[k] * mantissa).ln() + exponent, LN_ZERO);
            triangle::invert(d, matrix);
        }
    }

    /// At `x`, up to a constant.
    #[inline(always)]
    fn log_density(&mut self) -> Lanes<S> {
        let (d, mut highest) = (self.d, self.x[0].constant(LN_ZERO));
        for k in 0..self.peaks.len() {
            let gradient = &mut self.gradients[k * d..][..d];
            for a in 0..d {
                self.step[a] = self.means[k * d + a] - self.x[a];
            }
            for a in 0..d {
                gradient[a] = triangle::row_times(d, &self.matrices[k * size(d)..], a, &self.step);
            }
            let own = triangle::dot(d, gradient, &self.step).max(0.0).mul_add(-0.5, self.peaks[k]);
            (self.responsibilities[k], highest) = (own, highest.max(own));
        }
        let mut sum = highest.constant(0.0);
        for responsibility in &mut self.responsibilities {
            *responsibility = (*responsibility - highest).exp();
            sum += *responsibility;
        }
        highest + sum.ln()
    }

    /// Moves `x` to the highest mean that has not been tried.
    #[inline(always)]
    fn next_start(&mut self) {
        let mut best = self.x[0].constant(f64::NEG_INFINITY);
        for (&height, mean) in self.at_means.iter().zip(self.means.chunks_exact(self.d)) {
            for a in 0..self.d {
                self.x[a] = height.above(best).select(mean[a], self.x[a]);
            }
            best = best.max(height);
        }
        for height in &mut self.at_means {
            *height = height.equals(best).select(f64::NEG_INFINITY, *height);
        }
    }

    /// Each step goes to the precision-weighted mean of the components, which never descends.
    #[inline(always)]
    fn ascend(&mut self) -> Lanes<S> {
        let (d, zero) = (self.d, self.x[0].constant(0.0));
        let (mut height, mut ascending) = (zero, zero.equals(0.0));
        for _ in 0..MOST_STEPS {
            height = self.log_density();
            self.step.fill(zero);
            self.curvature.fill(zero);
            for (k, &weight) in self.responsibilities.iter().enumerate() {
                triangle::add_scaled(weight, &self.gradients[k * d..][..d], &mut self.step);
                triangle::add_scaled(weight, &self.matrices[k * size(d)..][..size(d)], &mut self.curvature);
            }
            triangle::factorise(d, &mut self.curvature);
            triangle::solve_lower(d, &self.curvature, &mut self.step);
            let moves = triangle::dot(d, &self.step, &self.step).above(SHORTEST_STEP * SHORTEST_STEP);
            ascending = ascending & moves & height.above(LN_ZERO);
            if !ascending.any() {
                break;
            }
            triangle::solve_upper(d, &self.curvature, &mut self.step);
            for a in 0..d {
                self.x[a] = ascending.select(self.x[a] + self.step[a], self.x[a]);
            }
        }
        height
    }
}
