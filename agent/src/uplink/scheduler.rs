//! Decides which lane sends next, and when. Trouble with the backlog never delays a live batch.

use std::time::{Duration, Instant};

use crate::spool::Lane;

const FIRST_PAUSE: Duration = Duration::from_millis(100);
/// Short, so that an alert is not held up for long once the server is back.
const LONGEST_PAUSE: Duration = Duration::from_secs(3);
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(300);

#[derive(Debug, PartialEq, Eq)]
pub enum Step {
    Send(Lane),
    WaitUntil(Instant),
    Idle,
}

#[derive(Default)]
pub struct UploadScheduler {
    live: Option<Pause>,
    backlog: Option<Pause>,
    /// An urgent batch has arrived since the last attempt.
    has_news: bool,
    /// When an urgent batch last ended a pause early.
    last_cut: Option<Instant>,
    is_backlogs_turn: bool,
}

/// The wait after a lane's failure. It is remembered until that lane succeeds.
#[derive(Clone, Copy)]
struct Pause {
    length: Duration,
    until: Instant,
    /// An urgent batch may end the pause from this time on. A wait that the server asked for is never cut short.
    at_least_until: Instant,
}

impl UploadScheduler {
    /// `has` says whether a lane has anything to send. The caller must carry out a returned [`Step::Send`].
    pub fn step(&mut self, now: Instant, has: impl Fn(Lane) -> bool) -> Step {
        if let Some(pause) = self.live.filter(|pause| now < pause.until) {
            // Even a storm of events adds at most one attempt per `LONGEST_PAUSE`.
            let soonest = self.last_cut.map_or(now, |cut| cut + LONGEST_PAUSE).max(pause.at_least_until);
            let end = if self.has_news { soonest.min(pause.until) } else { pause.until };
            if now < end {
                return Step::WaitUntil(end);
            }
            self.last_cut = Some(now);
        }
        let backlog_due = has(Lane::Backlog).then(|| self.backlog.map_or(now, |pause| pause.until.max(now)));
        // The lanes take turns, so that neither starves the other.
        if has(Lane::Live) && !(self.is_backlogs_turn && backlog_due == Some(now)) {
            self.has_news = false;
            return Step::Send(Lane::Live);
        }
        backlog_due.map_or(Step::Idle, |due| if due == now { Step::Send(Lane::Backlog) } else { Step::WaitUntil(due) })
    }

    pub fn hear_news(&mut self) {
        self.has_news = true;
    }

    pub fn succeeded(&mut self, lane: Lane) {
        *self.pause(lane) = None;
        self.is_backlogs_turn = lane == Lane::Live;
    }

    pub fn failed(&mut self, lane: Lane, retry_after: Option<Duration>, now: Instant) {
        let length = self.pause(lane).map_or(FIRST_PAUSE, |last| LONGEST_PAUSE.min(last.length * 2));
        let from = now + retry_after.unwrap_or_default().min(LONGEST_RETRY_AFTER);
        let until = from + length.mul_f64(0.5 + fastrand::f64() / 2.0);
        *self.pause(lane) = Some(Pause { length, until, at_least_until: from + FIRST_PAUSE });
        self.is_backlogs_turn = false;
    }

    fn pause(&mut self, lane: Lane) -> &mut Option<Pause> {
        match lane {
            Lane::Live => &mut self.live,
            Lane::Backlog => &mut self.backlog,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::spool::Lane::{Backlog, Live};

    const SECOND: Duration = Duration::from_secs(1);

    fn wait(step: Step, now: Instant) -> Duration {
        let Step::WaitUntil(until) = step else { panic!("{step:?} is no wait") };
        until - now
    }

    fn after_a_long_outage(now: Instant) -> UploadScheduler {
        let mut scheduler = UploadScheduler::default();
        (0..10).for_each(|_| scheduler.failed(Live, None, now));
        scheduler
    }

    #[test]
    fn the_lanes_take_turns() {
        let (mut scheduler, now) = (UploadScheduler::default(), Instant::now());
        assert_eq!(scheduler.step(now, |_| false), Step::Idle);
        for lane in [Live, Backlog, Live, Backlog] {
            assert_eq!(scheduler.step(now, |_| true), Step::Send(lane));
            scheduler.succeeded(lane);
        }
    }

    #[test]
    fn a_backlog_that_is_deferred_waits_alone() {
        let (mut scheduler, now) = (UploadScheduler::default(), Instant::now());
        scheduler.failed(Backlog, Some(60 * SECOND), now);
        for later in [now, now + 59 * SECOND] {
            scheduler.hear_news();
            assert_eq!(scheduler.step(later, |_| true), Step::Send(Live));
            scheduler.succeeded(Live);
            let asked = wait(scheduler.step(later, |lane| lane == Backlog), now);
            assert!(60 * SECOND < asked && asked < 61 * SECOND, "{asked:?}");
        }
        assert_eq!(scheduler.step(now + 61 * SECOND, |_| true), Step::Send(Backlog));
    }

    #[test]
    fn news_ends_a_pause() {
        let now = Instant::now();
        let mut scheduler = after_a_long_outage(now);
        assert!((LONGEST_PAUSE / 2..=LONGEST_PAUSE).contains(&wait(scheduler.step(now, |_| true), now)));
        scheduler.hear_news();
        assert_eq!(wait(scheduler.step(now, |_| true), now), FIRST_PAUSE);
        assert_eq!(scheduler.step(now + FIRST_PAUSE, |_| true), Step::Send(Live));
    }

    #[test]
    fn news_does_not_end_a_wait_that_the_server_asked_for() {
        let (mut scheduler, now) = (UploadScheduler::default(), Instant::now());
        scheduler.failed(Live, Some(20 * SECOND), now);
        scheduler.hear_news();
        assert!(wait(scheduler.step(now + SECOND, |_| true), now) >= 20 * SECOND);
        scheduler.failed(Live, Some(Duration::MAX), now);
        assert!(wait(scheduler.step(now, |_| true), now) <= LONGEST_RETRY_AFTER + LONGEST_PAUSE);
    }

    #[test]
    fn a_storm_of_news_does_not_hammer_a_server_that_is_down() {
        let start = Instant::now();
        let (mut scheduler, mut attempts) = (after_a_long_outage(start), 0);
        for now in (0..6000).map(|tick| start + tick * SECOND / 100) {
            scheduler.hear_news();
            if let Step::Send(lane) = scheduler.step(now, |_| true) {
                assert_eq!(lane, Live);
                attempts += 1;
                scheduler.failed(lane, None, now);
            }
        }
        assert!((20..=60).contains(&attempts), "{attempts} in a minute");
    }
}
