//! A prior for rates or probabilities: a weighted sum of gamma or beta kernels.

pub mod likelihood;
mod stirling;

use likelihood::{KernelLanes, LogLikelihood, saturated, softmax};

use crate::data::counts::{CountFamily, CountPoints};
use crate::data::points::Points;
use crate::density::merging::ScalarKernel;
use crate::density::trend::Trend;
use crate::error::{Result, require};
use crate::numeric::columns::Columns;
use crate::numeric::simd::{Lanes, Level, Simd, Vectorised};

/// The range of a kernel's variance: from a point, even beside the largest count, to a shape of 1/1000.
pub const VARIANCES: [f64; 2] = [1e-18, 1e3];
/// No kernel's centre is farther from 0, so that the squares of its α and β are still numbers.
pub const FARTHEST_CENTRE: f64 = 300.0;

/// A gamma or a beta law, described on the scale of the link: the logarithm or the logit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CountKernel {
    pub weight: f64,
    /// The link of its mean: ln(α/β).
    pub centre: f64,
    /// Roughly the variance of the link: 1/α for a gamma law, and 1/α + 1/β for a beta law.
    pub variance: f64,
    /// It serves far outliers, and is no part of the prior's bulk.
    pub outlier: bool,
}

impl CountKernel {
    pub fn new(weight: f64, centre: f64, variance: f64) -> Self {
        Self { weight, centre, variance, outlier: false }
    }

    pub fn of_parameters(family: CountFamily, weight: f64, [alpha, beta]: [f64; 2]) -> Self {
        let variance = 1.0 / alpha + if family == CountFamily::Binomial { 1.0 / beta } else { 0.0 };
        Self::new(weight, (alpha / beta).ln(), variance)
    }

    /// α and β: the shape and the rate of a gamma law, or the two shapes of a beta law.
    pub fn parameters(&self, family: CountFamily) -> [f64; 2] {
        let alpha = match family {
            CountFamily::Poisson => 1.0 / self.variance,
            CountFamily::Binomial => (1.0 + self.centre.exp()) / self.variance,
        };
        [alpha, alpha * (-self.centre).exp()]
    }

    pub fn on_link_scale(&self) -> ScalarKernel {
        ScalarKernel { weight: self.weight, mean: self.centre, variance: self.variance }
    }

    pub fn from_link_scale(ScalarKernel { weight, mean, variance }: ScalarKernel) -> Self {
        Self::new(
            weight,
            mean.clamp(-FARTHEST_CENTRE, FARTHEST_CENTRE),
            variance.clamp(VARIANCES[0], VARIANCES[1]),
        )
    }

    /// As a [placement](CountPoints::placements) leaves it. One that serves outliers stays where it is.
    pub fn placed(&self, [shift, factor, added]: [f64; 3]) -> Self {
        let centre = (self.centre + shift).clamp(-FARTHEST_CENTRE, FARTHEST_CENTRE);
        let variance = (self.variance * factor + added).clamp(VARIANCES[0], VARIANCES[1]);
        if self.outlier { *self } else { Self { centre, variance, ..*self } }
    }

    /// α and β after a row, where `fitted` is the part of the kernel's variance that remained of its centre after a fit
    /// with that row. As for [normal kernels](crate::density::trend::placement), it widens the posterior by the square
    /// of the prior's share in it, and moves nothing.
    pub fn posterior(&self, family: CountFamily, fitted: f64, count: f64, size: f64) -> [f64; 2] {
        let noise = (size * family.unit_variance(self.centre)).recip();
        let variance = (self.variance - fitted).max(fitted - noise).max(VARIANCES[0]);
        let [alpha, beta] = Self { variance, ..*self }.parameters(family);
        let (prior_size, others) =
            if family == CountFamily::Poisson { (beta, size) } else { (alpha + beta, size - count) };
        let posterior = [alpha + count, beta + others];
        let added = fitted * (prior_size / (prior_size + size)).powi(2);
        let widening = 1.0 + added / Self::of_parameters(family, 1.0, posterior).variance;
        posterior.map(|parameter| parameter / widening)
    }

    #[inline(always)]
    pub fn law<S: Simd>(&self, simd: S, family: CountFamily) -> CountLaw<S> {
        let [alpha, beta] = self.parameters(family);
        CountLaw {
            kernel: *self,
            unplaced: KernelLanes::new(Lanes::splat(simd, alpha), Lanes::splat(simd, beta)),
        }
    }
}

/// The law of counts under one kernel.
pub struct CountLaw<S: Simd> {
    kernel: CountKernel,
    unplaced: KernelLanes<S>,
}

