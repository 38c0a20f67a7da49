//! Handles a server clock that steps back.
//!
//! Agents send only changes, and the latest timestamp wins. So data from before the step would look current until the
//! clock caught up, and the cache leaves it out until then. The database keeps it, since the clock may be wrong now
//! rather than then.

use fabricwatch_core::model::{MINUTE, Millis, Time, describe_duration};

use super::Live;

/// Smaller steps are ignored: ingest keeps each agent's readings in order across them.
const LEAST_STEP: Millis = MINUTE;

#[derive(Default)]
pub struct Steps {
    /// What the clock showed last.
    reached: Time,
    /// The latest date that was left out.
    left_out_until: Option<Time>,
    /// Hosts' descriptions from before this may be out of order.
    trusted_since: Option<Time>,
}

impl Live {
    /// Whether the cache must be loaded anew: the clock has stepped back, or has reached what was left out.
    pub(super) fn is_out_of_step(&mut self, now: Time) -> bool {
        let steps = &mut self.steps;
        let is_out = steps.reached - now > LEAST_STEP || steps.left_out_until.is_some_and(|until| until < now);
        if !is_out {
            steps.reached = now;
        }
        is_out
    }

    /// Hides readings that are dated after `now`. Call it on a cache that has just been loaded.
    pub(super) fn leave_out_the_future(&mut self, now: Time) {
        self.steps.reached = now;
        let heard = self.seen.reporters.values().filter_map(|reporter| reporter.last_heard()).max();
        let Some(heard) = heard.filter(|heard| *heard - now > LEAST_STEP) else { return };
        let ahead = describe_duration(heard - now);
        tracing::warn!(
            "this server's clock is {ahead} behind its newest reading: later readings are set aside until then"
        );
        self.memories().for_each(|seen| seen.forget_after(now));
        self.latest.values_mut().for_each(|latest| latest.backdate(now));
        self.fabric.take();
        self.steps.left_out_until = Some(heard);
        self.ask_for_snapshots(now);
    }

    pub(super) fn ask_for_snapshots(&mut self, now: Time) {
        self.steps.trusted_since = Some(now);
    }

    /// Whether the cache has a trusted description of this host. If not, its agent is asked for a snapshot.
    pub fn knows(&self, host: &str) -> bool {
        let described = self.seen.reporters.get(host).and_then(|agent| agent.versions.last());
        described.is_some_and(|(time, _)| Some(*time) >= self.steps.trusted_since)
    }
}
