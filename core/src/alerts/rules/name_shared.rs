//! Several agents report under one name at once.
//!
//! Each run of an agent has a stream of its own. Runs on one host follow one another, however late they are delivered.

use crate::model::short_name;
use std::collections::{BTreeMap, BTreeSet};

use super::{AlertContext, Finding, Rule};
use crate::model::{MINUTE, Millis, SECOND, Span, Time};

/// Longer than the error in measuring an agent's clock.
const OVERLAP: Millis = 30 * SECOND;
const LOOK_EVERY: Millis = 10 * SECOND;
const RECENT: Millis = 15 * MINUTE;
const MOST_NAMED: usize = 8;

settings! { Warning, quiet: RECENT }

/// For each host name with several recent streams, the time during which each stream made readings.
#[derive(Default)]
pub struct Runs {
    looked: Time,
    by_name: BTreeMap<String, BTreeMap<String, Span>>,
}

impl Runs {
    /// The time whose streams to load for [`Runs::update`], if that is due.
    pub fn due(&self, now: Time) -> Option<Span> {
        (!(0..LOOK_EVERY).contains(&(now - self.looked))).then(|| Span::at(now).widened(RECENT, MINUTE))
    }

    /// `streams` has each stream's host, id and newest reading.
    pub fn update(&mut self, streams: Vec<(String, String, Time)>, now: Time) {
        let before = std::mem::take(&mut self.by_name);
        for (host, id, newest) in streams {
            let known = before.get(&host).and_then(|runs| runs.get(&id)).filter(|_| self.looked <= now);
            self.by_name.entry(host).or_default().insert(id, Span::new(known.map_or(newest, |run| run.from), newest));
        }
        self.looked = now;
    }
}

pub fn find<'a>(context: &'a AlertContext) -> impl Iterator<Item = Finding> + 'a {
    context.runs.by_name.iter().filter_map(|(name, runs)| Some(finding(context, name, latest_overlap(runs)?)))
}

fn latest_overlap(runs: &BTreeMap<String, Span>) -> Option<Span> {
    let long: Vec<&Span> = runs.values().filter(|run| run.length() >= OVERLAP).collect();
    let overlaps =
        long.iter().enumerate().flat_map(|(at, run)| long[..at].iter().filter_map(|it| it.intersection(**run)));
    overlaps.filter(|both| both.length() >= OVERLAP).max_by_key(|both| both.to)
}

fn finding(context: &AlertContext, name: &str, overlap: Span) -> Finding {
    let agent = context.seen.reporters.get(name);
    let apart = format!("{}~", short_name(name));
    let hosts = || {
        context
            .seen
            .reporters
            .iter()
            .filter(|(host, it)| (***host == *name || host.starts_with(&apart)) && !it.sweeps())
    };
    let addresses = hosts().flat_map(|(_, agent)| &agent.versions).flat_map(|(_, info)| &info.addresses);
    let ports = hosts().flat_map(|(host, _)| context.seen.ports_of(host));
    let guids = ports.flat_map(|(_, port)| &port.versions).filter_map(|version| version.info.guid);
    let clues = [("addresses", listed(addresses)), ("port GUIDs", listed(guids))];
    let clues = clues.iter().filter(|clue| !clue.1.is_empty()).map(|(what, list)| format!(" Its {what}: {list}."));
    let advice = "The readings of a host with other adapters are kept apart, as NAME~ and the end of its GUID, but jobs on \
                  it may be misjudged. Give each host its own name, or its agent --hostname, and run one agent on each.";
    let summary = format!("Several agents report as {name}");
    Finding {
        last_seen: overlap.to,
        detail: format!("{advice}{}", clues.collect::<String>()),
        simulated: agent.is_some_and(|agent| agent.simulated),
        ..Finding::new(Rule::NameShared, name, Span::at(overlap.from), summary).on_host(name)
    }
}

fn listed<T: Ord + ToString>(items: impl Iterator<Item = T>) -> String {
    BTreeSet::from_iter(items).iter().take(MOST_NAMED).map(T::to_string).collect::<Vec<_>>().join(", ")
}
