//! Keeps evaluation cheap on a large fabric by checking only the links and hosts that have findings or have changed.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use fabricwatch_core::alerts::Rule;
use fabricwatch_core::alerts::finding::{Finding, Stage};
use fabricwatch_core::alerts::rules::{AlertContext, Runs, TroubledJob};
use fabricwatch_core::links::{Fabric, Link, LinkIndex, Retirable};
use fabricwatch_core::model::{MINUTE, Millis, SECOND, Time};
use fabricwatch_core::telemetry::PortId;

use crate::settings::Config;
use crate::state::Live;

/// Known findings are rechecked this often, or sooner if there is a new one.
const ROUND: Millis = 5 * SECOND;
/// After a longer pause between evaluations, assume that the server was not receiving uploads either.
const LONGEST_PAUSE: Millis = MINUTE;
/// Each change rebuilds the fabric, so refresh it less often as it grows: one millisecond for this many links.
const LINKS_PER_MILLI: usize = 20;

#[derive(Default)]
pub struct ChangeTracker {
    listening_since: Time,
    /// As [`AlertContext::served_since`].
    served_since: Time,
    /// The database has given `served_since` since this server began or paused.
    has_read_uptime: bool,
    looked: Time,
    /// `None` if the next evaluation must be a full round.
    last_round: Option<Time>,
    config: Option<Arc<Config>>,
    pub fabric: Arc<Fabric>,
    fabric_taken: Time,
    pub runs: Runs,
    retired_hosts: HashSet<String>,
    retired_links: HashSet<String>,
    /// Ports that changed, and whose link may not be in `fabric` yet.
    unplaced: HashSet<PortId>,
    links: BTreeSet<LinkIndex>,
    hosts: BTreeSet<String>,
    /// The keys of the last round's findings, with their stages.
    known: HashMap<String, Stage>,
}

/// All current findings.
pub struct Round {
    pub findings: Vec<Finding>,
    pub has_news: bool,
}

impl ChangeTracker {
    /// Whether this server began or paused so lately that an outage of all servers may not have been noted yet.
    pub fn needs_uptime(&self, now: Time) -> bool {
        let is_early = self.looked - self.listening_since <= LONGEST_PAUSE;
        (now - self.looked).abs() > LONGEST_PAUSE || is_early && !self.has_read_uptime
    }

    /// Where uptime cannot be noted, as on a full disk, an outage may have ended just now.
    pub fn set_served_since(&mut self, noted: Option<Time>, now: Time) {
        (self.served_since, self.has_read_uptime) = (noted.map_or(now, |since| since.min(now)), noted.is_some());
    }

    /// `None` if nothing is new and no round is due.
    pub fn look(&mut self, live: &Live, config: &Arc<Config>, jobs: &[TroubledJob], now: Time) -> Option<Round> {
        if (now - std::mem::replace(&mut self.looked, now)).abs() > LONGEST_PAUSE {
            self.listening_since = now;
        }
        let (links, hosts) = self.changed(live, config, now);
        let context = AlertContext {
            now,
            listening_since: self.listening_since,
            served_since: self.served_since,
            rules: &config.rules,
            thresholds: &config.thresholds,
            fabric: &self.fabric,
            seen: &live.seen,
            pause_storms: &live.pause_storms,
            logged_errors: &live.logged_errors,
            runs: &self.runs,
            retired_hosts: &self.retired_hosts,
            retired_links: &self.retired_links,
        };
        let find = |links: &BTreeSet<LinkIndex>, hosts: &BTreeSet<String>| {
            let (mut findings, mut troubled) = (context.of_hosts(hosts), BTreeSet::new());
            let hosts: BTreeSet<String> = findings.iter().map(|finding| finding.subject.clone()).collect();
            for index in links {
                let found = context.of_link(&context.fabric.links[*index]);
                troubled.extend((!found.is_empty()).then_some(*index));
                findings.extend(found);
            }
            findings.extend(context.of_jobs(jobs));
            (findings, troubled, hosts)
        };
        let (findings, links, hosts) = find(&links, &hosts);
        self.links.extend(links);
        self.hosts.extend(hosts);
        let is_news = |it: &Finding| it.stage < self.known.get(&it.key()).copied().unwrap_or(Stage::KeepOpen);
        if !findings.iter().any(is_news) && self.last_round.is_some_and(|last| (0..ROUND).contains(&(now - last))) {
            return None;
        }
        let mut findings;
        (findings, self.links, self.hosts) = find(&self.links, &self.hosts);
        findings.extend(context.of_watchers());
        let has_news = findings.iter().any(is_news);
        self.known = findings.iter().map(|finding| (finding.key(), finding.stage)).collect();
        self.last_round = None;
        Some(Round { findings, has_news })
    }

