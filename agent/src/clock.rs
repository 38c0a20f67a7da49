//! A clock that never steps: the time since boot, added to an epoch that is fixed once per boot.
//!
//! It may be off, but by a steady amount, which the server measures from each upload.

use fabricwatch_core::model::{Millis, Time};
use rustix::time::{ClockId, clock_gettime};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Clock {
    booted: Time,
}

impl Clock {
    pub fn set_from_wall() -> Clock {
        Clock { booted: wall() - read(ClockId::Boottime) }
    }

    pub fn now(self) -> Time {
        self.booted + read(ClockId::Boottime)
    }

    pub fn booted(self) -> Time {
        self.booted
    }

    /// The instant that the kernel stamped with this [`uptime`].
    pub fn at_uptime(self, then: Millis) -> Time {
        self.now() - (uptime() - then)
    }
}

/// The monotonic clock, which stands still while the host is suspended.
pub fn uptime() -> Millis {
    read(ClockId::Monotonic)
}

pub fn wall() -> Time {
    Time(read(ClockId::Realtime))
}

fn read(clock: ClockId) -> Millis {
    let time = clock_gettime(clock);
    time.tv_sec * 1000 + time.tv_nsec / 1_000_000
}
