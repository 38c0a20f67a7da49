//! The threads that read devices. One reads them all in turn, since waking a thread costs as much as reading a quick
//! device. When it is held up, each remaining device gets a thread, so a read that never returns blocks nothing else.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::Duration;
use std::{io, thread};

/// How long the devices wait for one thread.
const PATIENCE: Duration = Duration::from_millis(25);
const NO_PANIC: &str = "no task runs under the lock";

/// Its threads end when it is dropped.
#[derive(Default)]
pub struct Pool(Arc<Shared>);

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    has_work: Condvar,
    is_drained: Condvar,
}

#[derive(Default)]
struct State {
    tasks: VecDeque<Box<dyn FnOnce() + Send>>,
    /// The threads that are not in a task.
    free: usize,
    /// A thread has finished a task and found no other.
    is_drained: bool,
    is_closed: bool,
}

impl Pool {
    /// The task waits for [`Pool::start`].
    pub fn add(&self, task: impl FnOnce() + Send + 'static) {
        self.0.state().tasks.push_back(Box::new(task));
    }

    /// Returns once every task has begun or has a thread. That takes at most [`PATIENCE`].
    pub fn start(&self) -> io::Result<()> {
        let mut state = self.0.state();
        if state.tasks.is_empty() {
            return Ok(());
        }
        state.is_drained = false;
        self.wake(state, 1)?;
        let waited = self.0.is_drained.wait_timeout_while(self.0.state(), PATIENCE, |state| !state.is_drained);
        let state = waited.expect(NO_PANIC).0;
        let waiting = state.tasks.len();
        self.wake(state, waiting)
    }

    fn wake(&self, mut state: MutexGuard<'_, State>, count: usize) -> io::Result<()> {
        while state.free < count {
            let shared = Arc::clone(&self.0);
            thread::Builder::new().name("counters".into()).spawn(move || shared.work())?;
            state.free += 1;
        }
        drop(state);
        (0..count).for_each(|_| self.0.has_work.notify_one());
        Ok(())
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        self.0.state().is_closed = true;
        self.0.has_work.notify_all();
    }
}

impl Shared {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect(NO_PANIC)
    }

    fn work(&self) {
        loop {
            let waited = self.has_work.wait_while(self.state(), |state| state.tasks.is_empty() && !state.is_closed);
            let mut state = waited.expect(NO_PANIC);
            let Some(task) = state.tasks.pop_front() else { return };
            state.free -= 1;
            drop(state);
            task();
            let mut state = self.state();
            state.free += 1;
            if state.tasks.is_empty() {
                state.is_drained = true;
                drop(state);
                self.is_drained.notify_one();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use super::*;

    #[test]
    fn tasks_that_never_return_hold_up_no_other() {
        let (pool, (done, results), mut gates) = (Pool::default(), mpsc::channel(), Vec::new());
        for round in 0..3 {
            for _ in 0..2 {
                let (gate, held) = mpsc::channel::<()>();
                gates.push(gate);
                pool.add(move || _ = held.recv());
            }
            let done = done.clone();
            pool.add(move || _ = done.send(round));
            pool.start().unwrap();
            assert_eq!(results.recv_timeout(Duration::from_secs(30)), Ok(round));
        }
    }
}
