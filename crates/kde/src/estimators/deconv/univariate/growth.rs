//! Starts with more kernels than a fit has: by splitting one, or by adding where it fits worst.

use super::binned::Binned;
use super::newton::Optimum;
use crate::density::e_step::univariate::{Component, Constraint};
use crate::estimators::tuning::univariate::{CERTAIN_GAIN, MOST_PLACES, SPLIT, WIDTH_RATIO};
use crate::numeric::columns::Columns;
use crate::numeric::simd::{Lanes, Level, Simd, Vectorised};

/// `constraint` is that of the new kernels: free, or centred at 0.
pub fn starts(data: &Binned, fit: &Optimum, constraint: Constraint) -> Vec<Vec<Component>> {
    let misfits = (0..fit.components.len()).filter_map(|k| Misfit::of(data, fit, k));
    let worst = misfits.filter(|_| constraint == Constraint::Free).max_by(|x, y| x.size.total_cmp(&y.size));
    let split = worst.map(|Misfit { k, sd, .. }| {
        let mut components = fit.components.clone();
        let whole = components.swap_remove(k);
        let half = |side: f64| {
            Component::new(
                whole.rows() / 2.0,
                whole.centre + side * SPLIT[0] * sd,
                SPLIT[1] * sd,
                whole.constraint,
            )
        };
        components.extend([half(-1.0), half(1.0)]);
        components
    });
    [with_additions(data, fit, constraint), split].into_iter().flatten().collect()
}

/// How far a kernel's rows are from normal, in the ways that two kernels side by side would mend.
struct Misfit {
    k: usize,
    sd: f64,
    /// Of their skewness and their lack of kurtosis, in standard errors.
    size: f64,
}

impl Misfit {
    fn of(data: &Binned, fit: &Optimum, k: usize) -> Option<Self> {
        let (component, hermite) = (&fit.components[k], fit.likelihood.hermite[k]);
        let (variance, rows) = (component.variance, hermite[0]);
        let total = variance + 1.0;
        // Splitting a kernel that is nearly a point would give two that say the same.
        let signal_share = variance / total;
        let skewness = hermite[3] * total * total.sqrt() / (6.0 * rows).sqrt();
        let kurtosis = hermite[4] * total * total / (24.0 * rows).sqrt();
        (component.constraint != Constraint::Spike && rows > 2.0).then(|| Self {
            k,
            sd: variance.sqrt().max(0.3 * data.units.detail),
            size: signal_share * skewness.hypot(kurtosis.min(0.0)),
        })
    }
}

#[derive(Clone, Copy)]
struct Addition {
    centre: f64,
    sd: f64,
    /// Its best weight, and what that gains, with the other kernels held.
    share: f64,
    gain: f64,
}

fn with_additions(data: &Binned, fit: &Optimum, constraint: Constraint) -> Option<Vec<Component>> {
    let (units, log_densities) = (&data.units, &fit.likelihood.log_densities);
    let ([low, high], centred) = (data.range(), constraint != Constraint::Free);
    // Widths that the data cannot tell apart are skipped when they span many decades.
    let ratio = WIDTH_RATIO.max(((high - low) / units.detail).powf(1.0 / 12.0));
    let wider =
        std::iter::successors(Some(units.detail), |sd| Some(sd * ratio)).take_while(|&sd| sd < high - low);
    let mut additions = Vec::new();
    for sd in std::iter::once(0.2 * units.detail).chain(wider) {
        let centres = if centred { vec![0.0] } else { places(data, log_densities, sd) };
        additions.extend(centres.into_iter().map(|centre| Addition { centre, sd, share: 0.0, gain: 0.0 }));
    }
    Level::best().run_as::<1, _>(ShareSearch { data, centred, log_densities, additions: &mut additions });
    additions.retain(|addition| addition.gain > 0.0);
    additions.sort_by(|x, y| y.gain.total_cmp(&x.gain));

    let mut chosen = vec![*additions.first()?];
    let apart =
        |x: &Addition, y: &Addition| (x.centre - y.centre).abs() > 1.75 * (x.sd.hypot(1.0) + y.sd.hypot(1.0));
    for addition in
        additions.iter().filter(|addition| addition.gain > CERTAIN_GAIN.max(additions[0].gain / 4.0))
    {
        if chosen.iter().all(|other| apart(addition, other)) {
            chosen.push(*addition);
        }
    }
    let mut components = fit.components.clone();
    let added: f64 = chosen.iter().map(|addition| addition.share).sum();
    components.iter_mut().for_each(|component| component.log_rows += (1.0 - added).max(0.1).ln());
    let component = |new: &Addition| Component::new(new.share * data.rows, new.centre, new.sd, constraint);
    components.extend(chosen.iter().map(component));
    Some(components)
}

