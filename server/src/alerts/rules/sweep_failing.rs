//! A subnet's sweeper reads nothing, or has fallen silent.

use fabricwatch_core::fabric::Reporter;
use fabricwatch_core::model::{HostInfo, MINUTE, SourceState, SourceStatus, Span};

use super::{Finding, Rule, Sight, Stage};
use crate::config::Length;

settings! { Warning, quiet: 2 * MINUTE, after: Length = Length(2 * MINUTE) }

pub fn find(sight: &Sight) -> Vec<Finding> {
    let sweepers =
        sight.seen.reporters.iter().filter(|(name, it)| it.sweeps() && !sight.retired_hosts.contains(&***name));
    sweepers.filter_map(|(name, sweeper)| of_sweeper(sight, name, sweeper)).collect()
}

fn of_sweeper(sight: &Sight, name: &str, sweeper: &Reporter) -> Option<Finding> {
    let interval = super::interval(sweeper);
    let (onset, why) = if sweeper.is_reporting(sight.now) {
        let failing = sweeper.versions.iter().rev().map_while(|(time, info)| Some((*time, failure(info)?)));
        let reason = failing.clone().next()?.1.reason.as_deref().unwrap_or("it reads no port");
        (Span::at(failing.last()?.0).widened(interval, 0), format!("is failing: {reason}"))
    } else {
        let heard = sweeper.last_heard()?;
        (Span::at(heard).widened(0, interval), format!("has been silent since {}", heard.time_of_day()))
    };
    // Its name is `sweep@HOST`, and then any device and port.
    let host = name.rsplit('@').next()?.split(':').next()?;
    let mut finding = Finding::new(Rule::SweepFailing, name, onset, format!("The sweeper {name} {why}"))
        .on_host(sight.fabric.hosts.resolve(host).unwrap_or(host));
    finding.labels.push(("sweeper", name.into()));
    let has_lasted = sight.now - onset.to.max(sight.listening_since) >= sight.rules.sweep_failing.after.0;
    Some(Finding {
        stage: if has_lasted { Stage::Ripe } else { Stage::Holding },
        last_seen: sight.now,
        detail: "Links between its subnet's switches are unobserved.".into(),
        simulated: sweeper.simulated,
        ..finding
    })
}

fn failure(info: &HostInfo) -> Option<&SourceStatus> {
    info.sources.iter().find(|source| source.name == "sweep" && source.state == SourceState::Failing)
}
