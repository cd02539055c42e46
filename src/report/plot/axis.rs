//! An axis: its range, its ticks, and where a value falls along it.

use crate::wording::with_unit;

/// A plot reads best with about this many ticks on an axis.
const TICKS: f64 = 6.0;

/// The share of a range that is left empty at each end, so that no dot sits on the frame.
const MARGIN: f64 = 0.04;

#[derive(Clone, Debug)]
pub struct Tick {
    pub value: f64,
    pub label: String,
}

#[derive(Clone, Debug)]
pub struct Axis {
    pub title: String,
    pub low: f64,
    pub high: f64,
    pub ticks: Vec<Tick>,
    logarithmic: bool,
}

impl Axis {
    /// A linear axis that ends exactly at `low` and `high`.
    pub fn exact(title: impl Into<String>, (low, high): (f64, f64)) -> Self {
        let (low, high) = widened((low, high));
        Self { title: title.into(), low, high, ticks: round_ticks(low, high), logarithmic: false }
    }

    /// A linear axis with a margin round `range`.
    pub fn around(title: impl Into<String>, range: (f64, f64)) -> Self {
        let (low, high) = widened(range);
        let margin = MARGIN * (high - low);
        Self::exact(title, (low - margin, high + margin))
    }

    /// A logarithmic axis with a margin round a positive range.
    pub fn logarithmic(title: impl Into<String>, (low, high): (f64, f64)) -> Self {
        let margin = (high / low).powf(MARGIN).max(1.001);
        let (low, high) = (low / margin, high * margin);
        let ticks = if high / low < 8.0 { round_ticks(low, high) } else { decade_ticks(low, high) };
        Self { title: title.into(), low, high, ticks, logarithmic: true }
    }

    /// An axis with the labels at 0, −1, −2, …, so that they read from the top down.
    pub fn list(labels: impl IntoIterator<Item = String>) -> Self {
        let ticks: Vec<_> =
            labels.into_iter().enumerate().map(|(i, label)| Tick { value: -(i as f64), label }).collect();
        Self { title: String::new(), low: 0.3 - ticks.len() as f64, high: 0.7, ticks, logarithmic: false }
    }

    /// 0 at the low end and 1 at the high end.
    pub fn fraction(&self, value: f64) -> f64 {
        if self.logarithmic {
            (value / self.low).ln() / (self.high / self.low).ln()
        } else {
            (value - self.low) / (self.high - self.low)
        }
    }

    /// `steps + 1` values from end to end, evenly spaced on the page.
    pub fn grid(&self, steps: usize) -> Vec<f64> {
        let at = |fraction: f64| match self.logarithmic {
            true => self.low * (self.high / self.low).powf(fraction),
            false => self.low + (self.high - self.low) * fraction,
        };
        (0..=steps).map(|i| at(i as f64 / steps as f64)).collect()
    }

    pub fn contains(&self, value: f64) -> bool {
        (self.low..=self.high).contains(&value)
    }
}

/// The same range, or one round it if it is empty or too narrow for `f64` to divide.
fn widened((low, high): (f64, f64)) -> (f64, f64) {
    if !(low.is_finite() && high.is_finite()) || (low == 0.0 && high == 0.0) {
        return (-1.0, 1.0);
    }
    let size = low.abs().max(high.abs());
    if high - low > 1e-13 * size { (low, high) } else { (low - 0.1 * size, high + 0.1 * size) }
}

/// Ticks at multiples of 1, 2 or 5 times a power of ten.
fn round_ticks(low: f64, high: f64) -> Vec<Tick> {
    let ticks = |count: f64| {
        let ideal = (high - low) / count;
        let power = 10f64.powf(ideal.log10().floor());
        let step = power * [1.0, 2.0, 5.0].into_iter().find(|m| m * power * 1.4 >= ideal).unwrap_or(10.0);
        let multiples = (low / step).ceil() as i64..=(high / step).floor() as i64;
        multiples
            .map(|i| i as f64 * step)
            .map(|value| Tick { value, label: with_unit(value, step) })
            .collect()
    };
    let usual: Vec<Tick> = ticks(TICKS);
    // Long labels would run into each other.
    if usual.iter().any(|tick| tick.label.chars().count() > 6) { ticks(TICKS / 2.0) } else { usual }
}

/// Ticks at powers of ten, with 2 and 5 times each when there is room.
fn decade_ticks(low: f64, high: f64) -> Vec<Tick> {
    let decades = (high / low).log10();
    let multiples: &[f64] = if decades < 2.5 { &[1.0, 2.0, 5.0] } else { &[1.0] };
    (low.log10().floor() as i32..=high.log10().ceil() as i32)
        .step_by((decades / TICKS).ceil() as usize)
        .flat_map(|exponent| multiples.iter().map(move |m| m * 10f64.powi(exponent)))
        .filter(|value| (low..=high).contains(value))
        .map(|value| Tick { value, label: with_unit(value, value) })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(axis: &Axis) -> Vec<&str> {
        axis.ticks.iter().map(|tick| tick.label.as_str()).collect()
    }

    #[test]
    fn ticks_are_round_numbers() {
        assert_eq!(labels(&Axis::exact("", (-0.25, 0.32))), ["−0.2", "−0.1", "0", "0.1", "0.2", "0.3"]);
        assert_eq!(labels(&Axis::logarithmic("", (0.1, 6.0))), ["0.1", "0.2", "0.5", "1", "2", "5"]);
    }

    #[test]
    fn any_range_gets_a_few_distinct_ticks() {
        let spans = (-60..60).flat_map(|e| [1.0, 1.7, 2.9, 4.4, 7.5].map(|m| m * 10f64.powi(e)));
        for span in spans {
            for origin in [0.0, -0.4 * span, 1e3 * span, -1e11 * span, 1e17 * span] {
                let axis = Axis::around("", (origin, origin + span));
                let mut distinct = labels(&axis);
                distinct.dedup();
                assert!((2..=10).contains(&distinct.len()), "{axis:?}");
                assert_eq!(distinct.len(), axis.ticks.len(), "{axis:?}");
            }
        }
    }
}