/// Centres for a new kernel of this sd: those of the runs where rows most exceed the fit.
fn places(data: &Binned, log_densities: &Columns, sd: f64) -> Vec<f64> {
    let spacing = 0.8 * sd.hypot(data.units.detail);
    let mut cells: Vec<(f64, usize)> =
        (0..data.len()).map(|cell| (data.bins.get(cell, false)[0], cell)).collect();
    cells.sort_by(|x, y| x.0.total_cmp(&y.0));
    let (mut runs, mut rest) = (Vec::new(), &cells[..]);
    while let Some(&(start, _)) = rest.first() {
        let run;
        (run, rest) = rest.split_at(rest.partition_point(|cell| cell.0 - start <= spacing).max(1));
        runs.push((run, 0.0));
    }
    if runs.len() > MOST_PLACES {
        for (run, excess) in &mut runs {
            let (mut rows, mut ratio) = (0.0, 0.0);
            for &(_, cell) in *run {
                let height = (-log_densities.get(cell, 0)).min(200.0).exp()
                    / (sd * sd + data.bins.get(cell, false)[1]).sqrt();
                rows += data.bins.counts.get(cell, 0);
                ratio += data.bins.counts.get(cell, 0) * height;
            }
            // A good fit gives a ratio of about 0.8, the spacing.
            *excess = rows * (ratio / 0.8).ln();
        }
        runs.sort_by(|x, y| y.1.total_cmp(&x.1));
        runs.truncate(MOST_PLACES);
    }
    runs.into_iter().map(|(run, _)| run[run.len() / 2].0).collect()
}

/// Finds each addition's best share ε and its gain Σ n ln(1 + ε(φ/f − 1)).
struct ShareSearch<'a> {
    data: &'a Binned,
    centred: bool,
    log_densities: &'a Columns,
    additions: &'a mut [Addition],
}

impl Vectorised for ShareSearch<'_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd, const D: usize>(self, simd: S) {
        let (data, zero) = (self.data, Lanes::splat(simd, 0.0));
        let mut cells = vec![(zero, zero); data.len().div_ceil(Lanes::<S>::COUNT)];
        for addition in self.additions {
            for (index, (count, excess)) in cells.iter_mut().enumerate() {
                let cell = index * Lanes::<S>::COUNT;
                let [value, noise] = data.bins.load(simd, cell, self.centred);
                let root_precision = (noise + addition.sd * addition.sd).recip_sqrt();
                let whitened = (value - addition.centre) * root_precision;
                let log_ratio =
                    (whitened * whitened * -0.5 - self.log_densities.load(simd, cell, 0)).min(200.0);
                *excess = (log_ratio.exp() * root_precision).mul_add(data.rows, -1.0);
                *count = data.bins.counts.load(simd, cell, 0);
            }
            let [mut low, mut high] = [0.3 / data.rows, 0.6];
            if slope(&cells, low) <= 0.0 {
                continue;
            }
            for _ in 0..5 {
                let middle = (low * high).sqrt();
                *(if slope(&cells, middle) > 0.0 { &mut low } else { &mut high }) = middle;
            }
            addition.share = (low * high).sqrt();
            let mut gain = zero;
            for &(count, excess) in &cells {
                gain = count.mul_add(excess.mul_add(addition.share, 1.0).ln(), gain);
            }
            addition.gain = gain.sum();
        }
    }
}

#[inline(always)]
fn slope<S: Simd>(cells: &[(Lanes<S>, Lanes<S>)], share: f64) -> f64 {
    let mut slope = cells[0].0.constant(0.0);
    for &(count, excess) in cells {
        slope += count * excess / excess.mul_add(share, 1.0);
    }
    slope.sum()
}
