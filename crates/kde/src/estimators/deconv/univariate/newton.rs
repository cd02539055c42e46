//! Damped Newton ascent from one starting shape. EM would crawl wherever a kernel tends to a point.

use super::likelihood::Likelihood;
use super::shape::{Line, Pin, Shape};
use crate::density::trend::Trend;
use crate::error::Result;
use crate::estimators::deconv::parameter_cost;
use crate::numeric::linalg::{Matrix, dot};
use crate::progress::Progress;

const MOST_STEPS: usize = 200;
/// No parameter moves farther in one step, in its natural unit.
const LONGEST_STEP: f64 = 2.0;
/// A kernel that holds fewer rows is dropped.
const FEWEST_ROWS: f64 = 0.05;
/// A trend's slope costs this many parameters, so that chance alone seldom earns one.
const SLOPE_COST: f64 = 2.0;

pub struct Optimum {
    pub shape: Shape,
    pub likelihood: Likelihood,
    /// Half of AIC, up to a constant; lower is better.
    pub score: f64,
    pub converged: bool,
}

/// A parameter that may move.
struct Direction {
    /// Its place in the [`Likelihood`].
    index: usize,
    /// The first and second derivative of the likelihood's parameter in ours.
    slope: f64,
    bend: f64,
    /// A step that changes the kernel appreciably.
    unit: f64,
    rows: f64,
}

/// Climbs until a step promises less than `tolerance`, in units of one parameter's cost.
pub fn optimise(line: &Line, mut shape: Shape, tolerance: f64, progress: &Progress) -> Result<Optimum> {
    let tolerance = tolerance * parameter_cost(line.rows);
    let mut likelihood = Likelihood::of(line, &shape);
    let (mut damping, mut small_steps, mut converged) = (0.01, 0, false);
    for _ in 0..MOST_STEPS {
        progress.check()?;
        let Some((trial, promised)) = propose(line, &shape, &likelihood, &mut damping) else { break };
        // Heavy damping makes any step look small, so one small step proves little.
        small_steps = if promised < tolerance { small_steps + 1 } else { 0 };
        if small_steps >= 4 || (small_steps > 0 && damping * line.rows <= parameter_cost(line.rows)) {
            converged = true;
            break;
        }
        let reached = Likelihood::of(line, &trial);
        let kept = (reached.value - likelihood.value) / promised;
        damping *= if kept > 0.6 {
            0.2
        } else if kept > 0.2 {
            1.0
        } else {
            4.0
        };
        if kept > 0.0 {
            (shape, likelihood) = (trial, reached);
        }
    }
    let score = penalty(line, &shape) - likelihood.value;
    Ok(Optimum { shape, likelihood, score, converged })
}

fn directions(line: &Line, shape: &Shape) -> Vec<Direction> {
    let detail = line.frame.detail;
    let plain = |index, unit, rows| Direction { index, slope: 1.0, bend: 0.0, unit, rows };
    let mut directions = Vec::with_capacity(3 * shape.bumps.len() + 2);
    for (k, bump) in shape.bumps.iter().enumerate() {
        let (rows, growth) = (bump.rows(), (2.0 * bump.width).exp());
        let [sinh, cosh] = [-1.0, 1.0].map(|sign| detail * detail * (growth + sign / growth) / 2.0);
        let total_sd = (detail * detail).midpoint(cosh).sqrt();
        let width = Direction { slope: sinh, bend: 2.0 * cosh, ..plain(3 * k + 2, 0.5, rows) };
        let all = [plain(3 * k, 1.0, rows), plain(3 * k + 1, total_sd, rows), width];
        directions
            .extend(all.into_iter().zip(bump.pin.moves()).filter_map(|(one, moves)| moves.then_some(one)));
    }
    let units = [line.frame.spread.max(1.0), 0.25];
    let slopes = (0..2).filter(|&j| shape.slopes.moves[j]);
    directions.extend(slopes.map(|j| plain(3 * shape.bumps.len() + j, units[j], line.rows)));
    directions
}

/// The next shape and the gain that it promises. Raises `damping` until the problem is convex.
fn propose(line: &Line, shape: &Shape, likelihood: &Likelihood, damping: &mut f64) -> Option<(Shape, f64)> {
    let directions = directions(line, shape);
    let gradient: Vec<f64> =
        directions.iter().map(|one| likelihood.gradient[one.index] * one.slope * one.unit).collect();
    let mut curvature = Matrix::from_fn(directions.len(), |a, b| {
        let (x, y) = (&directions[a.min(b)], &directions[a.max(b)]);
        likelihood.curvature[(x.index, y.index)] * (x.slope * x.unit) * (y.slope * y.unit)
    });
    for (a, one) in directions.iter().enumerate() {
        curvature[(a, a)] -= likelihood.gradient[one.index] * one.bend * one.unit * one.unit;
    }
    let step = loop {
        let mut damped = curvature.clone();
        directions.iter().enumerate().for_each(|(a, one)| damped[(a, a)] += *damping * (one.rows + 1.0));
        match damped.cholesky().map(|factor| factor.solve(&gradient)) {
            Some(step) if step.iter().all(|step| step.abs() <= LONGEST_STEP) => break step,
            _ if *damping > 1e200 => return None,
            _ => *damping = (*damping * 4.0).max(1e-12),
        }
    };
    let promised = dot(&gradient, &step) - dot(&step, &curvature.apply(&step)) / 2.0;

    let mut moved = shape.clone();
    for (one, step) in directions.iter().zip(step) {
        let parameter = match (moved.bumps.get_mut(one.index / 3), one.index % 3) {
            (Some(bump), 0) => &mut bump.log_rows,
            (Some(bump), 1) => &mut bump.centre,
            (Some(bump), _) => &mut bump.width,
            (None, slope) => &mut moved.slopes.values[slope],
        };
        *parameter += step * one.unit;
    }
    // Covariates lie within ±1.
    moved.slopes.values[1] =
        moved.slopes.values[1].clamp(-Trend::LARGEST_LOG_STRETCH, Trend::LARGEST_LOG_STRETCH);
    let heaviest = moved.bumps.iter().map(|bump| bump.log_rows).fold(f64::MIN, f64::max);
    let holds_rows = |k: usize| likelihood.hermite[k][0].max(moved.bumps[k].rows()) >= FEWEST_ROWS;
    let kept = (0..moved.bumps.len()).filter(|&k| holds_rows(k) || moved.bumps[k].log_rows == heaviest);
    moved.bumps = kept.map(|k| moved.bumps[k]).collect();
    Some((moved, promised))
}

fn penalty(line: &Line, shape: &Shape) -> f64 {
    let frame = &line.frame;
    let kernels = shape.bumps.iter().map(|bump| match bump.pin {
        // A narrow kernel in widely spread data could have sat in many places, and some would fit by chance.
        Pin::Free => 3.0 + (frame.spread / (10.0 * (1.0 + frame.variance(bump)).sqrt())).ln_1p(),
        Pin::Centred => 2.0,
        Pin::Spike => 1.0,
    });
    let slopes = shape.slopes.moves.iter().filter(|&&moves| moves).count();
    (kernels.sum::<f64>() + SLOPE_COST * slopes as f64) * parameter_cost(line.rows)
}
