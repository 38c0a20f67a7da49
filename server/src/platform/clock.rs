//! The server's one source of time.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use fabricwatch_core::model::Time;

#[derive(Clone, Debug)]
pub enum Clock {
    System,
    /// Stands still until it is set: for tests and simulations.
    Manual(Arc<AtomicI64>),
}

impl Clock {
    pub fn starting_at(time: Time) -> Clock {
        Clock::Manual(Arc::new(AtomicI64::new(time.0)))
    }

    pub fn now(&self) -> Time {
        match self {
            #[expect(clippy::disallowed_methods, reason = "this is the clock")]
            Clock::System => jiff::Timestamp::now().into(),
            Clock::Manual(time) => Time(time.load(Ordering::SeqCst)),
        }
    }

    /// Has no effect on the system's clock.
    pub fn set(&self, now: Time) {
        if let Clock::Manual(time) = self {
            time.store(now.0, Ordering::SeqCst);
        }
    }
}