impl<S: Simd> CountLaw<S> {
    /// Of the points from `row` on, with derivatives in the kernel's own parameters.
    #[inline(always)]
    pub fn log_likelihood(&self, simd: S, points: &CountPoints, row: usize) -> LogLikelihood<S> {
        // `share` is the derivative of the placed kernel's ln variance in the kernel's own.
        let (mut law, mut share) = (self.unplaced, Lanes::splat(simd, 1.0));
        if points.placements.width() > 0 && !self.kernel.outlier {
            let centre = points.placements.load(simd, row, 0) + self.kernel.centre;
            let odds = centre.max(-FARTHEST_CENTRE).min(FARTHEST_CENTRE).exp();
            let own = points.placements.load(simd, row, 1) * self.kernel.variance;
            let precision =
                (own + points.placements.load(simd, row, 2)).max(VARIANCES[0]).min(VARIANCES[1]).recip();
            let alpha = if points.family == CountFamily::Poisson {
                precision
            } else {
                odds.mul_add(precision, precision)
            };
            (law, share) = (KernelLanes::new(alpha, alpha / odds), (own * precision).min(1.0));
        }
        let LogLikelihood { value, gradient: [t, w], hessian: [tt, tw, ww] } = law.log_likelihood(
            points.family,
            points.counts.load(simd, row, 0),
            points.sizes.load(simd, row, 0),
        );
        LogLikelihood {
            value,
            gradient: [t, share * w],
            hessian: [tt, share * tw, share * (w + share * (ww - w))],
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct CountMixture {
    pub family: CountFamily,
    /// Their weights sum to 1.
    pub kernels: Vec<CountKernel>,
    /// Its shift moves the kernels' centres, and its stretch multiplies their sds.
    pub trend: Option<Trend>,
}

/// What a mixture makes of some points.
pub struct CountResponsibilities {
    /// A column for each kernel.
    pub of_kernels: Columns,
    /// ln p, less its saturated value: minus half the deviance.
    pub relative_log_density: Columns,
}

impl CountMixture {
    pub fn normalised(family: CountFamily, mut kernels: Vec<CountKernel>) -> Self {
        let total: f64 = kernels.iter().map(|kernel| kernel.weight).sum();
        kernels.iter_mut().for_each(|kernel| kernel.weight /= total);
        Self { family, kernels, trend: None }
    }

    /// Rows in the form [`NoiseForm::Counts`](crate::data::points::NoiseForm::Counts), as the trend places them.
    pub fn place(&self, points: &Points) -> CountPoints {
        let mut counts = CountPoints::of(self.family, points);
        if let Some(trend) = &self.trend {
            counts.placements = Columns::new(4);
            for placed in (0..points.len()).map(|row| trend.at_row(points, row)) {
                let [shift, factor, added] = placed.on_link_scale();
                counts.placements.push(&[shift, factor, added, placed.fitted_variance]);
            }
        }
        counts
    }

    /// The bulk, averaged over the fitted rows.
    pub fn population(&self) -> Self {
        let kernels = match self.trend.as_ref().filter(|trend| !trend.population.is_empty()) {
            Some(trend) => trend.population.iter().copied().map(CountKernel::from_link_scale).collect(),
            None => self.bulk().copied().collect(),
        };
        Self::normalised(self.family, kernels)
    }

    pub fn bulk(&self) -> impl Iterator<Item = &CountKernel> + Clone {
        self.kernels.iter().filter(|kernel| !kernel.outlier)
    }

    /// The link of the bulk's mean.
    pub fn centre(&self) -> f64 {
        let mean = |sign: f64| -> f64 {
            self.bulk().map(|kernel| kernel.weight * self.family.inverse_link(sign * kernel.centre)).sum()
        };
        match self.family {
            CountFamily::Poisson => (mean(1.0) / self.bulk().map(|kernel| kernel.weight).sum::<f64>()).ln(),
            CountFamily::Binomial => (mean(1.0) / mean(-1.0)).ln(),
        }
    }

    pub fn responsibilities(&self, level: Level, points: &CountPoints) -> CountResponsibilities {
        level.run_as::<1, _>(EStep { kernels: &self.kernels, points })
    }

    /// Checks all that evaluating it relies on.
    pub fn validate(&self) -> Result<()> {
        require(self.bulk().count() > 0, "a prior has no kernels")?;
        for kernel in &self.kernels {
            require(kernel.weight > 0.0, "a weight is not positive")?;
            require(kernel.centre.abs() <= FARTHEST_CENTRE, "a centre is out of range")?;
            require((VARIANCES[0]..=VARIANCES[1]).contains(&kernel.variance), "a variance is out of range")?;
        }
        let total: f64 = self.kernels.iter().map(|kernel| kernel.weight).sum();
        require((total - 1.0).abs() < 1e-9, "the weights do not sum to 1")?;
        let is_kernel =
            |kernel: &ScalarKernel| kernel.mean.abs() <= FARTHEST_CENTRE && kernel.variance >= VARIANCES[0];
        let is_sound = |trend: &Trend| trend.is_sound() && trend.population.iter().all(is_kernel);
        require(self.trend.as_ref().is_none_or(is_sound), "the trend is out of range")
    }
}

struct EStep<'a> {
    kernels: &'a [CountKernel],
    points: &'a CountPoints,
}

impl Vectorised for EStep<'_> {
    type Output = CountResponsibilities;

    #[inline(always)]
    fn run<S: Simd, const D: usize>(self, simd: S) -> CountResponsibilities {
        let Self { kernels, points } = self;
        let mut laws = Vec::with_capacity(kernels.len());
        for kernel in kernels {
            laws.push((kernel.weight.ln(), kernel.law(simd, points.family)));
        }
        let mut of_kernels = Columns::zeros(kernels.len(), points.len());
        let (mut relative_log_density, mut terms) =
            (Columns::zeros(1, points.len()), Lanes::zeros(simd, kernels.len()));
        for row in (0..points.len()).step_by(Lanes::<S>::COUNT) {
            for (term, (log_weight, law)) in terms.iter_mut().zip(&laws) {
                *term = law.log_likelihood(simd, points, row).value + *log_weight;
            }
            relative_log_density.store(row, 0, softmax(&mut terms));
            for (k, &share) in terms.iter().enumerate() {
                of_kernels.store(row, k, share);
            }
        }
        CountResponsibilities { of_kernels, relative_log_density }
    }
}

/// Turns [`CountResponsibilities::relative_log_density`] into ln p.
pub fn add_saturated(level: Level, points: &CountPoints, log_density: &mut Columns) {
    level.run_as::<1, _>(Saturating { points, log_density });
}

struct Saturating<'a> {
    points: &'a CountPoints,
    log_density: &'a mut Columns,
}

