//! A kernel of the prior, while it is being fitted.

/// Which of a kernel's parameters are held, because zero is special in effect sizes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Constraint {
    Free,
    /// Its centre is at 0.
    Centred,
    /// It is an atom at 0.
    Spike,
}

/// One kernel, in the fit's units.
#[derive(Clone, Copy, Debug)]
pub struct Component {
    /// ln of the rows that it holds. These need not sum to the total; the objective sees to that.
    pub log_rows: f64,
    pub centre: f64,
    pub variance: f64,
    pub constraint: Constraint,
    /// α in X = se^α·Z, where Z follows the kernel: 0, ½ or 1.
    pub exponent: f64,
}

impl Component {
    pub fn new(rows: f64, centre: f64, sd: f64, constraint: Constraint) -> Self {
        let centre = if constraint == Constraint::Free { centre } else { 0.0 };
        Self { log_rows: rows.ln(), centre, variance: sd * sd, constraint, exponent: 0.0 }
    }

    pub fn spike(rows: f64) -> Self {
        Self::new(rows, 0.0, 0.0, Constraint::Spike)
    }

    pub fn rows(&self) -> f64 {
        self.log_rows.exp()
    }

    #[inline(always)]
    pub fn is_centred(&self) -> bool {
        self.constraint != Constraint::Free
    }
}
