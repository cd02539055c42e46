//! Data of every kind, each with its likelihood as a textbook prints it.

use libm::{erfc, lgamma};

use super::placement::Placement;
use super::units::Units;
use super::{Binned, Component, Constraint};
use crate::data::cells::Cell;
use crate::data::counts::{CountFamily, CountPoints};
use crate::data::points::{NoiseForm, Points};
use crate::density::counts::{CountKernel, CountMixture};
use crate::density::noise_law::{DfTrend, LEVELS, NoiseLaw};
use crate::listing::{Listing, Side};
use crate::numeric::simd::Level;

const CELLS: usize = 277;
const UNITS: Units =
    Units { origin: 0.0, unit: 1.0, median: 0.0, spread: 1.0, detail: 1.0, least_noise: 0.0 };

/// A cell's density under a kernel with this centre and variance.
type Printed = Box<dyn Fn(usize, f64, f64) -> f64>;

pub struct Example {
    pub name: String,
    pub data: Binned,
    density: Printed,
    /// A cell's chance of being listed.
    listed: Option<Printed>,
    is_placed: bool,
}

impl Example {
    /// Σ n ln Σₖ rowsₖ·fₖ, one number at a time.
    pub fn log_likelihood(&self, components: &[Component]) -> f64 {
        let mixed = |cell: usize, law: &Printed| -> f64 {
            let of_kernel = |one: &Component| {
                let placed = if self.is_placed { placement(cell) } else { Placement::NONE };
                let (power, is_free) =
                    (self.data.rough[cell].noise.powf(one.exponent / 2.0), !one.is_centred());
                let centre = f64::from(is_free) * (placed.shift + placed.scale * power * one.centre);
                let variance = placed.variance_factor * power * power * one.variance
                    + f64::from(is_free) * placed.added_variance;
                let log_weight = placed.log_weights[usize::from(one.constraint == Constraint::Spike)];
                (one.log_rows + log_weight).exp() * law(cell, centre, variance)
            };
            components.iter().map(of_kernel).sum()
        };
        let total: f64 = components.iter().map(Component::rows).sum();
        let listed_rows = self.data.listing.as_ref().map_or(0.0, |listing| listing.rows / self.data.rows);
        let of_cell = |cell| {
            mixed(cell, &self.density)
                / self.listed.as_ref().map_or(1.0, |law| (mixed(cell, law) / total).powf(listed_rows))
        };
        (0..CELLS).map(|cell| weight(cell) * of_cell(cell).ln()).sum()
    }
}

fn weight(cell: usize) -> f64 {
    0.5 * (1 + cell % 3) as f64
}

fn gaussian_cell(cell: usize) -> Cell {
    let i = cell as f64;
    Cell { count: weight(cell), value: 3.0 * i.sin(), spread: 0.0, noise: 1.5 + (7.0 * i).cos() }
}

fn count_and_size(cell: usize) -> (f64, f64) {
    ((cell * cell % 23) as f64, (23 + cell * 7 % 11) as f64)
}

fn placement(cell: usize) -> Placement {
    let i = cell as f64;
    Placement {
        shift: 0.5 * (3.0 * i).cos(),
        scale: 1.0 + 0.3 * i.cos(),
        variance_factor: 1.2 + 0.5 * (2.0 * i).sin(),
        added_variance: i / 2000.0,
        log_weights: [0.2 * i.sin(), -0.3 * i.sin()],
    }
}

fn normal(y: f64, centre: f64, variance: f64) -> f64 {
    (-(y - centre).powi(2) / variance / 2.0).exp() / variance.sqrt()
}

/// The chance of |y| > 1.5·se, or else of 0.2.
fn listed(cell: usize, centre: f64, variance: f64) -> f64 {
    let tail = |distance: f64| erfc(distance / (2.0 * (variance + gaussian_cell(cell).noise)).sqrt()) / 2.0;
    let cut = 1.5 * gaussian_cell(cell).noise.sqrt();
    0.2 + 0.8 * (tail(cut - centre) + tail(cut + centre))
}

