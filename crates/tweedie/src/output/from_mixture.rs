//! Results from a mixture prior: one vector loop, whatever the noise.

use tweedie_kde::data::points::Points;
use tweedie_kde::density::e_step::moments::MixtureMoments;
use tweedie_kde::density::e_step::responsibilities::Responsibilities;
use tweedie_kde::density::mixture::Mixture;
use tweedie_kde::numeric::columns::Columns;
use tweedie_kde::numeric::simd::triangle::{self, at};
use tweedie_kde::numeric::simd::{Lanes, Level, Mask, Simd, Vectorised};

use crate::conjugate::Posterior;
use crate::output::block::ResultBlock;
use crate::output::request::{Quantity, Request, Tail};
use crate::posterior::draw::Draw;
use crate::posterior::marginal::{Marginal, predictive_quantile};
use crate::posterior::mode::Mode;

pub fn fill(
    level: Level,
    mixture: &Mixture,
    points: &Points,
    request: &Request,
    number: &dyn Fn(usize) -> u64,
    block: &mut ResultBlock,
) {
    level.run(points.dimensions(), Filling { mixture, points, request, number, block });
}

struct Filling<'a> {
    mixture: &'a Mixture,
    points: &'a Points,
    request: &'a Request,
    number: &'a dyn Fn(usize) -> u64,
    block: &'a mut ResultBlock,
}

impl Vectorised for Filling<'_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd, const D: usize>(self, simd: S) {
        let Self { mixture, points, request, number, block } = self;
        let mut responsibilities = Responsibilities::<S, D>::new(simd, mixture);
        let (d, tail) = (responsibilities.dimensions(), request.tail());
        let (mut posterior, mut marginal) = (Posterior::new(&responsibilities), Marginal::new(simd));
        let (mut derivatives, mut mode, mut draw) = (None, None, None);
        if request.wants(&[Quantity::Score, Quantity::Hessian, Quantity::Noise]) {
            derivatives = Some(MixtureMoments::new(&responsibilities));
        }
        if request.wants(&[Quantity::Mode]) {
            mode = Some(Mode::new(&responsibilities));
        }
        if request.wants(&[Quantity::Draw]) {
            draw = Some(Draw::new(simd, d, request.seed, (0..points.len()).map(number)));
        }
        for row in (0..points.len()).step_by(Lanes::<S>::COUNT) {
            responsibilities.load(points, row);
            posterior.update(&responsibilities);
            if let Some(derivatives) = &mut derivatives {
                derivatives.differentiate(&responsibilities);
            }
            if let Some(mode) = &mut mode {
                mode.find(&responsibilities, &posterior);
            }
            if let Some(draw) = &mut draw {
                draw.take(&responsibilities, &posterior, row);
            }
            let mut writer =
                Writer { columns: &mut block.columns, row, column: 0, missing: !Mask::none(simd) };
            for coordinate in &responsibilities.coordinates[..d] {
                writer.missing = writer.missing & coordinate.given.is_nan();
            }
            for &quantity in &request.quantities {
                match (quantity, &derivatives, &mode, &draw) {
                    (Quantity::Score | Quantity::Hessian | Quantity::Noise, Some(derivatives), ..) => {
                        writer.derivative(quantity, &responsibilities, &posterior, derivatives);
                    }
                    (Quantity::Mode, _, Some(mode), _) => writer.all(&mode.place),
                    (Quantity::Draw, _, _, Some(draw)) => writer.all(&draw.place),
                    (Quantity::Lower | Quantity::Upper | Quantity::Median, ..) => {
                        let sign = if quantity == Quantity::Upper { -1.0 } else { 1.0 };
                        let tail = if quantity == Quantity::Median { Tail::HALF } else { tail };
                        for a in 0..d {
                            marginal.load(&responsibilities, &posterior, a, sign);
                            writer.next(marginal.quantile(tail) * sign + 0.0);
                        }
                    }
                    (Quantity::Lfsr | Quantity::Exceedance, ..) => {
                        for a in 0..d {
                            marginal.load(&responsibilities, &posterior, a, 1.0);
                            writer.next(match quantity {
                                Quantity::Lfsr => marginal.false_sign_rate(&responsibilities, a),
                                _ => marginal.exceedance(request.threshold),
                            });
                        }
                    }
                    _ => writer.moment(quantity, &responsibilities, &posterior),
                }
            }
        }
    }
}

/// Fills the block's columns from left to right, for the rows in the lanes.
struct Writer<'a, S: Simd> {
    columns: &'a mut Columns,
    row: usize,
    column: usize,
    /// Rows that have no results.
    missing: Mask<S>,
}

impl<S: Simd> Writer<'_, S> {
    #[inline(always)]
    fn next(&mut self, result: Lanes<S>) {
        self.columns.store(self.row, self.column, self.missing.select(f64::NAN, result));
        self.column += 1;
    }

    #[inline(always)]
    fn all(&mut self, results: &[Lanes<S>]) {
        for &result in results {
            self.next(result);
        }
    }

    #[inline(always)]
    fn moment<const D: usize>(
        &mut self,
        quantity: Quantity,
        responsibilities: &Responsibilities<S, D>,
        posterior: &Posterior<S, D>,
    ) {
        let d = responsibilities.dimensions();
        match quantity {
            Quantity::Mean => self.all(&posterior.moments.mean[..d]),
            Quantity::Sd => {
                for a in 0..d {
                    self.next(posterior.variance(a).sqrt());
                }
            }
            Quantity::Cov => {
                for a in 0..d {
                    self.next(posterior.variance(a));
                    for b in a + 1..d {
                        self.next(posterior.moments.matrix[at(a, b)]);
                    }
                }
            }
            Quantity::Mmse => {
                let mut trace = posterior.variance(0);
                for a in 1..d {
                    trace += posterior.variance(a);
                }
                self.next(trace);
            }
            Quantity::LogDensity => {
                let mut unobserved = responsibilities.coordinates[0].absent;
                for coordinate in &responsibilities.coordinates[1..d] {
                    unobserved = unobserved & coordinate.absent;
                }
                self.next(unobserved.select(f64::NAN, responsibilities.log_density()));
            }
            Quantity::PredictiveQuantile => {
                for a in 0..d {
                    self.next(predictive_quantile(responsibilities, a));
                }
            }
            _ => unreachable!("{quantity:?} is written elsewhere"),
        }
    }

    /// p does not depend on a coordinate that is absent.
    #[inline(always)]
    fn derivative<const D: usize>(
        &mut self,
        quantity: Quantity,
        responsibilities: &Responsibilities<S, D>,
        posterior: &Posterior<S, D>,
        derivatives: &MixtureMoments<S, D>,
    ) {
        let d = responsibilities.dimensions();
        for (a, coordinate) in responsibilities.coordinates[..d].iter().enumerate() {
            match quantity {
                Quantity::Score => self.next(coordinate.absent.select(0.0, derivatives.mean[a])),
                Quantity::Hessian => {
                    for b in a..d {
                        let absent = coordinate.absent | responsibilities.coordinates[b].absent;
                        self.next(absent.select(0.0, derivatives.matrix[at(a, b)]));
                    }
                }
                _ => {
                    // −Σ s keeps its digits where the noise is tiny beside y, which y − mean does not.
                    let predicted = -triangle::row_times(d, &responsibilities.noise, a, &derivatives.mean);
                    let residual = coordinate.given - posterior.moments.mean[a];
                    self.next((coordinate.vague | coordinate.exact).select(residual, predicted));
                }
            }
        }
    }
}
