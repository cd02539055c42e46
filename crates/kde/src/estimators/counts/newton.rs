//! Levenberg–Marquardt ascent of a mixture's likelihood. EM converges slowly, since counts overlap so much.
//!
//! A kernel's weight is here a number of rows, free of any constraint: Σ ln p − Σ weight has the same maximum.

use super::Cells;
use crate::data::counts::CountPoints;
use crate::density::counts::likelihood::softmax;
use crate::density::counts::{CountKernel, FARTHEST_CENTRE, VARIANCES};
use crate::error::Result;
use crate::estimators::tuning::counts::{FEWEST_ROWS, LONGEST_STEP};
use crate::numeric::linalg::{Matrix, dot};
use crate::numeric::simd::{Lanes, Level, Simd, Vectorised};
use crate::progress::Progress;

/// The log-likelihood, in each kernel's ln weight, centre and ln variance, in that order.
pub struct Expansion {
    pub value: f64,
    pub gradient: Vec<f64>,
    /// Minus the Hessian.
    pub curvature: Matrix,
    /// For each kernel, the rows that it holds, and their information about its centre.
    pub rows: Vec<f64>,
    information: Vec<f64>,
}

pub struct Optimum {
    pub kernels: Vec<CountKernel>,
    pub log_likelihood: f64,
    /// Half of AIC, up to a constant; lower is better.
    pub score: f64,
    pub converged: bool,
}

/// Climbs until a step promises less than `tolerance`, in units of one parameter's cost.
pub fn optimise(
    cells: &Cells,
    mut kernels: Vec<CountKernel>,
    (tolerance, steps): (f64, usize),
    progress: &Progress,
) -> Result<Optimum> {
    let mut here = Expansion::of(&cells.points, &kernels);
    let (mut damping, mut small_steps, mut converged) = (0.01, 0, false);
    for _ in 0..steps {
        progress.check()?;
        let Some((trial, promised)) = propose(&kernels, &here, &mut damping) else { break };
        // Heavy damping makes any step look small, so one small step proves little.
        small_steps = if promised < tolerance * cells.parameter_cost { small_steps + 1 } else { 0 };
        converged = small_steps >= 4 || (small_steps > 0 && damping * cells.rows <= cells.parameter_cost);
        if converged {
            break;
        }
        let there = Expansion::of(&cells.points, &trial);
        let gain_ratio = (there.value - here.value) / promised;
        damping *= match gain_ratio {
            0.6.. => 0.2,
            0.2.. => 1.0,
            _ => 4.0,
        };
        if gain_ratio > 0.0 {
            (kernels, here) = (trial, there);
        }
    }
    // A narrow kernel in widely spread data could have sat in many places, and some would fit by chance.
    let places = |k: usize| cells.spread * (here.information[k] / (here.rows[k] + FEWEST_ROWS)).sqrt() / 10.0;
    let parameters: f64 = (0..kernels.len()).map(|k| 3.0 + places(k).ln_1p()).sum();
    let score = parameters * cells.parameter_cost - here.value;
    Ok(Optimum { kernels, log_likelihood: here.value, score, converged })
}

/// The next kernels and the gain that they promise. Raises `damping` until the problem is convex.
fn propose(kernels: &[CountKernel], here: &Expansion, damping: &mut f64) -> Option<(Vec<CountKernel>, f64)> {
    // A step that changes a kernel appreciably.
    let unit = |a: usize| match a % 3 {
        1 => ((here.rows[a / 3] + FEWEST_ROWS) / here.information[a / 3]).sqrt().min(1.0),
        _ => 1.0,
    };
    let units: Vec<f64> = (0..3 * kernels.len()).map(unit).collect();
    let gradient: Vec<f64> = here.gradient.iter().zip(&units).map(|(slope, unit)| slope * unit).collect();
    let curvature = Matrix::from_fn(units.len(), |a, b| here.curvature[(a, b)] * units[a] * units[b]);
    let step = loop {
        let damped =
            Matrix::diagonal(units.len(), |a| *damping * (here.rows[a / 3] + 1.0)).plus(1.0, &curvature);
        match damped.cholesky().map(|factor| factor.solve(&gradient)) {
            Some(step) if step.iter().all(|step| step.abs() <= LONGEST_STEP) => break step,
            _ if *damping > 1e100 => return None,
            _ => *damping = (*damping * 4.0).max(1e-12),
        }
    };
    let promised = dot(&gradient, &step) - dot(&step, &curvature.apply(&step)) / 2.0;
    let heaviest = here.rows.iter().copied().fold(0.0, f64::max);
    let holds_rows = |&k: &usize| here.rows[k].max(kernels[k].weight) >= FEWEST_ROWS.min(heaviest);
    let moved = |k: usize| {
        CountKernel::new(
            kernels[k].weight * step[3 * k].exp(),
            (kernels[k].centre + step[3 * k + 1] * units[3 * k + 1]).clamp(-FARTHEST_CENTRE, FARTHEST_CENTRE),
            (kernels[k].variance * step[3 * k + 2].exp()).clamp(VARIANCES[0], VARIANCES[1]),
        )
    };
    Some(((0..kernels.len()).filter(holds_rows).map(moved).collect(), promised))
}

impl Expansion {
    pub fn of(points: &CountPoints, kernels: &[CountKernel]) -> Self {
        Self::at_level(Level::best(), points, kernels)
    }

