//! When and how a process ended, from signs that arrive in any order.

use fabricwatch_core::model::{Exit, ExitKind, Millis, SECOND, Span, Time};

/// How far apart the signs of one death can be dated.
const SLACK: Millis = 2 * SECOND;
/// The kernel destroys a process's queues and unpins its memory, at this rate or faster, before it reports the exit.
const UNPINNED_BYTES_PER_MILLI: u64 = 1 << 20;
const SIGKILL: u8 = libc::SIGKILL as u8;

/// What the kernel says of one thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Notice {
    pub pid: u32,
    pub time: Time,
    pub what: ThreadEvent,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ThreadEvent {
    /// `status` is as `wait` gives it.
    ThreadEnded {
        is_main: bool,
        status: i32,
    },
    DumpsCore,
}

#[derive(Clone, Debug, Default)]
pub struct ExitTracker {
    alive_at: Time,
    /// The first sign that the whole process was going down.
    dying_at: Option<Time>,
    main_has_ended: bool,
    last_thread: Option<(Time, i32)>,
    out_of_memory_at: Option<Time>,
    gone_at: Option<Time>,
    zombie_status: Option<i32>,
}

impl ExitTracker {
    pub fn alive_at(time: Time) -> ExitTracker {
        ExitTracker { alive_at: time, ..ExitTracker::default() }
    }

    pub fn gone_at(&self) -> Option<Time> {
        self.gone_at
    }

    /// Whether an event for this PID at `time` belongs to this process, and not to a later one with the same PID.
    pub fn reaches(&self, time: Time) -> bool {
        self.gone_at.is_none_or(|gone| time <= gone + SLACK)
    }

    pub fn may_have_ended(&self) -> bool {
        self.main_has_ended && self.gone_at.is_none()
    }

    pub fn seen_alive(&mut self, time: Time) {
        self.alive_at = self.alive_at.max(time);
    }

    pub fn seen_gone(&mut self, time: Time, zombie_status: Option<i32>) {
        self.gone_at.get_or_insert(time);
        self.zombie_status = self.zombie_status.or(zombie_status);
    }

    pub fn killed_for_memory(&mut self, time: Time) {
        self.out_of_memory_at = Some(time);
    }

    pub fn hear(&mut self, notice: Notice) {
        // A thread that returns ends with 0. Any other status is the whole process's.
        if !matches!(notice.what, ThreadEvent::ThreadEnded { status: 0, .. }) {
            self.dying_at.get_or_insert(notice.time);
        }
        if let ThreadEvent::ThreadEnded { is_main, status } = notice.what {
            self.main_has_ended |= is_main;
            let earlier_status = self.last_thread.map_or(0, |(_, status)| status);
            self.last_thread = Some((notice.time, if status == 0 { earlier_status } else { status }));
        }
    }

    pub fn exit(&self, pinned_bytes: u64) -> Option<Exit> {
        let gone_at = self.gone_at?;
        // If it was seen alive after its last notice, then the notices of its end were lost.
        let last_exit = self.last_thread.filter(|(time, status)| *status != 0 || *time + 10 >= self.alive_at);
        let (span, status) = match last_exit.filter(|_| self.main_has_ended) {
            Some((time, status)) => {
                let teardown = (pinned_bytes / UNPINNED_BYTES_PER_MILLI) as Millis;
                (Span::new((time - teardown).min(self.dying_at.unwrap_or(time)), time), Some(status))
            }
            None => (Span::new(self.alive_at, gone_at), self.zombie_status),
        };
        Some(match (status.map(manner), self.out_of_memory_at) {
            (Some(ExitKind::Signal(SIGKILL)) | None, Some(killed)) => {
                let from = if status.is_some() { span.from.min(killed) } else { killed };
                Exit { span: Span::new(from, span.to), manner: Some(ExitKind::OutOfMemory) }
            }
            (manner, _) => Exit { span, manner },
        })
    }
}

fn manner(status: i32) -> ExitKind {
    match libc::WTERMSIG(status) {
        0 => ExitKind::Code(libc::WEXITSTATUS(status)),
        signal => ExitKind::Signal(signal as u8),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ended(time: i64, is_main: bool, status: i32) -> Notice {
        Notice { pid: 7, time: Time(time), what: ThreadEvent::ThreadEnded { is_main, status } }
    }

    /// The exit of a process that was seen alive at 1000 and gone at 6000.
    fn exit(notices: &[Notice], killed_for_memory: Option<i64>, pinned_bytes: u64) -> (i64, i64, Option<ExitKind>) {
        let mut tracker = ExitTracker::alive_at(Time(1000));
        tracker.seen_gone(Time(6000), None);
        notices.iter().for_each(|notice| tracker.hear(*notice));
        killed_for_memory.into_iter().for_each(|time| tracker.killed_for_memory(Time(time)));
        let Exit { span, manner } = tracker.exit(pinned_bytes).unwrap();
        (span.from.0, span.to.0, manner)
    }

    #[test]
    fn an_exit_spans_from_the_first_sign_of_it_to_the_last_thread() {
        assert_eq!(exit(&[], None, 0), (1000, 6000, None));
        assert_eq!(exit(&[ended(3000, true, 3 << 8)], None, 0), (3000, 3000, Some(ExitKind::Code(3))));
        assert_eq!(exit(&[ended(3000, true, 9)], None, 1 << 30), (1976, 3000, Some(ExitKind::Signal(9))));
        let threads = [ended(1500, false, 0), ended(3000, true, 15), ended(3400, false, 15)];
        assert_eq!(exit(&threads, None, 0), (3000, 3400, Some(ExitKind::Signal(15))));
        let dump = Notice { what: ThreadEvent::DumpsCore, ..ended(2000, true, 0) };
        assert_eq!(exit(&[dump, ended(5000, true, 0x80 | 11)], None, 0), (2000, 5000, Some(ExitKind::Signal(11))));
    }

    #[test]
    fn a_thread_that_returns_says_nothing_of_its_process() {
        assert_eq!(exit(&[ended(3000, false, 0)], None, 0), (1000, 6000, None));
        assert_eq!(exit(&[ended(500, true, 0)], None, 0), (1000, 6000, None));
        assert_eq!(
            exit(&[ended(500, true, 0), ended(3000, false, 6)], None, 0),
            (3000, 3000, Some(ExitKind::Signal(6)))
        );
    }

    #[test]
    fn the_kernels_log_tells_an_oom_kill_from_any_other() {
        assert_eq!(exit(&[ended(3000, true, 9)], Some(2900), 0), (2900, 3000, Some(ExitKind::OutOfMemory)));
        assert_eq!(exit(&[], Some(2900), 0), (2900, 6000, Some(ExitKind::OutOfMemory)));
        assert_eq!(exit(&[ended(3000, true, 0)], Some(2900), 0).2, Some(ExitKind::Code(0)));
    }
}