    /// Call once the round's result is stored. If a finding is waiting for confirmation, the next evaluation is a full
    /// round.
    pub fn finish_round(&mut self, is_waiting: bool, now: Time) {
        self.last_round = (!is_waiting).then_some(now);
    }

    pub fn troubled_links(&self) -> HashMap<String, &Link> {
        self.links.iter().map(|index| &self.fabric.links[*index]).map(|link| (link.id.to_string(), link)).collect()
    }

    fn changed(&mut self, live: &Live, config: &Arc<Config>, now: Time) -> (BTreeSet<LinkIndex>, BTreeSet<String>) {
        let changes = live.changes.lock().replace(Default::default());
        let is_reconfigured = self.config.replace(config.clone()).is_none_or(|held| !Arc::ptr_eq(&held, config));
        let changes = changes.filter(|_| !is_reconfigured);
        let mut links = BTreeSet::new();
        let is_fresh = changes.is_none()
            || (now - self.fabric_taken).abs() >= (self.fabric.links.len() / LINKS_PER_MILLI) as Millis;
        if is_fresh {
            links = self.take_up(live, now);
        }
        let Some(changes) = changes else {
            self.last_round = None;
            let hosts = live.seen.reporters.keys().map(|host| host.to_string());
            return ((0..self.fabric.links.len()).collect(), hosts.collect());
        };
        let fabric = &self.fabric;
        self.unplaced.extend(changes.ports);
        self.unplaced.retain(|port| fabric.link_of_port(*port).map(|index| links.insert(index)).is_none() && !is_fresh);
        links.extend(changes.with_events.iter().flat_map(|host| fabric.links_of_host(host)));
        (links, changes.with_events.into_iter().chain(changes.hosts).collect())
    }

    /// Switches to the current fabric. Returns the links that are new, missing, slow or failed, or whose cables have a finding.
    fn take_up(&mut self, live: &Live, now: Time) -> BTreeSet<LinkIndex> {
        let old = std::mem::replace(&mut self.fabric, live.fabric(now));
        if Arc::ptr_eq(&old, &self.fabric) {
            return BTreeSet::new();
        }
        (self.fabric_taken, self.retired_hosts) = (now, live.retired_hosts(now));
        let retired = live.expectations.retirements.iter().filter(|retired| retired.kind == Retirable::Link);
        let links = retired.filter_map(|retired| self.fabric.link_with_id(retired.id.parse().ok()?));
        self.retired_links = links.flat_map(Link::ids).map(|id| id.to_string()).collect();
        let troubled: HashSet<_> = self.links.iter().map(|index| old.links[*index].id).collect();
        let known: HashSet<_> = old.links.iter().filter(|link| !link.remarks.retired).map(|link| link.id).collect();
        let those = |wanted: &dyn Fn(&Link) -> bool| {
            self.fabric.links.iter().enumerate().filter(|(_, link)| wanted(link)).map(|(index, _)| index).collect()
        };
        self.links = those(&|link| troubled.contains(&link.id));
        those(&|link| {
            !known.contains(&link.id)
                || link.missing_since.is_some()
                || link.slowness().is_some()
                || link.remarks.cable.is_some()
                || link.remarks.failed_test.is_some()
        })
    }
}

impl Round {
    pub fn is_waiting(&self) -> bool {
        self.findings.iter().any(|finding| finding.stage == Stage::Waiting && finding.rule != Rule::AgentsSilent)
    }
}