    /// Louis' identity: the observed information is that of the complete data, less the variance of their score.
    fn at_level(level: Level, points: &CountPoints, kernels: &[CountKernel]) -> Self {
        let (value, sums, products) = level.run_as::<1, _>(Summing { points, kernels });
        let size = 3 * kernels.len();
        let mut curvature = Matrix::from_fn(size, |a, b| products[a.max(b) * (a.max(b) + 1) / 2 + a.min(b)]);
        let (mut gradient, mut rows, mut information) = (Vec::new(), Vec::new(), Vec::new());
        for (k, (kernel, &[held, t, w, tt, tw, ww, squares])) in kernels.iter().zip(&sums).enumerate() {
            let own = [[held - kernel.weight, t, w], [t, tt, tw], [w, tw, ww]];
            (0..9).for_each(|entry| {
                curvature[(3 * k + entry / 3, 3 * k + entry % 3)] -= own[entry / 3][entry % 3]
            });
            gradient.extend(own[0]);
            rows.push(held);
            information.push(squares.max(squares - tt));
        }
        let value = value - kernels.iter().map(|kernel| kernel.weight).sum::<f64>();
        Self { value, gradient, curvature, rows, information }
    }
}

struct Summing<'a> {
    points: &'a CountPoints,
    kernels: &'a [CountKernel],
}

impl Vectorised for Summing<'_> {
    /// Σ ln p. For each kernel, the sums by responsibility of 1, the score g, H + g gᵀ and the square of g's
    /// first entry. The lower triangle of the sum of the outer products of the rows' scores.
    type Output = (f64, Vec<[f64; 7]>, Vec<f64>);

    #[inline(always)]
    fn run<S: Simd, const D: usize>(self, simd: S) -> Self::Output {
        let Self { points, kernels } = self;
        let (size, zero) = (3 * kernels.len(), Lanes::splat(simd, 0.0));
        let (mut laws, mut terms) = (Vec::with_capacity(kernels.len()), Vec::with_capacity(kernels.len()));
        for kernel in kernels {
            laws.push((kernel.weight.ln(), kernel.law(simd, points.family)));
        }
        let (mut shares, mut scores) = (Lanes::zeros(simd, kernels.len()), Lanes::zeros(simd, size));
        let (mut value, mut sums) = (zero, vec![[zero; 7]; kernels.len()]);
        let mut products = Lanes::zeros(simd, size * (size + 1) / 2);
        for row in (0..points.len()).step_by(Lanes::<S>::COUNT) {
            let weight = points.weights.load(simd, row, 0);
            terms.clear();
            for (share, (log_weight, law)) in shares.iter_mut().zip(&laws) {
                let term = law.log_likelihood(simd, points, row);
                *share = term.value + *log_weight;
                terms.push(term);
            }
            value = softmax(&mut shares).mul_add(weight, value);
            for (k, (term, &share)) in terms.iter().zip(&shares).enumerate() {
                let ([t, w], [tt, tw, ww], held) = (term.gradient, term.hessian, share * weight);
                let own = [zero + 1.0, t, w, t.mul_add(t, tt), t.mul_add(w, tw), w.mul_add(w, ww), t * t];
                for (sum, own) in sums[k].iter_mut().zip(own) {
                    *sum = own.mul_add(held, *sum);
                }
                scores[3 * k..][..3].copy_from_slice(&[share, share * t, share * w]);
            }
            for a in 0..size {
                let weighted = scores[a] * weight;
                for (product, &other) in products[a * (a + 1) / 2..][..=a].iter_mut().zip(&scores) {
                    *product = weighted.mul_add(other, *product);
                }
            }
        }
        let (mut totals, mut product_totals) = (vec![[0.0; 7]; kernels.len()], vec![0.0; products.len()]);
        let all_totals = totals.as_flattened_mut().iter_mut().chain(&mut product_totals);
        for (total, sum) in all_totals.zip(sums.as_flattened().iter().chain(&products)) {
            *total = sum.sum();
        }
        (value.sum(), totals, product_totals)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::counts::CountFamily;
    use crate::numeric::columns::Columns;

    #[test]
    fn derivatives_match_finite_differences() {
        for (family, is_placed) in
            [(CountFamily::Poisson, false), (CountFamily::Binomial, false), (CountFamily::Binomial, true)]
        {
            let mut points = CountPoints::new(family);
            (0..19)
                .map(f64::from)
                .for_each(|i| points.push((i * i) % 23.0, 23.0 + (i * 7.0) % 11.0, 1.0 + i));
            if is_placed {
                points.placements = Columns::new(3);
                (0..19)
                    .map(f64::from)
                    .for_each(|i| points.placements.push(&[i.sin(), 1.5 + i.cos(), i / 50.0]));
            }
            let moved = |level, a: usize, step: f64| {
                let mut values = [4.0, -1.2, -0.5, 4.5, 0.2, -4.0];
                values[a] += step;
                let kernel = |own: &[f64]| CountKernel::new(own[0].exp(), own[1], own[2].exp());
                Expansion::at_level(level, &points, &values.chunks(3).map(kernel).collect::<Vec<_>>())
            };
            for (level, a) in Level::available().into_iter().flat_map(|level| (0..6).map(move |a| (level, a)))
            {
                let [before, here, after] = [-1e-4, 0.0, 1e-4].map(|step| moved(level, a, step));
                assert!(
                    ((after.value - before.value) / 2e-4 - here.gradient[a]).abs() < 1e-4,
                    "{family:?} {a}"
                );
                for b in 0..6 {
                    let expected = (before.gradient[b] - after.gradient[b]) / 2e-4;
                    assert!((expected - here.curvature[(a, b)]).abs() < 1e-3, "{family:?} {a} {b}");
                }
            }
        }
    }
}
