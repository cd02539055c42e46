//! Poisson and binomial counts, under gamma and beta kernels that are described on the scale of the link.

use super::binned::{Binned, Rough, Zero};
use super::interface::{Geometry, Likelihood, Term};
use super::placement::Placement;
use super::units::Units;
use crate::data::counts::{CountFamily, CountPoints};
use crate::data::points::weighted_quantile;
use crate::density::counts::likelihood::{KernelLanes, LogLikelihood, saturated};
use crate::density::counts::{FARTHEST_CENTRE, VARIANCES};
use crate::numeric::columns::Columns;
use crate::numeric::simd::{Lanes, Simd};

/// The widest kernel has the shape ½ of Jeffreys' prior. A wider one is a spike at 0 over dozens of decades, which no count can show.
const WIDEST_VARIANCE: f64 = 2.0;
/// The narrowest has this share of the noise variance. Derivatives in a smaller one would be lost to rounding.
const NARROWEST_SHARE: f64 = 1e-6;
/// Where a row expects fewer events than this, counts hardly show whether some rates are far below the others. Those
/// are taken to lie this much lower on the scale of the link: a hundredth.
const RARE_EVENTS: f64 = 3.0;
const NEGLIGIBLE_LINK: f64 = 4.6;

pub struct Counts {
    family: CountFamily,
    counts: Columns,
    sizes: Columns,
    median_size: f64,
}

impl Counts {
    pub fn new(points: &CountPoints) -> Self {
        let (family, counts, sizes) = (points.family, points.counts.clone(), points.sizes.clone());
        Self { family, counts, sizes, median_size: size_quantile(points, 0.5) }
    }

    /// ln of the factor that a cell's [`Term`] leaves out.
    #[inline(always)]
    pub fn log_saturated<S: Simd>(&self, simd: S, cell: usize) -> Lanes<S> {
        saturated(self.family, self.counts.load(simd, cell, 0), self.sizes.load(simd, cell, 0))
    }
}

fn size_quantile(points: &CountPoints, share: f64) -> f64 {
    weighted_quantile(
        &mut Vec::from_iter((0..points.len()).map(|cell| (points.size(cell), points.weight(cell)))),
        share,
    )
}

impl Likelihood for Counts {
    /// The law, and 1/C.
    type Kernel<S: Simd> = (KernelLanes<S>, Lanes<S>);

    #[inline(always)]
    fn kernel<S: Simd>(&self, centre: Lanes<S>, variance: Lanes<S>) -> Self::Kernel<S> {
        let odds = centre.max(-FARTHEST_CENTRE).min(FARTHEST_CENTRE).exp();
        let precision = variance.max(VARIANCES[0]).min(VARIANCES[1]).recip();
        let alpha =
            if self.family == CountFamily::Poisson { precision } else { odds.mul_add(precision, precision) };
        (KernelLanes::new(alpha, alpha / odds), precision)
    }

    #[inline(always)]
    fn term<S: Simd>(&self, simd: S, &(ref law, precision): &Self::Kernel<S>, cell: usize) -> Term<S> {
        // Those of ln f, in the centre t and in w = ln C.
        let LogLikelihood { value, gradient: [t, w], hessian: [tt, tw, ww] } =
            law.log_likelihood(self.family, self.counts.load(simd, cell, 0), self.sizes.load(simd, cell, 0));
        Term {
            exponent: value,
            factor: value.constant(1.0),
            derivatives: [
                t,
                w * precision,
                t.mul_add(t, tt),
                t.mul_add(w, tw) * precision,
                w.mul_add(w, ww - w) * precision * precision,
            ],
        }
    }

    /// The prior of the centre is Jeffreys' while a row expects under half an event, and flat beyond.
    fn geometry(&self, centre: f64) -> Geometry {
        let events =
            self.median_size * self.family.unit_variance(centre.clamp(-FARTHEST_CENTRE, FARTHEST_CENTRE));
        let noise = 1.0 / (events + 0.5);
        let variances = [(NARROWEST_SHARE * noise).max(VARIANCES[0]), WIDEST_VARIANCE];
        let skew = if self.family == CountFamily::Binomial { -(centre / 2.0).tanh() } else { 1.0 };
        let negligible =
            (events < RARE_EVENTS).then_some([centre - skew.signum() * NEGLIGIBLE_LINK, WIDEST_VARIANCE]);
        Geometry { noise, variances, log_prior: (events * noise).ln() / 2.0, skew, negligible }
    }
}

impl Binned {
    /// The points as they are, with their placements if they have any.
    pub fn counts(points: &CountPoints) -> Self {
        Self::on_the_link(Counts::new(points), points)
    }

    pub(super) fn on_the_link(likelihood: impl Likelihood, points: &CountPoints) -> Self {
        let rough = |cell: usize| {
            let (value, noise) = points.family.on_link_scale(points.count(cell), points.size(cell));
            Rough { rows: points.weight(cell), value, noise, peak: 1.0, zero: 0.0 }
        };
        let mut links =
            Vec::from_iter((0..points.len()).map(|cell| (points.link(cell), points.weight(cell))));
        let [low, median, high] = [0.25, 0.5, 0.75].map(|share| weighted_quantile(&mut links, share));
        let detail = (size_quantile(points, 0.5) / size_quantile(points, 0.9)).sqrt();
        let units =
            Units { origin: 0.0, unit: 1.0, median, spread: (high - low) / 1.349, detail, least_noise: 0.0 };
        let binned = Self::new(likelihood, (0..points.len()).map(rough).collect(), units, Zero::Ordinary);
        let placement = |[shift, variance_factor, added_variance]: [f64; 3]| Placement {
            shift,
            variance_factor,
            added_variance,
            ..Placement::NONE
        };
        match points.placements.width() {
            0 => binned,
            _ => binned.placed((0..points.len()).filter_map(|cell| points.placement(cell)).map(placement)),
        }
    }
}
