//! What one agent or sweeper saw of its host.

use std::sync::Arc;

use super::PortId;
use crate::model::{CLOCK_SLACK, Event, HostInfo, KernelLine, MINUTE, Millis, Process, SECOND, Span, Spans, Time};

/// The longest time from firmware first bringing a link up until the agent runs. The link goes down again as the
/// driver takes over.
pub(crate) const BOOTING: Millis = 15 * MINUTE;

#[derive(Clone, Debug, Default)]
pub struct Reporter {
    pub simulated: bool,
    /// When the reporter was watching.
    pub coverage: Spans,
    /// The spans whose readings the reporter said it had to drop.
    pub losses: Spans,
    /// Oldest first.
    pub versions: Vec<(Time, Arc<HostInfo>)>,
    /// Oldest first.
    pub events: Vec<Event>,
    pub ports: Vec<PortId>,
    pub processes: Vec<Process>,
    /// Oldest first.
    pub kernel_lines: Vec<KernelLine>,
}

impl Reporter {
    pub fn info_at(&self, time: Time) -> Option<&HostInfo> {
        let after = self.versions.partition_point(|version| version.0 <= time);
        self.versions.get(after.saturating_sub(1)).map(|version| &*version.1)
    }

    /// Whether this is a subnet's sweeper and not a host's agent.
    pub fn sweeps(&self) -> bool {
        self.versions.last().is_some_and(|version| version.1.sweeps)
    }

    /// Whether this is history that was backfilled. Its silence since means nothing.
    pub fn is_backfilled(&self) -> bool {
        self.versions.last().is_some_and(|version| version.1.backfilled)
    }

    pub fn last_heard(&self) -> Option<Time> {
        self.coverage.iter().next_back().map(|span| span.to)
    }

    pub fn interval(&self) -> Millis {
        self.versions.last().map_or(0, |version| version.1.interval_ms)
    }

    /// The spans whose readings were lost with a spool.
    pub fn lost_readings(&self) -> impl Iterator<Item = Span> + '_ {
        let with_the_spool = self.versions.windows(2).filter_map(|pair| {
            let (before, after) = (&pair[0].1, &pair[1].1);
            match (&before.spool_id, &after.spool_id) {
                (Some(old), Some(new)) => (old != new).then(|| self.gap_between(pair)),
                // An agent that sends no spool id may have lost its spool. Assume so if the gap is too long for a
                // boot.
                _ => is_restart(before, after).then(|| self.gap_between(pair)).filter(|gap| gap.length() > BOOTING),
            }
        });
        with_the_spool.chain(self.losses.iter())
    }

    /// From the last report under one version to the first under the next.
    fn gap_between(&self, pair: &[(Time, Arc<HostInfo>)]) -> Span {
        let last_report = self.coverage.iter().rev().map(|span| span.to).find(|end| *end < pair[1].0);
        Span::new(last_report.unwrap_or(pair[0].0), pair[1].0)
    }

    /// How long after a reading the next may still be on its way.
    pub fn patience(&self) -> Millis {
        self.interval().saturating_mul(3).saturating_add(2 * SECOND)
    }

    /// Whether its readings were arriving at `time`, which may be in the past.
    pub fn is_reporting(&self, time: Time) -> bool {
        self.coverage.within(Span::at(time).widened(self.patience(), CLOCK_SLACK)).next_back().is_some()
    }

    /// The parts of `window` in which it missed readings. A reading that is still on its way is not missed, and it may
    /// start a moment after the window does.
    pub fn silences(&self, window: Span, now: Time) -> Vec<Span> {
        let resumed = self.coverage.within(Span::new(window.to, Time(i64::MAX))).next().map(|span| span.from);
        let mut gaps = self.coverage.gaps(window);
        gaps.retain(|gap| match resumed {
            _ if gap.to < window.to => gap.length() > self.patience(),
            None if self.is_reporting(now) => false,
            _ => *gap == window || gap.length() > CLOCK_SLACK && resumed.unwrap_or(now) - gap.from > self.patience(),
        });
        gaps
    }

    /// Each restart of the host, from its last report before to its first after.
    pub fn restarts(&self) -> impl Iterator<Item = Span> + '_ {
        self.versions.windows(2).filter(|pair| is_restart(&pair[0].1, &pair[1].1)).map(|pair| self.gap_between(pair))
    }

    pub fn events_in(&self, window: Span) -> &[Event] {
        let first = self.events.partition_point(|event| event.time < window.from);
        &self.events[first..self.events.partition_point(|event| event.time <= window.to)]
    }

    pub fn add_version(&mut self, time: Time, info: Arc<HostInfo>) {
        match self.versions.binary_search_by_key(&time, |held| held.0) {
            Ok(place) => self.versions[place].1 = info,
            Err(place) => self.versions.insert(place, (time, info)),
        }
    }

    /// Matches by PID and fingerprint: reports come in any order, and a clock correction moves `started`.
    pub fn add_process(&mut self, process: Process) {
        let is_same = |held: &Process| (held.pid, held.fingerprint) == (process.pid, process.fingerprint);
        match self.processes.iter_mut().rev().find(|held| is_same(held)) {
            Some(held) if held.exit.is_some() && process.exit.is_none() => {}
            Some(held) => *held = process,
            None => self.processes.push(process),
        }
    }

    pub fn add_kernel_line(&mut self, line: KernelLine) {
        self.kernel_lines.insert(self.kernel_lines.partition_point(|held| held.time <= line.time), line);
    }

    pub fn add_event(&mut self, event: Event) {
        let place = self.events.partition_point(|held| held.time <= event.time);
        if !super::storm::fold(&event, &mut self.events[..place]) {
            self.events.insert(place, event);
        }
    }
}

fn is_restart(before: &HostInfo, after: &HostInfo) -> bool {
    before.boot_id.is_some() && after.boot_id.is_some() && before.boot_id != after.boot_id
}
