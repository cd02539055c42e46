//! The data of a 1-D fit: weighted cells with their likelihood.

use super::component::Component;
use super::interface::{Geometry, Likelihood};
use super::placement::Placement;
use super::terms::{Tabulate, Tabulation};
use super::units::Units;
use crate::data::cells::Cell;
use crate::density::scaling::Scaling;
use crate::numeric::columns::Columns;
use crate::numeric::simd::{Level, WIDEST};

/// The mean square of ln of the noise variance, about its median, below which it counts as one for all rows.
const EVEN_NOISE: f64 = 0.02;

/// A cell as a normal observation of the kernels. It only guides the search.
#[derive(Clone, Copy)]
pub struct Rough {
    pub rows: f64,
    pub value: f64,
    pub noise: f64,
    /// Its likelihood at the true value that suits it best.
    pub peak: f64,
    /// Where 0 lies for it, which a trend moves.
    pub zero: f64,
}

/// What 0 is to the true values.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Zero {
    /// Nothing special, or out of reach.
    Ordinary,
    /// Some may be exactly 0.
    Possible,
    /// The values also lie on both sides of it, so fits that are built around it are worth trying.
    Spanned,
}

pub struct Binned {
    likelihood: Box<dyn Tabulate>,
    pub level: Level,
    pub units: Units,
    pub rough: Vec<Rough>,
    /// The rows of each cell, and of all.
    pub weights: Columns,
    pub rows: f64,
    /// The first cell of each group of [`WIDEST`].
    pub groups: Vec<usize>,
    pub zero: Zero,
    /// Whether a trend has shifted the cells, so that 0 lies at another place in each.
    pub is_shifted: bool,
    placements: Columns,
    noise_powers: Columns,
    /// If only some rows were listed: cells whose likelihood is the chance of that. A fit divides by it.
    pub listing: Option<Box<Binned>>,
    /// The rows that a Dirichlet prior gives to the atom at 0. If there are any, every fit has an atom.
    pub null_rows: f64,
}

impl Binned {
    pub fn new(likelihood: impl Likelihood, rough: Vec<Rough>, units: Units, zero: Zero) -> Self {
        Self {
            likelihood: Box::new(likelihood),
            level: Level::best(),
            units,
            weights: Columns::from_values(rough.iter().map(|cell| cell.rows)),
            rows: rough.iter().map(|cell| cell.rows).sum(),
            groups: (0..rough.len()).step_by(WIDEST).collect(),
            rough,
            zero,
            is_shifted: false,
            placements: Columns::new(0),
            noise_powers: Columns::new(0),
            listing: None,
            null_rows: 0.0,
        }
    }

    /// Under a trend, which gives a placement for each cell. The units stay as they are.
    pub fn placed(mut self, placements: impl IntoIterator<Item = Placement>) -> Self {
        self.placements = Columns::new(6);
        for (cell, placement) in self.rough.iter_mut().zip(placements) {
            let Placement { shift, scale, variance_factor, added_variance, .. } = placement;
            (cell.value, cell.zero) = ((cell.value - shift) / scale, -shift / scale);
            cell.noise = (cell.noise + added_variance) / variance_factor;
            self.is_shifted |= shift != 0.0 && self.zero != Zero::Ordinary;
            self.placements.push(&placement.columns());
        }
        self
    }

    /// Lets kernels have an [exponent](Component::exponent), unless the noise is too even for that to matter.
    pub fn with_exponents(mut self) -> Self {
        let uneven_rows: f64 =
            self.rough.iter().map(|cell| cell.rows * cell.noise.ln().powi(2).min(1.0)).sum();
        if self.zero == Zero::Ordinary || uneven_rows < EVEN_NOISE * self.rows {
            return self;
        }
        self.listing = self.listing.map(|listing| Box::new(listing.with_exponents()));
        self.noise_powers = Columns::new(2);
        for sd in self.rough.iter().map(|cell| cell.noise.sqrt()) {
            self.noise_powers.push(&[sd.sqrt(), sd]);
        }
        self
    }

    /// How kernels with this exponent follow the standard error, in the data's units.
    pub fn scaling(&self, exponent: f64) -> Scaling {
        let cell =
            |rough: &Rough| Cell { count: rough.rows, value: rough.value, spread: 0.0, noise: rough.noise };
        Scaling::of(exponent, self.units.unit, &Vec::from_iter(self.rough.iter().map(cell)))
    }

    pub fn has_exponents(&self) -> bool {
        self.noise_powers.width() > 0
    }

    /// Fills the first rows of `table` with the kernel's terms for these groups of cells.
    pub fn tabulate(&self, component: &Component, groups: &[usize], table: &mut Columns) {
        let (placements, noise_powers) = (&self.placements, &self.noise_powers);
        self.likelihood
            .tabulate(self.level, Tabulation { component, groups, placements, noise_powers, table });
    }

    pub fn geometry(&self, centre: f64) -> Geometry {
        self.likelihood.geometry(centre)
    }

    /// The sd of the finest detail that the data can show around a centre.
    pub fn detail(&self, centre: f64) -> f64 {
        self.units.detail * self.geometry(centre).noise.sqrt()
    }

    /// What the rows of a kernel would be if their true values were 0, or as good as 0.
    pub fn zeros_of(&self, kernel: &Component) -> Option<Component> {
        if self.zero != Zero::Ordinary {
            return Some(Component::spike(kernel.rows()));
        }
        self.geometry(kernel.centre).negligible.map(|[centre, variance]| Component {
            centre,
            variance,
            ..*kernel
        })
    }

    /// With a variance that the likelihood allows.
    pub fn confined(&self, component: Component) -> Component {
        let [least, most] = self.geometry(component.centre).variances;
        Component { variance: component.variance.clamp(least, most), ..component }
    }

    /// The cell as kernels with this exponent see it.
    pub fn rough_under(&self, exponent: f64, cell: usize) -> Rough {
        let rough = self.rough[cell];
        if exponent == 0.0 {
            return rough;
        }
        let power = self.noise_powers.get(cell, usize::from(exponent == 1.0));
        Rough { value: rough.value / power, noise: rough.noise / (power * power), ..rough }
    }

    pub fn len(&self) -> usize {
        self.rough.len()
    }

    pub fn is_empty(&self) -> bool {
        self.rough.is_empty()
    }
}
