//! The peaks of the gradient function D(θ) = Σ n N(y; θ, Σ)/f(y), where a new atom would help most.

use crate::data::points::Points;
use crate::density::e_step::{KernelStatistics, SufficientStatistics};
use crate::density::mixture::{Kernel, Mixture};
use crate::error::Result;
use crate::numeric::columns::Columns;
use crate::numeric::linalg::{dot, moved};
use crate::progress::Progress;

/// Peaks nearer than this are the same one, in noise sds.
const SAME_PEAK: f64 = 0.1;

pub struct Peak {
    pub place: Vec<f64>,
    /// D there. At the optimum it nowhere exceeds the number of rows.
    pub height: f64,
}

pub struct Landscape<'a> {
    pub points: &'a Points,
    /// ln f of each point.
    pub log_densities: &'a Columns,
    pub typical_noise: &'a [f64],
    /// A climb ends when it can gain no more than this.
    pub tolerance: f64,
    pub progress: &'a Progress,
}

struct Climber {
    place: Vec<f64>,
    tally: KernelStatistics,
    /// 1 gives a step of mean shift, which is safe but slow; 0 gives Newton's.
    caution: f64,
}

impl Landscape<'_> {
    /// The distinct peaks that are reached from `starts`, the highest first.
    pub fn climb(&self, starts: Vec<Vec<f64>>, most_steps: usize) -> Result<Vec<Peak>> {
        let statistics = self.survey(&starts);
        let climbers =
            starts.into_iter().zip(statistics).map(|(place, tally)| Climber { place, tally, caution: 0.3 });
        let mut climbers: Vec<Climber> = climbers.filter(|climber| climber.tally.rows > 0.0).collect();
        let mut active: Vec<usize> = (0..climbers.len()).collect();
        for _ in 0..most_steps {
            self.progress.check()?;
            let trials;
            (active, trials) = active
                .into_iter()
                .filter_map(|k| Some((k, self.step(&mut climbers[k])?)))
                .unzip::<_, _, _, Vec<_>>();
            if active.is_empty() {
                break;
            }
            for ((&k, tally), place) in active.iter().zip(self.survey(&trials)).zip(trials) {
                let climber = &mut climbers[k];
                if tally.rows > climber.tally.rows {
                    *climber = Climber { place, tally, caution: climber.caution / 8.0 };
                } else {
                    climber.caution = (climber.caution * 10.0).min(1.0);
                }
            }
            // One that has caught up with a higher climber has nothing of its own to find.
            active.sort_by(|&x, &y| climbers[y].tally.rows.total_cmp(&climbers[x].tally.rows));
            active = self.distinct(active, |&k| &climbers[k].place);
        }
        climbers.sort_by(|x, y| y.tally.rows.total_cmp(&x.tally.rows));
        let peaks = self.distinct(climbers.iter().collect(), |climber| &climber.place).into_iter();
        Ok(peaks.map(|climber| Peak { place: climber.place.clone(), height: climber.tally.rows }).collect())
    }

    fn survey(&self, places: &[Vec<f64>]) -> Vec<KernelStatistics> {
        let probes = Mixture::new(places.iter().map(|place| Kernel::atom(1.0, place.clone())).collect());
        SufficientStatistics::against(&probes, self.points, Some(self.log_densities)).kernels
    }

    /// Where to try next; `None` at the top.
    fn step(&self, climber: &mut Climber) -> Option<Vec<f64>> {
        let tally = &climber.tally;
        let probe = Kernel::atom(1.0, climber.place.clone());
        let precision = tally.mean_precision(&probe, self.typical_noise);
        let gradient: Vec<f64> = tally.first.iter().map(|pull| pull / tally.rows).collect();
        let mut scatter = tally.second.clone().scaled(1.0 / tally.rows);
        scatter.add_outer(-1.0, &gradient);
        loop {
            let curvature = precision.clone().plus(climber.caution - 1.0, &scatter);
            let step = curvature.cholesky().map(|factor| factor.solve(&gradient));
            let is_short =
                |step: &Vec<f64>| climber.caution >= 1.0 || dot(step, &precision.apply(step)) <= 1.0;
            match step.filter(is_short) {
                Some(step) => {
                    // Caution hides gain where the top is flat, so it tightens the test.
                    let promised = tally.rows * dot(&gradient, &step) * (1.0 + 100.0 * climber.caution);
                    return (promised > self.tolerance).then(|| moved(&climber.place, 1.0, &step));
                }
                None if climber.caution >= 1.0 => return None,
                None => climber.caution = (climber.caution * 3.0).clamp(1e-6, 1.0),
            }
        }
    }

    /// Keeps the first of any that share a place.
    fn distinct<'p, T>(&self, all: Vec<T>, place: impl Fn(&T) -> &'p Vec<f64>) -> Vec<T> {
        let same = |x: &[f64], y: &[f64]| {
            x.iter().zip(y).zip(self.typical_noise).all(|((x, y), sd)| (x - y).abs() < SAME_PEAK * sd)
        };
        let mut kept: Vec<T> = Vec::new();
        for one in all {
            if !kept.iter().any(|other| same(place(&one), place(other))) {
                kept.push(one);
            }
        }
        kept
    }
}
