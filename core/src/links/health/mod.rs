//! A link's health now.

pub mod assessment;
pub mod condition;
pub mod congestion;
mod down;
mod fitness;
pub mod increase;
pub mod ranking;
mod restarts;
#[cfg(test)]
mod tests;
pub mod thresholds;
pub mod totals;
pub mod trend;

use self::condition::Counting;
use super::{Condition, CounterIncrease, Link, Thresholds};
use crate::model::{Counter, HOUR, Health, LinkLayer, Millis, Span, Time};
use crate::physical::CableFinding;
use crate::telemetry::PortId;
use crate::telemetry::{Observations, PortVersion};
use crate::topology::NodeKind;

/// How long errors or a link down count against a link's health.
pub const HEALTH_WINDOW: Millis = HOUR;

#[derive(Clone, Debug, PartialEq)]
pub struct LinkHealth {
    pub health: Health,
    /// Why the link is not ok, and what cannot be observed on it.
    pub reasons: Vec<String>,
    /// Orders links of one health: higher is worse.
    pub severity: f64,
    /// The link error counters that rose in the last hour, whether or not they reached a threshold.
    pub error_rises: Vec<CounterIncrease>,
    /// How often the link went down in the last hour.
    pub flaps: u64,
    /// A counter of link errors or link downs is saturated.
    pub has_saturated_counter: bool,
}

pub fn health(link: &Link, seen: &Observations, now: Time, thresholds: &Thresholds) -> LinkHealth {
    // The newest readings can be dated a little ahead of the server's clock.
    health_until(link, seen, now, now + HEALTH_WINDOW, thresholds)
}

/// The link's health at a past time, from the readings until then.
pub fn health_then(link: &Link, seen: &Observations, time: Time, thresholds: &Thresholds) -> LinkHealth {
    health_until(link, seen, time, time, thresholds)
}

fn health_until(link: &Link, seen: &Observations, now: Time, until: Time, thresholds: &Thresholds) -> LinkHealth {
    if !is_plainly_ok(link, seen, now) {
        return judged(link, seen, now, until, thresholds);
    }
    let ok = LinkHealth {
        health: Health::Ok,
        reasons: Vec::new(),
        severity: 0.0,
        error_rises: Vec::new(),
        flaps: 0,
        has_saturated_counter: false,
    };
    debug_assert_eq!(ok, judged(link, seen, now, until, thresholds));
    ok
}

/// A quick test that most links pass: every page judges all of them.
fn is_plainly_ok(link: &Link, seen: &Observations, now: Time) -> bool {
    let is_quiet = |port: &PortId| {
        let watched = seen.ports.get(port).and_then(|port| Some((port, seen.reporters.get(&port.reporter)?)));
        watched.is_some_and(|(port, reporter)| {
            port.rises.is_empty()
                && reporter.events.is_empty()
                && reporter.is_reporting(now)
                && port.was_up_and_counting()
        })
    };
    let is_remarkable =
        link.is_unlike_its_peers() || link.remarks.cable.is_some() || link.remarks.failed_test.is_some();
    let is_read = link.ends.iter().any(|end| !end.watchers.is_empty())
        && link.ends.iter().all(|end| !end.watchers.is_empty() || !end.is_polled());
    !is_remarkable
        && link.missing_since.is_none()
        && is_read
        && link.ends.iter().flat_map(|end| &end.watchers).all(is_quiet)
}

