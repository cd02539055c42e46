//! Ctrl-C and its like: remove the unfinished files, and then die of the signal.

use std::fs;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};

/// Temporary files that a signal must remove, since it runs no destructor.
static UNFINISHED: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

pub fn unfinished() -> MutexGuard<'static, Vec<PathBuf>> {
    UNFINISHED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// No new file can be started while the guard is held.
fn remove_unfinished() -> MutexGuard<'static, Vec<PathBuf>> {
    let paths = unfinished();
    for path in paths.iter() {
        let _ = fs::remove_file(path);
    }
    paths
}

/// Must come before any other thread starts, since threads inherit the signals that are blocked.
#[cfg(unix)]
pub fn clean_up_on_interrupt() -> anyhow::Result<()> {
    use nix::sys::signal::{self, SigHandler, SigSet, Signal};

    // A signal that is being ignored, as under `nohup`, stays so.
    #[allow(unsafe_code)]
    // SAFETY: this installs no function, only the two dispositions that a new process can have.
    let is_heeded = |&kind: &Signal| unsafe {
        !matches!(signal::signal(kind, SigHandler::SigIgn), Ok(SigHandler::SigIgn))
            && signal::signal(kind, SigHandler::SigDfl).is_ok()
    };
    let signals: SigSet =
        [Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP].into_iter().filter(is_heeded).collect();
    signals.thread_block()?;
    std::thread::Builder::new().spawn(move || {
        let Ok(kind) = signals.wait() else { return };
        let _paths = remove_unfinished();
        // A shell stops its loop only if the command died of the signal, and not if it exited.
        let _ = signals.thread_unblock().and_then(|()| signal::raise(kind));
        // The first process of a container cannot die so.
        std::process::exit(128 + kind as i32);
    })?;
    Ok(())
}

#[cfg(not(unix))]
pub fn clean_up_on_interrupt() -> anyhow::Result<()> {
    /// `STATUS_CONTROL_C_EXIT`, by which Windows tells that Ctrl-C ended a process.
    const INTERRUPTED: u32 = 0xC000_013A;
    Ok(ctrlc::set_handler(|| {
        let _paths = remove_unfinished();
        std::process::exit(INTERRUPTED as i32);
    })?)
}