/// The negative binomial or the beta-binomial law.
fn count_law(family: CountFamily, (y, n): (f64, f64), centre: f64, variance: f64) -> f64 {
    let [a, b] = CountKernel::new(1.0, centre, variance).parameters(family);
    let rising = |from: f64, steps: f64| lgamma(from + steps) - lgamma(from);
    let log = match family {
        CountFamily::Poisson => {
            rising(a, y) - lgamma(y + 1.0) + a * b.ln() + y * n.ln() - (a + y) * (b + n).ln()
        }
        CountFamily::Binomial => {
            rising(y + 1.0, n - y) - lgamma(n - y + 1.0) + rising(a, y) + rising(b, n - y) - rising(a + b, n)
        }
    };
    log.exp()
}

fn kinds() -> Vec<(&'static str, Binned, Printed, Option<Printed>)> {
    let cells: Vec<Cell> = (0..CELLS).map(gaussian_cell).collect();
    let known = || -> Printed {
        Box::new(|cell, m, c| normal(gaussian_cell(cell).value, m, c + gaussian_cell(cell).noise))
    };
    let mut points = Points::new(1, NoiseForm::Estimated);
    cells.iter().for_each(|cell| points.push(&[cell.value], &[cell.noise, 3.0], cell.count));
    let precisions = CountMixture::normalised(CountFamily::Poisson, vec![CountKernel::new(1.0, 0.0, 0.4)]);
    let levels =
        NoiseLaw::new(precisions, DfTrend { power: 0.0, range: [3.0; 2] }).levels(Level::best(), &points);
    let student = Binned::student(&cells, &levels, Some(UNITS));
    let over_levels: Printed = Box::new(move |cell, m, c| {
        let of_level = |j: usize| {
            levels.log_weights.get(cell, j).exp()
                * normal(gaussian_cell(cell).value, m, c + levels.points[j].noise.get(cell, 0))
        };
        (0..LEVELS).map(of_level).sum()
    });
    let points = |family| {
        let mut points = CountPoints::new(family);
        (0..CELLS).for_each(|cell| points.push(count_and_size(cell).0, count_and_size(cell).1, weight(cell)));
        points
    };
    let counts = |family| Binned::counts(&points(family));
    let listing = Listing { side: Side::Both, z: Some(1.5), value: None, df: None, others: 0.2 };
    let selected = || Binned::normal(&cells, UNITS).selected(Some(&listing), &cells, None);
    let above =
        |family, cut| counts(family).selected_counts(Some(&Listing::counts_above(cut)), &points(family));
    let chance_above = |family, cut: u32| -> Option<Printed> {
        let missing = move |cell, m, c| {
            (0..=cut).map(move |y| count_law(family, (y.into(), count_and_size(cell).1), m, c))
        };
        Some(Box::new(move |cell, m, c| 1.0 - missing(cell, m, c).sum::<f64>()))
    };
    let law =
        |family| -> Printed { Box::new(move |cell, m, c| count_law(family, count_and_size(cell), m, c)) };
    vec![
        ("normal", Binned::normal(&cells, UNITS), known(), None),
        ("normal with exponents", Binned::normal(&cells, UNITS).with_exponents(), known(), None),
        ("selected", selected(), known(), Some(Box::new(listed))),
        ("selected with exponents", selected().with_exponents(), known(), Some(Box::new(listed))),
        (
            "poisson above 2",
            above(CountFamily::Poisson, 2),
            law(CountFamily::Poisson),
            chance_above(CountFamily::Poisson, 2),
        ),
        (
            "binomial without zeros",
            above(CountFamily::Binomial, 0),
            law(CountFamily::Binomial),
            chance_above(CountFamily::Binomial, 0),
        ),
        ("student", student, over_levels, None),
        ("poisson", counts(CountFamily::Poisson), law(CountFamily::Poisson), None),
        ("binomial", counts(CountFamily::Binomial), law(CountFamily::Binomial), None),
    ]
}

/// At every level that the processor can run, with and without a trend.
pub fn examples() -> Vec<Example> {
    let mut examples = Vec::new();
    for (level, is_placed) in Level::available().into_iter().flat_map(|level| [(level, false), (level, true)])
    {
        for (kind, mut data, density, listed) in kinds() {
            if is_placed && (data.has_exponents() || listed.is_some()) {
                continue;
            }
            data.level = level;
            data.listing.iter_mut().for_each(|listing| listing.level = level);
            let data = if is_placed { data.placed((0..CELLS).map(placement)) } else { data };
            let name = format!("{kind}, {}, placed: {is_placed}", level.name());
            examples.push(Example { name, data, density, listed, is_placed });
        }
    }
    examples
}