fn judged(link: &Link, seen: &Observations, now: Time, until: Time, thresholds: &Thresholds) -> LinkHealth {
    let (window, host_off) = (Span::new(now - HEALTH_WINDOW, until), restarts::host_off_at(link, seen, now));
    let mut condition = Condition::excusing(host_off, link, seen, window, thresholds, Counting::ReadByEach);
    // A reading after a long gap covers more than the last hour, so count only that share of its link downs.
    for down_event in condition.down_events.iter_mut().filter(|down_event| down_event.span.length() > HEALTH_WINDOW) {
        down_event.count = (down_event.count as f64 * HEALTH_WINDOW as f64 / down_event.span.length() as f64) as u64;
    }
    let ends = Ends::at(link, seen, now, until);
    let outage = outage(link, seen, &ends, &condition, now, until);
    let mut reasons = error_reasons(link, &condition, thresholds);
    reasons.extend(link.remarks.failed_test.iter().filter(|test| test.ended <= until).map(|test| test.describe()));
    // Skip these while the host is off or restarting: firmware may train the link at any speed, and no settings apply.
    if !matches!(outage, Some((Health::Unobserved, _))) {
        reasons.extend(link.degrading_finding().map(CableFinding::describe));
        reasons.extend(unusual(link));
    }
    let saturated_counters: Vec<String> = ends.saturated_counters(link);
    let unseen = outage
        .or_else(|| Some((Health::Unobserved, ends.why_unseen(link, seen, !saturated_counters.is_empty())?.into())));
    let health = match unseen {
        Some((Health::Down, why)) => {
            reasons.insert(0, why);
            Health::Down
        }
        Some((_, why)) => {
            reasons.push(why);
            if reasons.len() > 1 { Health::Degraded } else { Health::Unobserved }
        }
        None if reasons.is_empty() => Health::Ok,
        None => Health::Degraded,
    };
    let (flaps, has_saturated_counter) = (condition.flaps(), !saturated_counters.is_empty());
    reasons.extend(saturated_counters);
    let at_risk = link.remarks.cable.as_ref().filter(|it| !it.degraded);
    reasons.extend(at_risk.map(|it| format!("it is at risk: {}", it.finding.describe())));
    let error_level = link.degrading_finding().map_or(0.0, |it| it.share_of_limit).max(condition.error_level);
    let (severity, error_rises) =
        (assessment::severity(error_level, flaps), condition.link_error_rises().cloned().collect());
    LinkHealth { health, reasons, severity, error_rises, flaps, has_saturated_counter }
}

/// What the watchers that are reporting last saw, each with its position in [`Link::ends`].
struct Ends<'a>(Vec<(usize, &'a PortVersion)>);

impl<'a> Ends<'a> {
    fn at(link: &Link, seen: &'a Observations, now: Time, until: Time) -> Ends<'a> {
        let reporting = link.watchers(seen).filter(|(_, _, reporter)| reporter.is_reporting(now));
        let versions = reporting.filter_map(|(end, port, _)| Some((end, port.version_at(until)?)));
        Ends(versions.filter(|(_, version)| !version.info.gone).collect())
    }

    fn find(&self, wanted: impl Fn(&PortVersion) -> bool) -> Option<&PortVersion> {
        self.0.iter().map(|(_, version)| *version).find(|version| wanted(version))
    }

    fn saturated_counters(&self, link: &Link) -> Vec<String> {
        let saturated = self.0.iter().flat_map(|(end, version)| version.saturated.iter().map(move |name| (*end, name)));
        let saturated =
            saturated.filter(|(_, name)| Counter::named(name).is_some_and(|it| it.signal().is_link_error_or_down()));
        let saturated: std::collections::BTreeSet<_> = saturated.collect();
        saturated.into_iter().map(|(end, name)| format!("{name} at {} is saturated", link.ends[end].end)).collect()
    }

    /// A port counts only the errors that it receives, so one switch does not speak for another. An agent that counts
    /// errors does speak for its host's link, as it does where no switch is polled.
    fn lacks_a_polled_end(&self, link: &Link, is_read: impl Fn(&PortVersion) -> bool) -> bool {
        let is_counted_by_host =
            self.0.iter().any(|(end, version)| !link.ends[*end].is_polled() && version.reads_damage);
        let is_unread = |at: usize| !self.0.iter().any(|(end, version)| *end == at && is_read(version));
        !is_counted_by_host && link.ends.iter().enumerate().any(|(at, end)| end.is_polled() && is_unread(at))
    }

    fn why_unseen(&self, link: &Link, seen: &Observations, has_saturated_counter: bool) -> Option<&'static str> {
        if self.0.is_empty() && link.watchers(seen).all(|(.., watcher)| watcher.is_backfilled()) {
            Some("nothing reads counters at either end")
        } else if self.lacks_a_polled_end(link, |version| version.reads_counters) {
            Some("its switch does not answer, or the switch's poller is silent")
        } else if self.lacks_a_polled_end(link, |version| version.reads_damage) {
            Some("its switch gives no error counters, so link errors would go unnoticed")
        } else if self.0.is_empty() {
            Some("its agent is silent, or its device has left the host")
        } else if self.find(|version| version.reads_counters).is_none() {
            Some("none of its counters can be read")
        } else if self.find(|version| version.reads_damage).is_some() {
            None
        } else if has_saturated_counter {
            Some("every error counter is saturated, so errors would go unnoticed until they are cleared")
        } else if self.find(|version| version.info.link_layer == LinkLayer::Ethernet).is_some() {
            Some("the error counters of its network device cannot be read, so link errors would go unnoticed")
        } else {
            Some("its driver has no physical error counters, so link errors would go unnoticed")
        }
    }
}

