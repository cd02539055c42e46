//! Starting shapes with more kernels than a fit has: by splitting one, or by adding where it fits worst.

use super::newton::Optimum;
use super::shape::{Bump, Line, Pin, Shape};
use crate::numeric::columns::Columns;
use crate::numeric::simd::{Lanes, Level, Simd, Vectorised};

/// Places that are tried for a new kernel of one width.
const MOST_PLACES: usize = 48;
/// New kernels that each gain this much log-likelihood are added together, if they lie apart.
const CERTAIN_GAIN: f64 = 10.0;
/// Each trial width is this many times the last.
const WIDTH_RATIO: f64 = 3.0;

/// `pin` is that of the new kernels: free, or centred on 0.
pub fn starts(line: &Line, fit: &Optimum, pin: Pin) -> Vec<Shape> {
    let misfits: Vec<Misfit> = (0..fit.shape.bumps.len()).filter_map(|k| Misfit::of(line, fit, k)).collect();
    let worst = |measure: fn(&Misfit) -> f64| misfits.iter().max_by(|x, y| measure(x).total_cmp(&measure(y)));
    let split = |misfit: &Misfit, parts: [[f64; 3]; 2]| {
        let (mut shape, sd) = (fit.shape.clone(), misfit.sd);
        let bump = shape.bumps.swap_remove(misfit.k);
        let part = |[share, offset, scale]: [f64; 3]| {
            line.frame.bump(share * bump.rows(), bump.centre + offset * sd, scale * sd, bump.pin)
        };
        shape.bumps.extend(parts.map(part));
        shape
    };
    let side_by_side = worst(|misfit| misfit.skew.hypot(misfit.kurtosis.min(0.0)))
        .filter(|_| pin == Pin::Free)
        .map(|misfit| split(misfit, [[0.5, -0.75, 0.6], [0.5, 0.75, 0.6]]));
    let nested = worst(|misfit| misfit.kurtosis + misfit.skew.abs() / 2.0)
        .map(|misfit| split(misfit, [[0.7, 0.0, 0.55], [0.3, 0.0, 1.7]]));
    [with_additions(line, fit, pin), side_by_side, nested].into_iter().flatten().collect()
}

/// How far a kernel's rows are from normal, in standard errors.
struct Misfit {
    k: usize,
    sd: f64,
    skew: f64,
    kurtosis: f64,
}

