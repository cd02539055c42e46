//! The data and the parameters of a 1-D fit, centred and in units of the typical noise.

use crate::data::summary::cells::{self, Cell};
use crate::density::mixture::{Kernel, Mixture};
use crate::numeric::columns::Columns;

/// Where the fit's 0 and 1 lie in the data's units.
#[derive(Clone, Copy)]
pub struct Frame {
    pub origin: f64,
    pub unit: f64,
    /// A low quantile of the noise sd: the finest detail that the data can show.
    pub detail: f64,
    /// The sd of a normal law with the values' interquartile range.
    pub spread: f64,
}

impl Frame {
    pub fn of(cells: &[Cell]) -> Self {
        let unit = cells::quantile(cells, 0.5, |cell| cell.noise).sqrt();
        let [low, origin, high] =
            [0.25, 0.5, 0.75].map(|share| cells::quantile(cells, share, |cell| cell.value));
        let detail = cells::quantile(cells, 0.1, |cell| cell.noise).sqrt() / unit;
        Self { origin, unit, detail, spread: (high - low) / 1.349 / unit }
    }

    pub fn position(&self, value: f64) -> f64 {
        (value - self.origin) / self.unit
    }

    pub fn variance(&self, bump: &Bump) -> f64 {
        (self.detail * bump.width.sinh()).powi(2)
    }

    pub fn bump(&self, rows: f64, centre: f64, sd: f64, pin: Pin) -> Bump {
        Bump { log_rows: rows.ln(), centre, width: (sd / self.detail).asinh(), pin }
    }

    pub fn mixture(&self, shape: &Shape) -> Mixture {
        let kernel = |bump: &Bump| {
            let mean = if bump.pin == Pin::Free { self.origin + bump.centre * self.unit } else { 0.0 };
            Kernel::scalar(bump.rows(), mean, self.variance(bump) * self.unit * self.unit)
        };
        Mixture::new(shape.bumps.iter().map(kernel).collect()).normalised()
    }
}

/// Cells in rising order of value.
#[derive(Clone)]
pub struct Line {
    pub frame: Frame,
    pub values: Columns,
    pub noise: Columns,
    pub counts: Columns,
    /// The trend's u, for each cell.
    pub covariates: Columns,
    pub rows: f64,
}

impl Line {
    pub fn new(cells: &[Cell], frame: Frame, covariate: impl Fn(&Cell) -> f64) -> Self {
        let mut cells = cells.to_vec();
        cells.sort_by(|x, y| x.value.total_cmp(&y.value));
        let column = |entry: &dyn Fn(&Cell) -> f64| {
            let mut column = Columns::new(1);
            cells.iter().for_each(|cell| column.push(&[entry(cell)]));
            column
        };
        Self {
            frame,
            values: column(&|cell| frame.position(cell.value)),
            noise: column(&|cell| cell.effective_noise() / (frame.unit * frame.unit)),
            counts: Columns::from_values(cells.iter().map(|cell| cell.count)),
            covariates: column(&covariate),
            rows: cells::total(&cells),
        }
    }

    pub fn len(&self) -> usize {
        self.values.rows()
    }

    pub fn range(&self) -> [f64; 2] {
        [self.values.get(0, 0), self.values.get(self.len() - 1, 0)]
    }
}

/// Which of a kernel's parameters are held, because zero is special in effect sizes.
#[derive(Clone, Copy, PartialEq)]
pub enum Pin {
    Free,
    /// Its centre is at 0.
    Centred,
    /// It is a point at 0.
    Spike,
}

impl Pin {
    /// Which of (log rows, centre, width) may move.
    pub fn moves(self) -> [bool; 3] {
        [true, self == Self::Free, self != Self::Spike]
    }
}

/// One kernel.
#[derive(Clone, Copy)]
pub struct Bump {
    /// ln of the rows that it holds. These need not sum to the total; the objective sees to that.
    pub log_rows: f64,
    pub centre: f64,
    /// The sd is `detail`·sinh(width): linear near 0, which it can reach, and logarithmic far out.
    pub width: f64,
    pub pin: Pin,
}

impl Bump {
    pub fn rows(&self) -> f64 {
        self.log_rows.exp()
    }
}

/// A trend in the fit's units.
#[derive(Clone, Copy, Default)]
pub struct Slopes {
    pub pivot: f64,
    /// Shift and stretch.
    pub values: [f64; 2],
    pub moves: [bool; 2],
}

#[derive(Clone, Default)]
pub struct Shape {
    pub bumps: Vec<Bump>,
    pub slopes: Slopes,
}

impl Shape {
    pub fn new(bumps: Vec<Bump>) -> Self {
        Self { bumps, slopes: Slopes::default() }
    }

    pub fn has_trend(&self) -> bool {
        self.slopes.moves.contains(&true)
    }

    pub fn spike(&self) -> Option<&Bump> {
        self.bumps.iter().find(|bump| bump.pin == Pin::Spike)
    }
}
