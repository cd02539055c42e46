//! Sends a file to the disk while it is being written, so that little is left to wait for at its end.

use std::fs::File;
use std::io;
use std::thread::{self, JoinHandle};

/// The least that is worth a request to the disk.
const STEP_BYTES: usize = 32 << 20;

#[derive(Default)]
pub struct Syncer {
    unsent_bytes: usize,
    running: Option<JoinHandle<io::Result<()>>>,
}

impl Syncer {
    /// Notes that so many `bytes` were written to `file`.
    pub fn add(&mut self, file: &File, bytes: usize) -> io::Result<()> {
        self.unsent_bytes += bytes;
        if self.unsent_bytes >= STEP_BYTES && self.running.as_ref().is_none_or(JoinHandle::is_finished) {
            self.wait()?;
            let file = file.try_clone()?;
            self.running = Some(thread::Builder::new().spawn(move || file.sync_data())?);
            self.unsent_bytes = 0;
        }
        Ok(())
    }

    pub fn finish(mut self, file: &File) -> io::Result<()> {
        self.wait()?;
        file.sync_data()
    }

    /// The system reports a failure only once, so no outcome may be dropped.
    fn wait(&mut self) -> io::Result<()> {
        self.running.take().map_or(Ok(()), |thread| thread.join().expect("syncing does not panic"))
    }
}
