//! The model X = m + s·Z of a row whose prior is shifted by m and stretched by s, where Z is a mixture.
//!
//! A kernel of Z that is centred at 0 is stretched but never shifted, so an effect of 0 stays 0.

use rayon::prelude::*;

use crate::data::summary::cells::{Cell, Pooling};
use crate::density::trend::predictor::Effect;
use crate::estimators::regression::additive::Working;
use crate::estimators::tuning::regression::LEAST_OBSERVED_INFORMATION;
use crate::fit::tuning::ATOM_REACH;
use crate::likelihood::placement::Placement;
use crate::likelihood::units::Units;
use crate::likelihood::{Binned, Component};
use foldhash::HashMap;

/// Cells in one parallel task.
const TASK: usize = 2048;

/// A cell as free kernels see it, and as those that are centred at 0 do.
pub type Views = [Cell; 2];

/// Cells that are near 0 are pooled only if they are alike in both views.
pub fn shifted(cells: &[Views], pooling: Pooling, units: Option<Units>) -> Binned {
    let (mut near, mut far, mut places) = (Vec::<Views>::new(), Vec::new(), HashMap::default());
    for views in cells {
        if views[1].value.powi(2) > ATOM_REACH.powi(2) * views[1].noise {
            far.push(views[0]);
            continue;
        }
        let band = (views[0].noise.log2() / 2.0 * pooling.bands_per_octave).round();
        let width = pooling.width * (band / pooling.bands_per_octave).exp2();
        let key = [band, views[0].value / width, views[1].value / width].map(|x| x.round() as i64);
        let place = *places.entry(key).or_insert(near.len());
        match near.get_mut(place) {
            Some(pooled) => pooled.iter_mut().zip(views).for_each(|(pooled, view)| pooled.absorb(view)),
            None => near.push(*views),
        }
    }
    let out_of_reach = |cell: Cell| [cell, Cell { value: 1e3 * cell.effective_noise().sqrt(), ..cell }];
    near.extend(pooling.apply(&far).into_iter().map(out_of_reach));
    near.sort_by(|x, y| x[0].value.total_cmp(&y[0].value));
    let [free, from_zero] = [0, 1].map(|view| Vec::from_iter(near.iter().map(|views| views[view])));
    let units = units.unwrap_or_else(|| Units::of(&free));
    let placement = |[free, from_zero]: &Views| Placement {
        shift: (from_zero.value - free.value) / units.unit,
        added_variance: units.noise(free.effective_noise()) - units.noise(from_zero.effective_noise()),
        ..Placement::NONE
    };
    Binned::normal(&from_zero, units).placed(near.iter().map(placement))
}

/// The cell as an observation of Z. An uncertain shift is so much more noise.
pub fn standardised(cell: &Cell, shift: Effect, log_stretch: f64) -> Views {
    let shrink = (-log_stretch).exp();
    let [spread, noise, added] =
        [cell.spread, cell.noise, shift.variance].map(|variance| variance * shrink * shrink);
    let from_zero = Cell { count: cell.count, value: cell.value * shrink, spread, noise };
    [Cell { value: (cell.value - shift.value) * shrink, noise: noise + added, ..from_zero }, from_zero]
}

/// What one row of a cell says of m and of ln s.
pub struct Evidence {
    /// ln p, less a constant.
    pub log_density: f64,
    pub shift: Working,
    pub stretch: Working,
}

/// `place` gives a cell's m and ln s.
pub fn evidence(
    cells: &[Cell],
    components: &[Component],
    place: impl Fn(usize) -> (Effect, f64) + Sync,
) -> Vec<Evidence> {
    let log_total = components.iter().map(Component::rows).sum::<f64>().ln();
    let of_cell = |scratch: &mut Vec<[f64; 3]>, (index, cell): (usize, &Cell)| {
        let (shift, log_stretch) = place(index);
        let mut evidence = of_standardised(&standardised(cell, shift, log_stretch), components, scratch);
        let shrink = (-log_stretch).exp();
        evidence.log_density -= log_total + log_stretch;
        evidence.shift.score *= shrink;
        evidence.shift.information *= shrink * shrink;
        evidence
    };
    cells.par_iter().enumerate().with_min_len(TASK).map_init(Vec::new, of_cell).collect()
}

/// By Louis' identity, the information is the mean of the kernels' own, less the variance of their scores.
fn of_standardised(views: &Views, components: &[Component], scratch: &mut Vec<[f64; 3]>) -> Evidence {
    let seen = views.map(|cell| (cell.value, cell.effective_noise()));
    scratch.clear();
    scratch.extend(components.iter().map(|component| {
        let (value, noise) = seen[usize::from(component.is_centred())];
        let (residual, precision) = (value - component.centre, (noise + component.variance).recip());
        [component.log_rows - residual * residual * precision / 2.0, residual * precision, precision]
    }));
    let highest = scratch.iter().map(|kernel| kernel[0]).fold(f64::MIN, f64::max);
    // For m and for ln s: the sums of the kernels' scores, squared scores and informations.
    let (mut total, mut sums) = (0.0, [[0.0; 3]; 2]);
    for (&[exponent, z, precision], component) in scratch.iter().zip(components) {
        let (height, (m, c)) =
            ((exponent - highest).exp() * precision.sqrt(), (component.centre, component.variance));
        let shift = if component.is_centred() { [0.0; 2] } else { [z, precision] };
        let stretch = [m * z + c * (z * z - precision), precision * (m * m + 2.0 * c * c * precision)];
        total += height;
        for (sums, [score, information]) in sums.iter_mut().zip([shift, stretch]) {
            *sums =
                [sums[0] + height * score, sums[1] + height * score * score, sums[2] + height * information];
        }
    }
    let [shift, stretch] = sums.map(|sums| {
        let [score, square, complete] = sums.map(|sum| sum / total);
        Working {
            score,
            information: (complete - square + score * score).max(LEAST_OBSERVED_INFORMATION * complete),
        }
    });
    Evidence { log_density: highest + total.ln(), shift, stretch }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::likelihood::Constraint::{Centred, Free};

    #[test]
    fn scores_agree_with_finite_differences() {
        let components = [
            Component::spike(2.0),
            Component::new(3.0, 1.0, 0.7, Free),
            Component::new(1.0, 0.0, 2.0, Centred),
        ];
        let cell = [Cell { count: 1.0, value: 1.7, spread: 0.0, noise: 0.8 }];
        let at = |value, log_stretch| {
            evidence(&cell, &components, |_| (Effect { value, variance: 0.0 }, log_stretch)).remove(0)
        };
        let slope = |up: Evidence, down: Evidence| (up.log_density - down.log_density) / 2e-6;
        assert!((at(0.4, 0.3).shift.score - slope(at(0.400_001, 0.3), at(0.399_999, 0.3))).abs() < 1e-7);
        assert!((at(0.4, 0.3).stretch.score - slope(at(0.4, 0.300_001), at(0.4, 0.299_999))).abs() < 1e-7);
    }
}
