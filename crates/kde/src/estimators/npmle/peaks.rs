//! The peaks of the gradient function D(θ) = Σ n N(y; θ, Σ)/f(y), where a new atom would help most.

use crate::data::points::Points;
use crate::density::e_step::EStep;
use crate::density::e_step::statistics::KernelStatistics;
use crate::density::mixture::{Kernel, Mixture};
use crate::error::Result;
use crate::estimators::tuning::npmle::SAME_PEAK;
use crate::numeric::columns::Columns;
use crate::numeric::linalg::{dot, moved};
use crate::progress::Progress;

pub struct Peak {
    pub place: Vec<f64>,
    /// D there. At the optimum it nowhere exceeds the number of rows.
    pub height: f64,
}

pub struct GradientFunction<'a> {
    pub points: &'a Points,
    /// ln f of each point.
    pub log_densities: &'a Columns,
    pub typical_noise: &'a [f64],
    /// A climb ends when it can gain no more than this.
    pub tolerance: f64,
    pub progress: &'a Progress,
}

struct Ascent {
    place: Vec<f64>,
    statistics: KernelStatistics,
    /// Levenberg–Marquardt damping: 1 gives a step of mean shift, which is safe but slow; 0 gives Newton's.
    damping: f64,
}

impl GradientFunction<'_> {
    /// The distinct peaks that are reached from `starts`, the highest first.
    pub fn climb(&self, starts: Vec<Vec<f64>>, most_steps: usize) -> Result<Vec<Peak>> {
        let statistics = self.evaluate(&starts)?;
        let ascents = starts.into_iter().zip(statistics).map(|(place, statistics)| Ascent {
            place,
            statistics,
            damping: 0.3,
        });
        let mut ascents: Vec<Ascent> = ascents.filter(|ascent| ascent.statistics.rows > 0.0).collect();
        let mut active: Vec<usize> = (0..ascents.len()).collect();
        for _ in 0..most_steps {
            let trials;
            (active, trials) = active
                .into_iter()
                .filter_map(|k| Some((k, self.step(&mut ascents[k])?)))
                .unzip::<_, _, _, Vec<_>>();
            if active.is_empty() {
                break;
            }
            for ((&k, statistics), place) in active.iter().zip(self.evaluate(&trials)?).zip(trials) {
                let ascent = &mut ascents[k];
                if statistics.rows > ascent.statistics.rows {
                    *ascent = Ascent { place, statistics, damping: ascent.damping / 8.0 };
                } else {
                    ascent.damping = (ascent.damping * 10.0).min(1.0);
                }
            }
            // Of ascents that have met, only the highest goes on.
            active.sort_by(|&x, &y| ascents[y].statistics.rows.total_cmp(&ascents[x].statistics.rows));
            active = self.distinct(active, |&k| &ascents[k].place);
        }
        ascents.sort_by(|x, y| y.statistics.rows.total_cmp(&x.statistics.rows));
        let peaks = self.distinct(ascents.iter().collect(), |ascent| &ascent.place).into_iter();
        Ok(peaks.map(|ascent| Peak { place: ascent.place.clone(), height: ascent.statistics.rows }).collect())
    }

    fn evaluate(&self, places: &[Vec<f64>]) -> Result<Vec<KernelStatistics>> {
        let atoms = Mixture::new(places.iter().map(|place| Kernel::atom(1.0, place.clone())).collect());
        let e_step = EStep::new(&atoms, self.points);
        Ok(e_step.statistics_against(Some(self.log_densities), places.len(), self.progress)?.kernels)
    }

    /// Where to try next; `None` at the top.
    fn step(&self, ascent: &mut Ascent) -> Option<Vec<f64>> {
        let statistics = &ascent.statistics;
        let probe = Kernel::atom(1.0, ascent.place.clone());
        let precision = statistics.mean_precision(&probe, self.typical_noise);
        let gradient: Vec<f64> = statistics.first.iter().map(|sum| sum / statistics.rows).collect();
        let mut scatter = statistics.second.clone().scaled(1.0 / statistics.rows);
        scatter.add_outer(-1.0, &gradient);
        loop {
            let curvature = precision.clone().plus(ascent.damping - 1.0, &scatter);
            let step = curvature.cholesky().map(|factor| factor.solve(&gradient));
            let is_short =
                |step: &Vec<f64>| ascent.damping >= 1.0 || dot(step, &precision.apply(step)) <= 1.0;
            match step.filter(is_short) {
                Some(step) => {
                    // A damped step understates the gain where D is flat, so damping tightens the test.
                    let promised = statistics.rows * dot(&gradient, &step) * (1.0 + 100.0 * ascent.damping);
                    return (promised > self.tolerance).then(|| moved(&ascent.place, 1.0, &step));
                }
                None if ascent.damping >= 1.0 => return None,
                None => ascent.damping = (ascent.damping * 3.0).clamp(1e-6, 1.0),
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
