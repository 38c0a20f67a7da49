//! The processes that are followed, and which of them have yet to be reported to the server. No I/O.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use fabricwatch_core::model::{ExitKind, MINUTE, Millis, Process, SECOND, Time};

use super::exit_tracker::{ExitTracker, Notice, ThreadEvent};
use super::procfs::Usage;

/// Libraries open every device to choose among them. One that is held this long is in use.
const SETTLED_AFTER: Millis = SECOND;
/// An ended process is kept this long, for events and log lines that may still name it.
const KEPT_AFTER_EXIT: Millis = MINUTE;
pub const MOST_FOLLOWED: usize = 16_384;
const MAX_UNMATCHED_NOTICES: usize = 256;

/// PID and start.
pub type Key = (u32, Time);

#[derive(Default)]
pub struct Table {
    entries: BTreeMap<Key, Entry>,
    /// The latest exits of processes that are not followed, since one can end while it is being added.
    unmatched_notices: VecDeque<Notice>,
}

pub struct Entry {
    /// The process, with only the devices held for `SETTLED_AFTER`, and no exit.
    process: Process,
    pub tracker: ExitTracker,
    /// Since when it has held each of the other watched devices.
    unsettled: BTreeMap<String, Time>,
    sent: Option<Process>,
}

impl Entry {
    /// The process, with every device that it may be using.
    pub fn current(&self) -> Process {
        let devices: BTreeSet<_> = self.process.devices.iter().chain(self.unsettled.keys()).cloned().collect();
        let exit = self.tracker.exit(self.process.pinned_bytes.unwrap_or(0));
        Process { devices: devices.into_iter().collect(), exit, ..self.process.clone() }
    }

    pub fn is_alive(&self) -> bool {
        self.tracker.gone_at().is_none()
    }

    pub fn has_unsettled_devices(&self) -> bool {
        !self.unsettled.is_empty()
    }

    /// Notes the watched devices that it holds now. One that has settled stays: a rank outlives `MPI_Finalize`.
    pub fn holds(&mut self, devices: &[String], now: Time) {
        self.unsettled.retain(|device, _| devices.contains(device));
        for device in devices.iter().filter(|device| !self.process.devices.contains(device)) {
            self.unsettled.entry(device.clone()).or_insert(now);
        }
        let settled = self.unsettled.extract_if(.., |_, since| now - *since >= SETTLED_AFTER);
        self.process.devices.extend(settled.map(|(device, _)| device));
        self.process.devices.sort_unstable();
    }

    /// Keeps the most that was pinned, since a failing program lets go of its memory before it ends.
    pub fn uses(&mut self, usage: Usage) {
        self.process.memlock_limit = usage.memlock_limit.or(self.process.memlock_limit);
        self.process.pinned_bytes = usage.pinned_bytes.max(self.process.pinned_bytes);
    }

    fn report(&self) -> Option<Process> {
        let process = if self.is_alive() { self.process.clone() } else { self.current() };
        (!process.devices.is_empty()).then_some(process)
    }

    fn unsent(&self) -> Option<Process> {
        let is_known = |now: &Process, sent: &Process| {
            let (pinned, pinned_before) = (now.pinned_bytes.unwrap_or(0), sent.pinned_bytes.unwrap_or(0));
            pinned.saturating_sub(pinned_before) <= pinned_before / 8
                && (&now.job, &now.devices, now.memlock_limit, &now.exit)
                    == (&sent.job, &sent.devices, sent.memlock_limit, &sent.exit)
        };
        self.report().filter(|now| !self.sent.as_ref().is_some_and(|sent| is_known(now, sent)))
    }
}

impl Table {
    pub fn is_full(&self) -> bool {
        self.entries.len() >= MOST_FOLLOWED
    }

    pub fn get_mut(&mut self, key: Key) -> Option<&mut Entry> {
        self.entries.get_mut(&key)
    }