/// Why the link is not up: down if that is a fault, and unobserved if its host explains it.
fn outage(
    link: &Link,
    seen: &Observations,
    ends: &Ends,
    condition: &Condition,
    now: Time,
    until: Time,
) -> Option<(Health, String)> {
    let adapters = || link.ends.iter().filter(|end| end.kind == NodeKind::Adapter);
    let agents = || adapters().filter_map(|end| seen.reporters.get(end.end.node.as_str()));
    let is_silent = agents().any(|agent| !agent.is_reporting(now));
    let is_off = condition.host_off.iter().any(|off| off.contains(now));
    let down = link.down_according_to(seen, until, |watcher| watcher.is_reporting(now));
    // A topology may be imported long after the link went down, so a silent agent always explains a missing link.
    if is_silent && (is_off || down.is_some_and(|down| down.state.is_none())) {
        return Some((
            Health::Unobserved,
            "it went down when its host stopped reporting: the host is off or restarting".into(),
        ));
    }
    // A restart lasts until every watcher has seen the link back.
    if is_off && (down.is_some() || ends.find(|version| version.info.state.is_down()).is_some()) {
        return Some((Health::Unobserved, "its host is restarting".into()));
    }
    let down = down?;
    let mut why = match down.state {
        Some(state) => format!("its port has been {} since {}", state.as_str(), down.since.time_of_day()),
        None => format!("it has been missing from the topology since {}", down.since),
    };
    if adapters().next().is_some() && agents().next().is_none() {
        why += ", and its host has no agent, so it may be powered off";
    }
    Some((Health::Down, why))
}

fn error_reasons(link: &Link, condition: &Condition, thresholds: &Thresholds) -> Vec<String> {
    let flaps = Some(condition.flaps()).filter(|flaps| *flaps >= thresholds.flaps.get()).map(|flaps| match flaps {
        1 => "it went down once in the last hour".into(),
        _ => format!("it went down {flaps} times in the last hour"),
    });
    let errors = condition.rises.iter().filter_map(|increase| increase.describe_excess(link, thresholds));
    flaps.into_iter().chain(errors).collect()
}

/// How the link differs from its peers and from the baseline.
fn unusual(link: &Link) -> impl Iterator<Item = String> {
    link.slowness().into_iter().chain(link.remarks.mismatches.iter().map(ToString::to_string))
}

impl Link {
    pub fn is_slow(&self) -> bool {
        self.peers_rate.is_some() || self.remarks.baseline_rate.is_some()
    }

    /// Slower than its peers, or set differently.
    pub fn is_unlike_its_peers(&self) -> bool {
        self.is_slow() || !self.remarks.mismatches.is_empty()
    }

    /// Why the link counts as slow, if it does.
    pub fn slowness(&self) -> Option<String> {
        let rate = self.rate.as_ref()?;
        match (&self.peers_rate, &self.remarks.baseline_rate) {
            (Some(usual), _) => Some(format!("it runs at {rate} where its peers run at {usual}")),
            (None, accepted) => Some(format!("it runs at {rate} where the baseline has {}", accepted.as_ref()?)),
        }
    }
}
