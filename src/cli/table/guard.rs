//! The libraries that read binary formats panic on some damaged files. This makes that an error like any other.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use anyhow::{Result, anyhow};

/// Runs `read`, whose every failure is taken for damage to `what`, such as "the workbook".
pub fn guarded<T>(what: &str, read: impl FnOnce() -> Result<T>) -> Result<T> {
    thread_local!(static IS_GUARDED: Cell<bool> = const { Cell::new(false) });
    static QUIETEN: Once = Once::new();
    QUIETEN.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |details| {
            if !IS_GUARDED.get() {
                usual(details);
            }
        }));
    });
    let was_guarded = IS_GUARDED.replace(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(read));
    IS_GUARDED.set(was_guarded);
    outcome
        .unwrap_or_else(|_| Err(anyhow!("its parts contradict each other")))
        .map_err(|error| anyhow!("{what} is cut off, damaged or encrypted: {error}"))
}
