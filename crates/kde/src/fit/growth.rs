//! Starts with more kernels than a fit has: by splitting one, or by adding where it fits worst.

use super::conditional::{LARGEST_LOG_RATIO, density_ratio};
use super::expansion::Expansion;
use super::newton::Optimum;
use super::tuning::{CERTAIN_GAIN, MOST_PLACES, SPLIT, WIDTH_RATIO};
use crate::likelihood::terms::VALUE_COLUMNS;
use crate::likelihood::{Binned, Component, Constraint};
use crate::numeric::columns::Columns;
use crate::numeric::simd::{Lanes, Simd, Vectorised};

/// `constraint` is that of the new kernels: free, or centred at 0.
pub fn starts(data: &Binned, fit: &Optimum, constraint: Constraint) -> Vec<Vec<Component>> {
    let misfits = (0..fit.components.len()).filter_map(|k| Misfit::of(data, fit, k));
    let worst = misfits.filter(|_| constraint == Constraint::Free).max_by(|x, y| x.size.total_cmp(&y.size));
    let split = worst.map(|Misfit { k, sd, .. }| {
        let mut components = fit.components.clone();
        let whole = components.swap_remove(k);
        let half = |side: f64| {
            let centre = whole.centre + side * SPLIT[0] * sd;
            let half = Component::new(whole.rows() / 2.0, centre, SPLIT[1] * sd, whole.constraint);
            Component { exponent: whole.exponent, ..half }
        };
        components.extend([half(-1.0), half(1.0)]);
        components
    });
    [with_additions(data, fit, constraint), split].into_iter().flatten().collect()
}

/// How far a kernel's rows are from its own law, in the ways that two kernels side by side would mend.
struct Misfit {
    k: usize,
    sd: f64,
    /// Of their skewness and their lack of kurtosis, in standard errors.
    size: f64,
}

impl Misfit {
    fn of(data: &Binned, fit: &Optimum, k: usize) -> Option<Self> {
        let (component, [rows, .., third, fourth]) = (&fit.components[k], fit.expansion.sums[k]);
        let (variance, total) =
            (component.variance, component.variance + data.geometry(component.centre).noise);
        // Splitting a kernel that is nearly a point would give two that say the same.
        let signal_share = variance / total;
        let skewness = 2.0 * third * total * total.sqrt() / (6.0 * rows).sqrt();
        let kurtosis = 4.0 * fourth * total * total / (24.0 * rows).sqrt();
        (component.constraint != Constraint::Spike && rows > 2.0).then(|| Self {
            k,
            sd: variance.sqrt().max(0.3 * data.detail(component.centre)),
            size: signal_share * skewness.hypot(kurtosis.min(0.0)),
        })
    }
}

#[derive(Clone, Copy)]
struct Addition {
    /// With the weight of all rows.
    kernel: Component,
    /// Its best share, and what that gains, with the other kernels held.
    share: f64,
    gain: f64,
}

fn with_additions(data: &Binned, fit: &Optimum, constraint: Constraint) -> Option<Vec<Component>> {
    let mut order: Vec<usize> = (0..data.len()).collect();
    order.sort_by(|&x, &y| data.rough[x].value.total_cmp(&data.rough[y].value));
    let range = data.rough[order[order.len() - 1]].value - data.rough[order[0]].value;
    let (detail, widest) =
        (data.detail(data.units.median), data.geometry(data.units.median).variances[1].sqrt());
    // Widths that the data cannot tell apart are skipped when they span many decades.
    let ratio = WIDTH_RATIO.max((range / detail).powf(1.0 / 12.0));
    let wider =
        std::iter::successors(Some(detail), |sd| Some(sd * ratio)).take_while(|&sd| sd < range.min(widest));
    let mut additions = Vec::new();
    for sd in std::iter::once(0.2 * detail).chain(wider) {
        let centres = match constraint {
            Constraint::Free => places(data, &order, &fit.expansion.log_densities, sd),
            _ => vec![0.0],
        };
        let kernel = |centre| data.confined(Component::new(data.rows, centre, sd, constraint));
        additions.extend(centres.into_iter().map(|centre| Addition {
            kernel: kernel(centre),
            share: 0.0,
            gain: 0.0,
        }));
    }
    data.level.run_as::<1, _>(ShareSearch { data, fit: &fit.expansion, additions: &mut additions });
    additions.retain(|addition| addition.gain > 0.0);
    additions.sort_by(|x, y| y.gain.total_cmp(&x.gain));

    let mut chosen = vec![*additions.first()?];
    let width = |new: &Addition| (new.kernel.variance + data.geometry(new.kernel.centre).noise).sqrt();
    let apart =
        |x: &Addition, y: &Addition| (x.kernel.centre - y.kernel.centre).abs() > 1.75 * (width(x) + width(y));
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
    components
        .extend(chosen.iter().map(|new| Component { log_rows: (new.share * data.rows).ln(), ..new.kernel }));
    Some(components)
}