    /// The last process to have had this PID by then.
    pub fn with_pid(&mut self, pid: u32, time: Time) -> Option<(Key, &mut Entry)> {
        self.entries.range_mut((pid, Time(i64::MIN))..=(pid, time)).next_back().map(|(key, entry)| (*key, entry))
    }

    pub fn living(&self) -> Vec<Key> {
        self.entries.iter().filter(|(_, entry)| entry.is_alive()).map(|(key, _)| *key).collect()
    }

    pub fn add(&mut self, process: Process, alive_at: Time) -> &mut Entry {
        let mut tracker = ExitTracker::alive_at(alive_at);
        let own = self.unmatched_notices.iter().filter(|notice| notice.pid == process.pid && notice.time >= alive_at);
        own.for_each(|notice| tracker.hear(*notice));
        let key = (process.pid, process.started);
        self.entries.entry(key).or_insert(Entry { process, tracker, unsettled: BTreeMap::new(), sent: None })
    }

    pub fn set_jobs_of_pods(&mut self, jobs: &std::collections::HashMap<String, String>) {
        for Entry { process, .. } in self.entries.values_mut() {
            if let Some(job) =
                process.pod.as_ref().and_then(|uid| jobs.get(uid)).filter(|job| process.job.as_ref() != Some(job))
            {
                process.job = Some(job.clone());
            }
        }
    }

    /// Adds a process that an earlier run reported.
    pub fn add_reported(&mut self, process: Process, alive_at: Time) -> &mut Entry {
        let entry = self.add(process.clone(), alive_at);
        entry.sent = Some(process);
        entry
    }

    /// Returns the process that the notice is about, if it is followed.
    pub fn hear(&mut self, notice: Notice) -> Option<(Key, &mut Entry)> {
        let is_followed =
            self.with_pid(notice.pid, Time(i64::MAX)).is_some_and(|(_, it)| it.tracker.reaches(notice.time));
        if !is_followed {
            if matches!(notice.what, ThreadEvent::ThreadEnded { is_main: true, .. }) {
                self.unmatched_notices.truncate(MAX_UNMATCHED_NOTICES);
                self.unmatched_notices.push_front(notice);
            }
            return None;
        }
        let (key, entry) = self.with_pid(notice.pid, Time(i64::MAX))?;
        entry.tracker.hear(notice);
        Some((key, entry))
    }

    /// The ranks that have failed since they were last reported.
    pub fn take_failures(&mut self) -> Vec<Process> {
        let has_failed = |process: &Process| {
            let manner = process.exit.as_ref().and_then(|exit| exit.manner);
            (process.job.is_some() || process.rank.is_some()) && manner.is_some_and(|it| it != ExitKind::Code(0))
        };
        self.take(|entry| (!entry.is_alive()).then(|| entry.unsent())?.filter(has_failed))
    }

    /// What changed, and with `all` every living process too.
    pub fn take_changes(&mut self, all: bool, now: Time) -> Vec<Process> {
        let changes = self.take(|entry| if all && entry.is_alive() { entry.report() } else { entry.unsent() });
        self.entries.retain(|_, entry| entry.tracker.gone_at().is_none_or(|gone| now - gone < KEPT_AFTER_EXIT));
        changes
    }

    /// Treats every held device as in use, for a list that must include every living process.
    pub fn settle_all(&mut self) {
        for entry in self.entries.values_mut() {
            entry.process.devices = entry.current().devices;
            entry.unsettled.clear();
        }
    }

    /// The processes that were last reported to the server as alive.
    pub fn reported_alive(&self) -> Vec<Process> {
        self.entries.values().filter_map(|entry| entry.sent.clone()).filter(|sent| sent.exit.is_none()).collect()
    }

    fn take(&mut self, due: impl Fn(&Entry) -> Option<Process>) -> Vec<Process> {
        let send = |entry: &mut Entry| due(entry).inspect(|process| entry.sent = Some(process.clone()));
        self.entries.values_mut().filter_map(send).collect()
    }
}
