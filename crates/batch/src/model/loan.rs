//! A small group whose prior is just the hierarchy's, at its level.
//!
//! Thousands of such groups share one copy of the kernels, and their rows are denoised together. A group gets its own
//! copy, which gives the same bits, only when its model is asked for.

use std::sync::{Arc, OnceLock};

use crate::model::Model;
use crate::model::fit::Fit;

pub struct Loan {
    /// The fit of the hierarchy, whose last covariate is the group.
    pub from: Arc<Fit>,
    pub level: usize,
    whole: OnceLock<Box<Model>>,
}

impl Fit {
    /// Gives up its kernels, which are those of `from`.
    pub fn on_loan(mut self, from: &Arc<Self>, level: usize) -> Self {
        self.estimate.mixture_mut().into_iter().for_each(|mixture| mixture.kernels = Vec::new());
        self.loan = Some(Loan { from: from.clone(), level, whole: OnceLock::new() });
        self
    }
}

impl Model {
    /// A group's model, with its kernels.
    pub(crate) fn whole(&self) -> &Self {
        let Some(Loan { from, whole, .. }) = &self.fit.loan else { return self };
        whole.get_or_init(|| {
            let mut fit =
                Fit::new(self.fit.estimate.clone(), self.fit.info.clone(), self.fit.warnings.clone());
            fit.ranges.clone_from(&self.fit.ranges);
            if let Some((own, shared)) = fit.estimate.mixture_mut().zip(from.estimate.mixture()) {
                own.kernels.clone_from(&shared.kernels);
            }
            Box::new(Self { fit: Arc::new(fit), ..self.clone() })
        })
    }
}