impl Misfit {
    fn of(line: &Line, fit: &Optimum, k: usize) -> Option<Self> {
        let (bump, hermite) = (&fit.shape.bumps[k], fit.likelihood.hermite[k]);
        let (variance, rows) = (line.frame.variance(bump), hermite[0]);
        let total = variance + 1.0;
        // Splitting a kernel that is nearly a point would give two that say the same.
        let room = variance / total;
        (bump.pin != Pin::Spike && rows > 2.0).then(|| Self {
            k,
            sd: variance.sqrt().max(0.3 * line.frame.detail),
            skew: room * hermite[3] * total * total.sqrt() / (6.0 * rows).sqrt(),
            kurtosis: room * hermite[4] * total * total / (24.0 * rows).sqrt(),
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

fn with_additions(line: &Line, fit: &Optimum, pin: Pin) -> Option<Shape> {
    let detrended;
    let line = if fit.shape.has_trend() {
        detrended = without_trend(line, &fit.shape);
        &detrended
    } else {
        line
    };
    let (frame, log_densities) = (&line.frame, &fit.likelihood.log_densities);
    let [low, high] = line.range();
    // Widths that the data cannot tell apart are skipped when they span many decades.
    let ratio = WIDTH_RATIO.max(((high - low) / frame.detail).powf(1.0 / 12.0));
    let wider =
        std::iter::successors(Some(frame.detail), |sd| Some(sd * ratio)).take_while(|&sd| sd < high - low);
    let mut additions = Vec::new();
    for sd in std::iter::once(0.2 * frame.detail).chain(wider) {
        let centres =
            if pin == Pin::Free { places(line, log_densities, sd) } else { vec![frame.position(0.0)] };
        additions.extend(centres.into_iter().map(|centre| Addition { centre, sd, share: 0.0, gain: 0.0 }));
    }
    Level::best().run_as::<1, _>(Trying { line, log_densities, additions: &mut additions });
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
    let mut shape = fit.shape.clone();
    let added: f64 = chosen.iter().map(|addition| addition.share).sum();
    shape.bumps.iter_mut().for_each(|bump| bump.log_rows += (1.0 - added).max(0.1).ln());
    let bump = |new: &Addition| -> Bump { frame.bump(new.share * line.rows, new.centre, new.sd, pin) };
    shape.bumps.extend(chosen.iter().map(bump));
    Some(shape)
}

fn without_trend(line: &Line, shape: &Shape) -> Line {
    let (mut plain, slopes) = (line.clone(), shape.slopes);
    for cell in 0..line.len() {
        let u = line.covariates.get(cell, 0);
        let shrink = (-slopes.values[1] * u).exp();
        let offset = line.values.get(cell, 0) - slopes.pivot - slopes.values[0] * u;
        plain.values.set(cell, 0, slopes.pivot + offset * shrink);
        plain.noise.set(cell, 0, line.noise.get(cell, 0) * shrink * shrink);
    }
    plain
}

/// Centres for a new kernel of this sd: those of the stretches where rows most exceed the fit.
fn places(line: &Line, log_densities: &Columns, sd: f64) -> Vec<f64> {
    let spacing = 0.8 * sd.hypot(line.frame.detail);
    let mut cells: Vec<(f64, usize)> = (0..line.len()).map(|cell| (line.values.get(cell, 0), cell)).collect();
    cells.sort_by(|x, y| x.0.total_cmp(&y.0));
    let (mut stretches, mut rest) = (Vec::new(), &cells[..]);
    while let Some(&(start, _)) = rest.first() {
        let stretch;
        (stretch, rest) = rest.split_at(rest.partition_point(|cell| cell.0 - start <= spacing));
        stretches.push((stretch, 0.0));
    }
    if stretches.len() > MOST_PLACES {
        for (stretch, excess) in &mut stretches {
            let (mut rows, mut ratio) = (0.0, 0.0);
            for &(_, cell) in *stretch {
                let height = (-log_densities.get(cell, 0)).min(200.0).exp()
                    / (sd * sd + line.noise.get(cell, 0)).sqrt();
                rows += line.counts.get(cell, 0);
                ratio += line.counts.get(cell, 0) * height;
            }
            // A good fit gives a ratio of about 0.8, the spacing.
            *excess = rows * (ratio / 0.8).ln();
        }
        stretches.sort_by(|x, y| y.1.total_cmp(&x.1));
        stretches.truncate(MOST_PLACES);
    }
    stretches.into_iter().map(|(stretch, _)| stretch[stretch.len() / 2].0).collect()
}

/// Finds each addition's best share ε and its gain Σ n ln(1 + ε(φ/f − 1)).
struct Trying<'a> {
    line: &'a Line,
    log_densities: &'a Columns,
    additions: &'a mut [Addition],
}

impl Vectorised for Trying<'_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd, const D: usize>(self, simd: S) {
        let (line, zero) = (self.line, Lanes::splat(simd, 0.0));
        let mut cells = vec![(zero, zero); line.len().div_ceil(Lanes::<S>::COUNT)];
        for addition in self.additions {
            for (index, (count, excess)) in cells.iter_mut().enumerate() {
                let cell = index * Lanes::<S>::COUNT;
                let root_precision =
                    (line.noise.load(simd, cell, 0) + addition.sd * addition.sd).recip_sqrt();
                let whitened = (line.values.load(simd, cell, 0) - addition.centre) * root_precision;
                let log_ratio =
                    (whitened * whitened * -0.5 - self.log_densities.load(simd, cell, 0)).min(200.0);
                *excess = (log_ratio.exp() * root_precision).mul_add(line.rows, -1.0);
                *count = line.counts.load(simd, cell, 0);
            }
            let [mut low, mut high] = [0.3 / line.rows, 0.6];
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
