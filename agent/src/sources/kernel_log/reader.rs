//! Follows the log on its own thread, so that each line is dated on arrival and read before the kernel overwrites it.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::os::unix::fs::{FileTypeExt, OpenOptionsExt};
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, Thread};
use std::time::Duration;

use fabricwatch_core::model::{KernelLine, Span, Time};
use fabricwatch_core::wire::{Loss, Lost};
use rustix::event::{PollFd, PollFlags, poll};

use super::Cursor;
use super::faults::{self, Subject};
use super::rate_limit::LineRateLimiter;
use super::record::Record;
use crate::clock::{self, Clock};
use crate::platform::Devices;
use crate::sources::Registry;

/// The kernel refuses a read that has no room for a whole record.
pub const RECORD_BYTES: usize = 16 << 10;
const MOST_WAITING: usize = 1000;
/// The polling interval for a plain file, which cannot be waited on.
const FILE_PAUSE: Duration = Duration::from_millis(100);

/// What the main loop has yet to take.
#[derive(Default)]
pub struct Inbox {
    pub lines: VecDeque<KernelLine>,
    pub left_out: Option<Loss>,
    pub cursor: Cursor,
}

pub struct Reader {
    pub clock: Clock,
    pub devices: Devices,
    pub registry: Registry,
    pub inbox: Arc<Mutex<Inbox>>,
    pub runner: Thread,
    pub rate_limiter: LineRateLimiter,
}

pub fn open(path: &Path) -> io::Result<File> {
    File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path)
}

impl Reader {
    /// Returns only with an error.
    pub fn follow(mut self, log: File) -> io::Result<()> {
        let is_device = log.metadata()?.file_type().is_char_device();
        let (mut log, mut line, mut was_awaited) = (BufReader::with_capacity(RECORD_BYTES, log), Vec::new(), false);
        loop {
            match log.read_until(b'\n', &mut line) {
                Ok(_) if line.ends_with(b"\n") => {
                    if let Some(record) = Record::parse(&String::from_utf8_lossy(&line)) {
                        self.take(&record, std::mem::take(&mut was_awaited) && is_device);
                    }
                    line.clear();
                }
                Ok(_) => thread::sleep(FILE_PAUSE),
                // The kernel overwrote unread records. The next record's number shows how many.
                Err(error) if error.kind() == io::ErrorKind::BrokenPipe => {}
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    rustix::io::retry_on_intr(|| poll(&mut [PollFd::new(log.get_ref(), PollFlags::IN)], None))?;
                    was_awaited = true;
                }
                Err(error) => return Err(error),
            }
        }
    }

    fn take(&mut self, record: &Record, was_awaited: bool) {
        let arrived = clock::uptime();
        let subject = faults::subject(record.text).filter(|_| record.is_from_kernel);
        let subject = subject.filter(|it| *it == Subject::Memory || !self.devices.is_only_about_unwatched(record.text));

        let mut inbox = self.inbox.lock().unwrap_or_else(PoisonError::into_inner);
        let cursor = &mut inbox.cursor;
        let Some(overwritten) = record.number.checked_sub(cursor.next.unwrap_or(record.number)) else { return };
        cursor.next = Some(record.number.saturating_add(1));
        if was_awaited {
            cursor.lag.measure(record.stamp, arrived);
        }
        let time = self.clock.at_uptime(cursor.lag.uptime_of(record.stamp).min(arrived));
        if let Some(pid) = subject.and_then(|_| faults::killed_for_memory(record.text)) {
            self.registry.killed_for_memory(pid, time);
        }
        let is_allowed = subject.is_some_and(|subject| self.rate_limiter.allows(subject, record.text, record.stamp));
        let is_new = subject.is_some() && !cursor.take_spooled(record.text, time);
        if time > cursor.spooled_until {
            inbox.leave_out(overwritten.saturating_add(u64::from(is_new && !is_allowed)), time);
        }
        if is_new && is_allowed {
            inbox.lines.push_back(KernelLine { time, text: record.text.to_owned() });
            if inbox.lines.len() > MOST_WAITING
                && let Some(oldest) = inbox.lines.pop_front()
            {
                inbox.leave_out(1, oldest.time);
            }
            self.runner.unpark();
        }
    }
}

impl Inbox {
    fn leave_out(&mut self, count: u64, time: Time) {
        if count > 0 {
            let loss = self.left_out.get_or_insert(Loss { what: Lost::KernelLines, count: 0, span: Span::at(time) });
            (loss.count, loss.span) = (loss.count + count, loss.span.hull(Span::at(time)));
        }
    }
}
