//! Work that may hang in a driver, a file system or a name server.

use std::sync::mpsc::{self, Receiver};
use std::time::Instant;
use std::{io, thread};

pub struct Task<T>(Receiver<T>);

impl<T: Send + 'static> Task<T> {
    pub fn start(work: impl FnOnce() -> T + Send + 'static) -> io::Result<Task<T>> {
        let (sender, receiver) = mpsc::channel();
        thread::Builder::new().spawn(move || _ = sender.send(work()))?;
        Ok(Task(receiver))
    }

    /// `None` if it is not done by then. Its thread is left behind, to end with the process.
    pub fn result_by(self, deadline: Instant) -> Option<T> {
        self.0.recv_timeout(deadline.saturating_duration_since(Instant::now())).ok()
    }
}