impl Vectorised for Saturating<'_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd, const D: usize>(self, simd: S) {
        let Self { points, log_density } = self;
        for row in (0..points.len()).step_by(Lanes::<S>::COUNT) {
            let rest =
                saturated(points.family, points.counts.load(simd, row, 0), points.sizes.load(simd, row, 0));
            log_density.store(row, 0, log_density.load(simd, row, 0) + rest);
        }
    }
}

#[cfg(test)]
mod tests {
    use libm::lgamma;

    use super::*;

    /// The negative binomial and the beta-binomial law, as they are printed.
    fn printed(family: CountFamily, [a, b]: [f64; 2], y: f64, n: f64) -> f64 {
        let rising = |from: f64, steps: f64| lgamma(from + steps) - lgamma(from);
        match family {
            CountFamily::Poisson => {
                rising(a, y) - lgamma(y + 1.0) + a * b.ln() + y * n.ln() - (a + y) * (b + n).ln()
            }
            CountFamily::Binomial => {
                rising(y + 1.0, n - y) - lgamma(n - y + 1.0) + rising(a, y) + rising(b, n - y)
                    - rising(a + b, n)
            }
        }
    }

    fn log_density(level: Level, mixture: &CountMixture, count: f64, size: f64) -> f64 {
        let mut points = CountPoints::new(mixture.family);
        points.push(count, size, 1.0);
        let mut log_density = mixture.responsibilities(level, &points).relative_log_density;
        add_saturated(level, &points, &mut log_density);
        log_density.get(0, 0)
    }

    #[test]
    fn every_level_gives_the_printed_laws() {
        for (level, family) in Level::available()
            .into_iter()
            .flat_map(|level| [CountFamily::Poisson, CountFamily::Binomial].map(|family| (level, family)))
        {
            for (centre, variance) in [(-9.0, 30.0), (-1.0, 1.0), (0.3, 0.15), (2.0, 1e-3)] {
                let kernel = CountKernel::new(1.0, centre, variance);
                for (count, size) in
                    [(0.0, 1.0), (0.4, 3.0), (1.0, 1.0), (6.0, 13.0), (0.0, 900.0), (250.0, 700.0)]
                {
                    let got =
                        log_density(level, &CountMixture::normalised(family, vec![kernel]), count, size);
                    let expected = printed(family, kernel.parameters(family), count, size);
                    assert!(
                        (got - expected).abs() < 1e-9,
                        "{family:?} {kernel:?}, {count} of {size}: {got}, {expected}"
                    );
                }
            }
        }
    }

    /// There the printed forms lose every digit, and the law is normal.
    #[test]
    fn huge_counts_and_narrow_kernels_keep_their_digits() {
        for (family, mean, unit_variance) in
            [(CountFamily::Poisson, 1.0, 1.0), (CountFamily::Binomial, 0.5, 0.25)]
        {
            let (mixture, size) =
                (CountMixture::normalised(family, vec![CountKernel::new(1.0, 0.0, 1e-15)]), 1e15);
            let variance: f64 = size * unit_variance * (1.0 + unit_variance);
            let got = log_density(Level::best(), &mixture, size * mean + 2.0 * variance.sqrt(), size);
            assert!(
                (got + 2.0 + (std::f64::consts::TAU * variance).ln() / 2.0).abs() < 1e-5,
                "{family:?}: {got}"
            );
        }
    }
}
