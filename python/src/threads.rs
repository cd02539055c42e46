//! Running the engine without the GIL, while the calling thread listens for Ctrl-C.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use pyo3::exceptions::PyOSError;
use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};
use tweedie::Progress;

use crate::error::to_python;

/// How often Python's signal handlers get a turn: well under what a person notices.
const SIGNAL_INTERVAL: Duration = Duration::from_millis(50);

/// Runs `work` on `threads` threads, or on all cores. An exception from a signal handler cancels it.
pub fn run<T: Send>(
    py: Python<'_>,
    threads: Option<usize>,
    work: impl FnOnce(&Progress) -> tweedie::Result<T> + Send,
) -> PyResult<T> {
    run_watched(py, threads, None, work)
}

/// Like [`run`], and calls `watcher` at once and then every so often, with the rows done and the stage of the work.
pub fn run_watched<T: Send>(
    py: Python<'_>,
    threads: Option<usize>,
    watcher: Option<Py<PyAny>>,
    work: impl FnOnce(&Progress) -> tweedie::Result<T> + Send,
) -> PyResult<T> {
    let progress = &Progress::new();
    let attend = |py: Python<'_>| {
        py.check_signals()?;
        let stage = progress.activity().unwrap_or("fitting");
        watcher.iter().try_for_each(|watcher| watcher.call1(py, (progress.rows(), stage)).map(drop))
    };
    attend(py)?;
    let pool = Pool::take(py, threads)?;
    let outcome = py.detach(|| {
        let (sender, receiver) = mpsc::channel();
        pool.workers.in_place_scope(|scope| {
            scope.spawn(move |_| drop(sender.send(work(progress))));
            loop {
                match receiver.recv_timeout(SIGNAL_INTERVAL) {
                    Ok(result) => return result.map_err(to_python),
                    // The work panicked, and the scope is about to pass that on.
                    Err(RecvTimeoutError::Disconnected) => return Err(to_python(tweedie::Error::Cancelled)),
                    Err(RecvTimeoutError::Timeout) => {
                        // A daemon thread cannot attach while the interpreter shuts down.
                        if let Some(Err(interrupt)) = Python::try_attach(attend) {
                            progress.cancel();
                            return Err(interrupt);
                        }
                    }
                }
            }
        })
    });
    Pool::idle(py).push(pool);
    outcome
}

/// Threads that serve one call at a time, so that calls from several Python threads do not queue.
///
/// Rayon's global pool is never used: a child of `fork` inherits it without its threads, and hangs.
struct Pool {
    workers: ThreadPool,
    threads: Option<usize>,
    process: u32,
}

impl Pool {
    fn take(py: Python<'_>, threads: Option<usize>) -> PyResult<Self> {
        let process = std::process::id();
        let mut idle = Self::idle(py);
        if let Some(at) = idle.iter().position(|pool| (pool.threads, pool.process) == (threads, process)) {
            return Ok(idle.swap_remove(at));
        }
        let workers = ThreadPoolBuilder::new()
            .num_threads(threads.unwrap_or(0))
            .build()
            .map_err(|error| PyOSError::new_err(format!("cannot start threads: {error}")))?;
        Ok(Self { workers, threads, process })
    }

    /// Locked only under the GIL, so never at the moment of a `fork`.
    fn idle(_: Python<'_>) -> MutexGuard<'static, Vec<Self>> {
        static IDLE: Mutex<Vec<Pool>> = Mutex::new(Vec::new());
        IDLE.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
