//! The noise levels and kernels whose weights are fitted, and what each pair of them says of a listed row.

use std::f64::consts::SQRT_2;

use statrs::function::erf::erfc;

use super::Point;
use crate::data::points::weighted_quantile;
use crate::estimators::tuning::estimated_errors::listed::{MOST_LEVELS, MOST_SIZES};
use crate::listing::{Listing, Side};

/// The nodes of the rule over ln s² that gives the chance of being listed.
const NODES: u32 = 96;
/// Floors that keep the ratios finite. A kernel that reaches the first explains no row by the second.
const LEAST_CHANCE: f64 = 1e-60;
const LEAST_LIKELIHOOD: f64 = 1e-150;

/// The true value is N(centre, variance + noise_share·σ²).
#[derive(Default)]
pub struct RoughKernel {
    centre: f64,
    variance: f64,
    noise_share: f64,
}

impl RoughKernel {
    /// The sd of an observed value.
    fn sd(&self, noise: f64) -> f64 {
        (self.variance + (1.0 + self.noise_share) * noise).sqrt()
    }
}

pub struct Grid {
    /// The values of σ²/f(ν), and the step between their logarithms.
    pub levels: Vec<f64>,
    pub step: f64,
    /// The first is the atom at 0.
    pub kernels: Vec<RoughKernel>,
}

impl Grid {
    pub fn of(points: &[Point], df: f64, cut: f64) -> Self {
        let quantile = |share, key: &dyn Fn(&Point) -> f64| {
            weighted_quantile(
                &mut Vec::from_iter(points.iter().map(|point| (key(point), point.cell.count))),
                share,
            )
        };
        let log_noise = |point: &Point| (point.cell.noise / point.factor).ln();
        // The variance of a listed zero is too small by the factor 1 + t²/ν.
        let (low, high) =
            (quantile(0.02, &log_noise), quantile(0.998, &log_noise) + (cut * cut / df).ln_1p());
        let step = (1.2 * (2.0 / df).sqrt()).clamp(0.1, 0.4).max((high - low) / MOST_LEVELS);
        let levels = (0..=((high - low) / step) as u32 + 1).map(|j| (low + f64::from(j) * step).exp());

        let (se, size) =
            (quantile(0.5, &|point| point.cell.noise.sqrt()), |point: &Point| point.cell.value.abs());
        let octaves = (quantile(0.998, &size) / se).log2().max(1.0);
        let sizes = |first: f64, step: f64| {
            let step = step.max(octaves / MOST_SIZES);
            (0..=((octaves - first) / step + 0.5) as u32)
                .map(move |i| se * (first + f64::from(i) * step).exp2())
        };
        let centred = |sd: f64| RoughKernel { variance: sd * sd, ..RoughKernel::default() };
        let mut kernels = vec![RoughKernel::default(), centred(quantile(1.0, &size).max(se))];
        kernels.extend(sizes(0.0, 1.0).map(centred));
        kernels.extend(
            sizes(1.0, 0.5)
                .flat_map(|size| [size, -size])
                .map(|centre| RoughKernel { centre, ..centred(centre / 4.0) }),
        );
        kernels.extend(
            [1.0, 4.0, 16.0, 64.0].map(|noise_share| RoughKernel { noise_share, ..RoughKernel::default() }),
        );
        Self { levels: levels.collect(), step, kernels }
    }

    /// A number for each level and kernel, level by level, from the noise variance of a point.
    fn table(&self, point: &Point, entry: impl Fn(f64, &RoughKernel) -> f64) -> Vec<f64> {
        let (factor, entry) = (point.factor, &entry);
        let of_level = |&level: &f64| self.kernels.iter().map(move |kernel| entry(level * factor, kernel));
        self.levels.iter().flat_map(of_level).collect()
    }

    /// p(y, s | σⱼ, k), over its greatest.
    pub fn likelihoods(&self, point: &Point) -> Vec<f64> {
        let logs = self.table(point, |noise, kernel| {
            let sd = kernel.sd(noise);
            let of_se = -point.df / 2.0 * (noise.ln() + point.cell.noise / noise);
            of_se - sd.ln() - ((point.cell.value - kernel.centre) / sd).powi(2) / 2.0
        });
        let greatest = logs.iter().copied().fold(f64::MIN, f64::max);
        logs.into_iter().map(|log| (log - greatest).exp().max(LEAST_LIKELIHOOD)).collect()
    }

    /// P(listed | σⱼ, k), for rows with the degrees of freedom of this point.
    pub fn chances(&self, point: &Point, listing: &Listing) -> Vec<f64> {
        let listing = listing.for_df(point.df);
        let nodes = variance_ratios(point.df, listing.z.unwrap_or(0.0));
        self.table(point, |noise, kernel| {
            let beyond = |cut: f64, centre: f64| erfc((cut - centre) / (SQRT_2 * kernel.sd(noise))) / 2.0;
            let passes = |cut: f64| match listing.side {
                Side::Both => beyond(cut, kernel.centre) + beyond(cut, -kernel.centre),
                side => beyond(cut, side.oriented(kernel.centre)),
            };
            let chance: f64 = nodes
                .iter()
                .map(|[ratio, weight]| weight * passes(listing.cut((ratio * noise).sqrt())))
                .sum();
            (listing.others + (1.0 - listing.others) * chance).max(LEAST_CHANCE)
        })
    }
}

/// The nodes and weights of a trapezoid rule for s²/σ², which is χ²_ν/ν. It reaches the small ratios of listed zeros.
fn variance_ratios(df: f64, cut: f64) -> Vec<[f64; 2]> {
    let reach = 5.0 * (2.0 / df).sqrt();
    let (low, high) = (-(cut * cut / df).ln_1p() - reach - 16.0 / df, (reach + 20.0 / df).ln_1p());
    let node = |i: u32| {
        let log = low + (high - low) * f64::from(i) / f64::from(NODES - 1);
        [log.exp(), (df / 2.0 * (log - log.exp_m1())).exp()]
    };
    let total: f64 = (0..NODES).map(|i| node(i)[1]).sum();
    (0..NODES).map(node).map(|[ratio, weight]| [ratio, weight / total]).collect()
}

#[cfg(test)]
mod tests {
    use statrs::distribution::{ContinuousCDF, StudentsT};

    use super::*;
    use crate::data::cells::Cell;

    /// Under a centred kernel, the ratio of a value to its standard error is a multiple of Student's t.
    #[test]
    fn the_chance_of_being_listed_is_a_tail_of_t() {
        let kernels = [0.0, 12.0].map(|variance| RoughKernel { variance, ..RoughKernel::default() });
        let grid = Grid { levels: vec![2.0], step: 0.4, kernels: kernels.into() };
        for (df, cut) in [(1.0, 12.7), (4.0, 2.78), (4.0, 30.0), (30.0, 5.45), (1e4, 8.0)] {
            let point =
                Point { cell: Cell { count: 1.0, value: 0.0, spread: 0.0, noise: 1.0 }, df, factor: 2.0 };
            for (side, z, tails) in [(Side::Both, cut, 2.0), (Side::Below, -cut, 1.0)] {
                let chances =
                    grid.chances(&point, &Listing { side, z: Some(z), value: None, df: None, others: 0.0 });
                for (chance, multiple) in chances.into_iter().zip([1.0, 2.0]) {
                    let exact = tails * StudentsT::new(0.0, multiple, df).unwrap().sf(cut);
                    assert!((chance / exact - 1.0).abs() < 1e-3, "{chance} for {exact}: {df}, {cut}");
                }
            }
        }
    }
}
