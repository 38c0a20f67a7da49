//! A subnet's sweeper, or a poller of Ethernet switches, reads nothing, or has fallen silent.

use super::{AlertContext, Finding, Rule, Stage};
use crate::model::{HostInfo, Length, MINUTE, SourceState, SourceStatus, Span};
use crate::telemetry::Reporter;

settings! { Warning, quiet: 2 * MINUTE, after: Length = Length(2 * MINUTE) }

pub fn find(context: &AlertContext) -> Vec<Finding> {
    let sweepers =
        context.seen.reporters.iter().filter(|(name, it)| it.sweeps() && !context.retired_hosts.contains(&***name));
    sweepers
        .filter(|(_, sweeper)| !sweeper.is_backfilled())
        .filter_map(|(name, sweeper)| of_sweeper(context, name, sweeper))
        .collect()
}

fn of_sweeper(context: &AlertContext, name: &str, sweeper: &Reporter) -> Option<Finding> {
    let interval = super::interval(sweeper);
    let (onset, why) = if sweeper.is_reporting(context.now) {
        let failing = sweeper.versions.iter().rev().map_while(|(time, info)| Some((*time, failure(info)?)));
        let reason = failing.clone().next()?.1.reason.as_deref().unwrap_or("it reads no port");
        (Span::at(failing.last()?.0).widened(interval, 0), format!("is failing: {reason}"))
    } else {
        let heard = sweeper.last_heard()?;
        (Span::at(heard).widened(0, interval), format!("has been silent since {}", heard.time_of_day()))
    };
    // A sweeper's name is `sweep@HOST`, optionally followed by a device and port.
    let host = name.rsplit('@').next()?.split(':').next()?;
    let mut finding = Finding::new(Rule::SweepFailing, name, onset, format!("The sweeper {name} {why}"))
        .on_host(context.fabric.hosts.resolve(host).unwrap_or(host));
    finding.labels.push(("sweeper", name.into()));
    let has_lasted = context.now - onset.to.max(context.listening_since) >= context.rules.sweep_failing.after.0;
    Some(Finding {
        stage: if has_lasted { Stage::Confirmed } else { Stage::KeepOpen },
        last_seen: context.now,
        detail: "Links between its subnet's switches are unobserved.".into(),
        simulated: sweeper.simulated,
        ..finding
    })
}

fn failure(info: &HostInfo) -> Option<&SourceStatus> {
    info.sources
        .iter()
        .find(|source| matches!(&*source.name, "sweep" | "ufm" | "switches") && source.state == SourceState::Failing)
}
