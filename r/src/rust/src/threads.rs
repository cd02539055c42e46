//! Running the engine on other threads, while R's own listens for an interrupt.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use rayon::ThreadPoolBuilder;
use savvy::{Result, eval_parse_text};
use tweedie::Progress;

use crate::input::Arguments;
use crate::output::in_r_terms;

/// How often R gets a turn: well under what a person notices.
const INTERRUPT_INTERVAL: Duration = Duration::from_millis(50);

/// `work` must not touch R. Each call has its own threads, since a child of `mclapply` inherits none.
pub fn run<T: Send>(
    arguments: &Arguments,
    work: impl FnOnce(&Progress) -> tweedie::Result<T> + Send,
) -> Result<T> {
    let threads = arguments.number("threads")?.unwrap_or(0.0) as usize;
    let (progress, (sender, receiver)) = (&Progress::new(), mpsc::channel());
    ThreadPoolBuilder::new().num_threads(threads).build()?.in_place_scope(|scope| {
        scope.spawn(move |_| drop(sender.send(work(progress))));
        loop {
            match receiver.recv_timeout(INTERRUPT_INTERVAL) {
                // An interrupt comes back as an error, and R resumes it once the work has stopped.
                Err(RecvTimeoutError::Timeout) => {
                    drop(eval_parse_text("base::Sys.sleep(0)").inspect_err(|_| progress.cancel())?)
                }
                outcome => return outcome?.map_err(in_r_terms),
            }
        }
    })
}