/// Centres for a new kernel of this sd: those of the runs where rows most exceed the fit. `order` sorts the cells by value.
fn places(data: &Binned, order: &[usize], log_densities: &Columns, sd: f64) -> Vec<f64> {
    let (mut runs, mut rest) = (Vec::new(), order);
    while let Some(start) = rest.first().map(|&cell| data.rough[cell].value) {
        let (spacing, run) = (0.8 * sd.hypot(data.detail(start)), rest);
        let length = rest.partition_point(|&cell| data.rough[cell].value - start <= spacing).max(1);
        runs.push((&run[..length], 0.0));
        rest = &run[length..];
    }
    if runs.len() > MOST_PLACES {
        for (run, excess) in &mut runs {
            let (mut rows, mut ratio) = (0.0, 0.0);
            for &cell in *run {
                let rough = data.rough[cell];
                let height = rough.peak / (1.0 + sd * sd / rough.noise).sqrt();
                rows += rough.rows;
                ratio += rough.rows * height * (-log_densities.get(cell, 0)).min(LARGEST_LOG_RATIO).exp();
            }
            // A good fit gives a ratio of about 0.8, the spacing.
            *excess = rows * (ratio / 0.8).ln();
        }
        runs.sort_by(|x, y| y.1.total_cmp(&x.1));
        runs.truncate(MOST_PLACES);
    }
    runs.into_iter().map(|(run, _)| data.rough[run[run.len() / 2]].value).collect()
}

/// Finds each addition's best share ε and its gain Σ n ln(1 + ε(f/p − 1)). The cells of a listing count negatively.
struct ShareSearch<'a> {
    data: &'a Binned,
    fit: &'a Expansion,
    additions: &'a mut [Addition],
}

impl Vectorised for ShareSearch<'_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd, const D: usize>(self, simd: S) {
        let Self { data, fit, additions } = self;
        let listing = data.listing.as_deref().map(|listing| (listing, &fit.log_listed, -1.0));
        let parts = Vec::from_iter([(data, &fit.log_densities, 1.0)].into_iter().chain(listing));
        let longest = parts.iter().map(|part| part.0.len()).fold(0, usize::max);
        let (mut cells, mut table) = (Vec::new(), Columns::zeros(VALUE_COLUMNS, longest));
        for addition in additions {
            cells.clear();
            for &(part, log_densities, sign) in &parts {
                part.tabulate(&addition.kernel, &part.groups, &mut table);
                for cell in (0..part.len()).step_by(Lanes::<S>::COUNT) {
                    let ratio = density_ratio(simd, &table, cell, log_densities.load(simd, cell, 0));
                    cells.push((part.weights.load(simd, cell, 0) * sign, ratio - 1.0));
                }
            }
            let [mut low, mut high] = [(0.3 * fit.log_listed_share.exp() / data.rows).min(0.3), 0.6];
            if slope(&cells, low) <= 0.0 {
                continue;
            }
            for _ in 0..5 {
                let middle = (low * high).sqrt();
                *(if slope(&cells, middle) > 0.0 { &mut low } else { &mut high }) = middle;
            }
            addition.share = (low * high).sqrt();
            let mut gain = Lanes::splat(simd, 0.0);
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::likelihood::tests::examples;

    #[test]
    fn the_share_search_finds_the_gain_of_a_direct_sum_at_every_level() {
        for example in examples() {
            let (data, name) = (&example.data, &example.name);
            let [old, kernel] =
                [-1.5, -0.5].map(|centre| Component::new(data.rows, centre, 0.4, Constraint::Free));
            let mut additions = [Addition { kernel, share: 0.0, gain: 0.0 }];
            let fit = &Expansion::of(data, &[old]);
            data.level.run_as::<1, _>(ShareSearch { data, fit, additions: &mut additions });
            let gain = |share: f64| {
                let with_share =
                    |(one, share): (Component, f64)| Component { log_rows: one.log_rows + share.ln(), ..one };
                example.log_likelihood(&[(old, 1.0 - share), (kernel, share)].map(with_share))
                    - example.log_likelihood(&[old])
            };
            let best = (1..=60).map(|percent| gain(f64::from(percent) / 100.0)).fold(0.0, f64::max);
            assert!((additions[0].gain - gain(additions[0].share)).abs() < 1e-7, "{name}");
            assert!(best > 0.0 && additions[0].gain > 0.9 * best, "{name}");
        }
    }
}
