//! The posteriors of counts: each gamma or beta kernel takes the row's count and size, as conjugate laws do.
//!
//! For a Poisson count, their mean is Robbins' formula, (y + 1) p(y + 1)/(E p(y)).

use tweedie_kde::data::counts::{CountFamily, CountPoints};
use tweedie_kde::data::points::Points;
use tweedie_kde::density::counts::{CountMixture, CountResponsibilities, add_saturated};
use tweedie_kde::numeric::columns::Columns;

use crate::output::request::{Quantity, Request};
use crate::output::writer::Writer;
use crate::posterior::Posteriors;
use crate::posterior::conjugate_laws::{Beta, Gamma};
use crate::posterior::law_mixture::{Law, LawMixture};
use crate::posterior::marginal::{Marginal, Place, Statistic};

/// A component with a smaller share of its row is left out, since each costs a special function for every result.
const NEGLIGIBLE: f64 = 1e-14;

/// Why counts cannot have the results asked for, if they cannot.
pub fn objection(request: &Request) -> Option<&'static str> {
    request.quantities().iter().find_map(|quantity| match quantity {
        Quantity::Score | Quantity::Hessian => {
            Some("counts have no score or hessian, since their law has no density to differentiate")
        }
        Quantity::Lfsr | Quantity::Svalue => Some(
            "counts have no lfsr or svalue, since a rate has no sign; ask for the exceedance of a threshold",
        ),
        Quantity::Lfdr => {
            Some("counts have no lfdr, since no rate is exactly 0; ask for the exceedance of a threshold")
        }
        Quantity::PredictiveQuantile => {
            Some("counts have no predictive quantile, since their law is discrete")
        }
        _ => None,
    })
}

pub struct OfCounts<'a> {
    pub mixture: &'a CountMixture,
    pub points: &'a Points,
}

impl Posteriors for OfCounts<'_> {
    fn describe(&self, writer: &mut Writer<'_>) {
        let counts = self.mixture.place(self.points);
        let CountResponsibilities { mut of_kernels, relative_log_density } =
            self.mixture.responsibilities(writer.level, &counts);
        // Where a row says nothing, the kernels of far outliers have no place.
        let bulk: f64 = self.mixture.bulk().map(|kernel| kernel.weight).sum();
        for row in (0..counts.len()).filter(|&row| counts.size(row) == 0.0) {
            for (k, kernel) in self.mixture.kernels.iter().enumerate() {
                of_kernels.set(row, k, if kernel.outlier { 0.0 } else { kernel.weight / bulk });
            }
        }
        let laws = laws(self.mixture, &counts, &of_kernels);
        writer.independent_marginal(0, 0, &*laws);
        if let Some(noise) = &mut writer.joint.noise {
            laws.evaluate(writer.level, Statistic::Mean, Place { columns: noise, first_row: 0, column: 0 });
            (0..counts.len())
                .for_each(|row| noise.set(row, 0, counts.count(row) / counts.size(row) - noise.get(row, 0)));
        }
        if let Some(log_density) = &mut writer.joint.log_density {
            *log_density = relative_log_density;
            add_saturated(writer.level, &counts, log_density);
        }
    }
}

/// The posterior of each point, whose kernels have these weights.
fn laws(mixture: &CountMixture, points: &CountPoints, weights: &Columns) -> Box<dyn Marginal> {
    match mixture.family == CountFamily::Poisson {
        true => updated(mixture, points, weights, |[shape, rate]| Gamma { shape, rate }),
        false => updated(mixture, points, weights, |[alpha, beta]| Beta { alpha, beta }),
    }
}

fn updated<L: Law + 'static>(
    mixture: &CountMixture,
    points: &CountPoints,
    weights: &Columns,
    law: impl Fn([f64; 2]) -> L,
) -> Box<dyn Marginal> {
    let kernels: Vec<_> = mixture.kernels.iter().map(|kernel| kernel.parameters(mixture.family)).collect();
    let mut laws = LawMixture::default();
    for row in 0..points.len() {
        let (count, size) = (points.count(row), points.size(row));
        let placement = points.placement(row);
        let others = if mixture.family == CountFamily::Poisson { size } else { size - count };
        let parameters = |k: usize| match placement.filter(|_| !mixture.kernels[k].outlier) {
            Some(placement) => {
                let fitted = points.placements.get(row, 3);
                mixture.kernels[k].placed(placement).posterior(mixture.family, fitted, count, size)
            }
            None => [kernels[k][0] + count, kernels[k][1] + others],
        };
        let held = (0..kernels.len()).filter(|&k| weights.get(row, k) > NEGLIGIBLE);
        laws.push_row(held.map(|k| (weights.get(row, k), law(parameters(k)))));
    }
    Box::new(laws)
}

/// The prior's bulk, as the law of one row.
pub fn prior_law(mixture: &CountMixture) -> Box<dyn Marginal> {
    let bulk = CountMixture::normalised(mixture.family, mixture.bulk().copied().collect());
    let (mut nothing, mut weights) = (CountPoints::new(bulk.family), Columns::new(bulk.kernels.len()));
    nothing.push(0.0, 0.0, 1.0);
    weights.push(&bulk.kernels.iter().map(|kernel| kernel.weight).collect::<Vec<_>>());
    laws(&bulk, &nothing, &weights)
}
