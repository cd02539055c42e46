//! Watching and cancelling a job from another thread.

use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64, Ordering::Relaxed};

use crate::error::{Error, Result};

/// The parts of a fit that can take long.
#[derive(Clone, Copy)]
pub enum Activity {
    FindingSubspace = 1,
    Searching,
    Polishing,
    FittingEffects,
    FittingColumns,
}

/// In the order of [`Activity`].
const ACTIVITIES: [&str; 5] = [
    "finding the subspace",
    "adding kernels",
    "polishing the fits",
    "trying shared shapes",
    "fitting each column",
];

/// A counter of finished rows, a note of what a fit is doing, and a switch that stops the job.
#[derive(Debug, Default)]
pub struct Progress {
    rows: AtomicU64,
    cancelled: AtomicBool,
    activity: AtomicU8,
}

impl Progress {
    /// No rows done, and not cancelled.
    pub fn new() -> Self {
        Self::default()
    }

    /// Rows finished so far. Fitting and denoising each count a row once.
    pub fn rows(&self) -> u64 {
        self.rows.load(Relaxed)
    }

    /// A few words on the latest part of a fit in several dimensions. They may change between releases.
    #[doc(hidden)]
    pub fn activity(&self) -> Option<&'static str> {
        ACTIVITIES.get(usize::from(self.activity.load(Relaxed)).checked_sub(1)?).copied()
    }

    pub(crate) fn report(&self, activity: Activity) {
        self.activity.store(activity as u8, Relaxed);
    }

    /// Makes the job return [`Error::Cancelled`] soon.
    pub fn cancel(&self) {
        self.cancelled.store(true, Relaxed);
    }

    /// Whether [`cancel`](Self::cancel) has been called.
    pub fn is_cancelled(&self) -> bool {
        self.cancelled.load(Relaxed)
    }

    #[doc(hidden)]
    pub fn advance(&self, rows: usize) {
        self.rows.fetch_add(rows as u64, Relaxed);
    }

    #[doc(hidden)]
    pub fn check(&self) -> Result<()> {
        if self.is_cancelled() { Err(Error::Cancelled) } else { Ok(()) }
    }
}
