//! Watching and cancelling a job from another thread.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use crate::error::{Error, Result};

/// A counter of finished rows, and a switch that stops the job.
#[derive(Debug, Default)]
pub struct Progress {
    rows: AtomicU64,
    cancelled: AtomicBool,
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
