//! How a trend changes the kernels for one cell.

/// The kernel N(m, C) becomes N(shift + scale·m, variance_factor·C + added_variance), in the fit's units.
/// One that is centred at 0 is only stretched.
#[derive(Clone, Copy, Debug)]
pub struct Placement {
    pub shift: f64,
    pub scale: f64,
    pub variance_factor: f64,
    pub added_variance: f64,
    /// What is added to ln of the weight of a kernel that moves, and to that of one at 0.
    pub log_weights: [f64; 2],
}

impl Placement {
    pub const NONE: Self =
        Self { shift: 0.0, scale: 1.0, variance_factor: 1.0, added_variance: 0.0, log_weights: [0.0; 2] };

    pub(super) fn columns(&self) -> [f64; 6] {
        let [of_kernel, of_atom] = self.log_weights;
        [self.shift, self.scale, self.variance_factor, self.added_variance, of_kernel, of_atom]
    }
}
