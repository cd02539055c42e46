//! Newton's method with Levenberg–Marquardt damping. EM converges slowly wherever a kernel tends to a point.
//!
//! A kernel's sd is `detail`·sinh(t): linear in t near 0, which it can reach, and exponential far out.

use super::expansion::Expansion;
use super::tuning::{FEWEST_KERNEL_ROWS, LONGEST_STEP, MOST_STEPS, PLACE_WIDTH, parameter_cost};
use crate::error::Result;
use crate::likelihood::{Binned, Component, Constraint};
use crate::numeric::linalg::{Matrix, dot};
use crate::progress::Progress;

pub struct Optimum {
    pub components: Vec<Component>,
    pub expansion: Expansion,
    /// The cost of the parameters, in log-likelihood.
    pub penalty: f64,
    pub converged: bool,
    /// Whether the search would have gone on to more kernels, but for its limits.
    pub truncated: bool,
    /// The multiplications that it took, roughly.
    pub work: f64,
}

impl Optimum {
    /// Half of AIC, up to a constant; lower is better.
    pub fn aic(&self) -> f64 {
        self.penalty - self.expansion.value
    }
}

/// A parameter that may move.
struct Direction {
    /// Its place in the [`Expansion`].
    index: usize,
    /// The first and second derivative of the expansion's parameter in ours.
    derivatives: [f64; 2],
    /// A step that changes the kernel appreciably.
    unit: f64,
    rows: f64,
}

/// Climbs until a step promises less than `tolerance`, in units of one parameter's cost.
pub fn optimise(
    data: &Binned,
    start: Vec<Component>,
    tolerance: f64,
    progress: &Progress,
) -> Result<Optimum> {
    let tolerance = tolerance * parameter_cost(data.rows);
    let mut components: Vec<Component> = start.into_iter().map(|one| data.confined(one)).collect();
    let mut expansion = Expansion::of(data, &components);
    let (mut damping, mut small_steps, mut converged, mut work) = (0.01, 0, false, 0.0);
    for _ in 0..MOST_STEPS {
        progress.check()?;
        let parameters = expansion.gradient.len() as f64;
        work += parameters * parameters * (parameters + data.len() as f64);
        let Some((trial, promised)) = propose(data, &components, &expansion, &mut damping) else { break };
        // Heavy damping makes any step look small, so one small step proves little.
        small_steps = if promised < tolerance { small_steps + 1 } else { 0 };
        if small_steps >= 4 || (small_steps > 0 && damping * data.rows <= parameter_cost(data.rows)) {
            converged = true;
            break;
        }
        let reached = Expansion::of(data, &trial);
        let gain_ratio = (reached.value - expansion.value) / promised;
        damping *= match gain_ratio {
            0.6.. => 0.2,
            0.2.. => 1.0,
            _ => 4.0,
        };
        if gain_ratio > 0.0 {
            (components, expansion) = (trial, reached);
        }
    }
    let penalty = penalty(data, &components);
    Ok(Optimum { penalty, components, expansion, converged, truncated: false, work })
}

fn directions(data: &Binned, components: &[Component], expansion: &Expansion) -> Vec<Direction> {
    let mut directions = Vec::with_capacity(3 * components.len());
    for (k, component) in components.iter().enumerate() {
        let (rows, variance) = (expansion.sums[k][0], component.variance);
        let floor = data.detail(component.centre).powi(2);
        let mut add =
            |at, derivatives, unit| directions.push(Direction { index: 3 * k + at, derivatives, unit, rows });
        add(0, [1.0, 0.0], 1.0);
        if component.constraint == Constraint::Free {
            add(1, [1.0, 0.0], (variance + floor).sqrt());
        }
        let is_widest = variance >= data.geometry(component.centre).variances[1];
        if component.constraint != Constraint::Spike && !(is_widest && expansion.gradient[3 * k + 2] > 0.0) {
            add(2, [2.0 * (variance * (variance + floor)).sqrt(), 4.0 * variance + 2.0 * floor], 0.5);
        }
    }
    directions
}

/// The next kernels and the gain that they promise. Raises `damping` until the problem is convex.
fn propose(
    data: &Binned,
    components: &[Component],
    expansion: &Expansion,
    damping: &mut f64,
) -> Option<(Vec<Component>, f64)> {
    let directions = directions(data, components, expansion);
    let scale = |one: &Direction| one.derivatives[0] * one.unit;
    let gradient: Vec<f64> =
        directions.iter().map(|one| expansion.gradient[one.index] * scale(one)).collect();
    let mut curvature = Matrix::from_fn(directions.len(), |a, b| {
        let (x, y) = (&directions[a.min(b)], &directions[a.max(b)]);
        expansion.curvature[(x.index, y.index)] * scale(x) * scale(y)
    });
    for (a, one) in directions.iter().enumerate() {
        curvature[(a, a)] -= expansion.gradient[one.index] * one.derivatives[1] * one.unit * one.unit;
    }
    let step = loop {
        let mut damped = curvature.clone();
        directions.iter().enumerate().for_each(|(a, one)| damped[(a, a)] += *damping * (one.rows + 1.0));
        match damped.cholesky().map(|factor| factor.solve(&gradient)) {
            Some(step) if step.iter().all(|step| step.abs() <= LONGEST_STEP) => break step,
            _ if *damping > 1e60 => return None,
            _ => *damping = (*damping * 4.0).max(1e-12),
        }
    };
    let promised = dot(&gradient, &step) - dot(&step, &curvature.apply(&step)) / 2.0;

    let mut moved = components.to_vec();
    for (one, step) in directions.iter().zip(step) {
        let (component, step) = (&mut moved[one.index / 3], step * one.unit);
        match one.index % 3 {
            0 => component.log_rows += step,
            1 => component.centre += step,
            _ => {
                let detail = data.detail(components[one.index / 3].centre);
                component.variance =
                    (detail * ((component.variance.sqrt() / detail).asinh() + step).sinh()).powi(2)
            }
        }
    }
    let heaviest = moved.iter().map(|component| component.log_rows).fold(f64::MIN, f64::max);
    let is_favoured = |k: usize| data.null_rows > 0.0 && moved[k].constraint == Constraint::Spike;
    let holds_rows =
        |k: usize| is_favoured(k) || expansion.sums[k][0].max(moved[k].rows()) >= FEWEST_KERNEL_ROWS;
    let kept = (0..moved.len()).filter(|&k| holds_rows(k) || moved[k].log_rows == heaviest);
    Some((kept.map(|k| data.confined(moved[k])).collect(), promised))
}

fn penalty(data: &Binned, components: &[Component]) -> f64 {
    let parameters = components.iter().map(|component| match component.constraint {
        Constraint::Free => {
            let width = (data.geometry(component.centre).noise + component.variance).sqrt();
            let span = data.units.spread.max(2.0 * (component.centre - data.units.median).abs());
            3.0 + (span / (PLACE_WIDTH * width)).ln_1p()
        }
        Constraint::Centred => 2.0,
        Constraint::Spike => 1.0,
    });
    parameters.sum::<f64>() * parameter_cost(data.rows)
}
