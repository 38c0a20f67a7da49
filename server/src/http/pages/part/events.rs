//! The events at the ports of a link, host or switch, newest first.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use fabricwatch_core::model::{Counter, MINUTE, Millis, Time};
use fabricwatch_core::telemetry::{PortHistory, PortVersion, Rise};
use fabricwatch_store::TaskLabels;
use fabricwatch_web::{Capped, PortEvent};

use super::{LinkSelection, Subject};

const MOST: usize = 40;
/// Rises of one counter that are closer than this are shown as one.
const MERGE_GAP: Millis = 10 * MINUTE;

pub(super) fn of(selection: &LinkSelection, subject: &Subject, tasks: &TaskLabels) -> Capped<PortEvent> {
    let mut all = Vec::new();
    let mut note = |time: Time, place: &str, text: String, is_trouble: bool| {
        all.extend(selection.span.contains(time).then(|| PortEvent { time, place: place.into(), text, is_trouble }));
    };
    for (id, port) in selection.seen.ports.iter() {
        let place = selection.name_of(*id);
        for pair in port.versions.windows(2) {
            changes(&pair[0], &pair[1]).for_each(|(text, is_trouble)| note(pair[1].time, &place, text, is_trouble));
        }
        let rises = match selection.end_of(*id) {
            Some(end) if end.watchers.first() == Some(id) => end.rises_read_in(&selection.seen, selection.grid.range()),
            Some(_) => Vec::new(),
            None => port.rises_read_in(selection.grid.range()).to_vec(),
        };
        for Rise { counter, span, amount } in merged_rises(&rises) {
            let text =
                format!("{counter} rose by {amount} in {}", fabricwatch_core::model::describe_duration(span.length()));
            note(span.to, &place, text, counter.signal().is_link_error_or_down());
        }
    }
    for (host, agent) in selection.seen.reporters.iter() {
        agent.restarts().for_each(|restart| note(restart.to, host, "The host restarted".into(), false));
        let is_whole_host = matches!(subject, Subject::Host(name) if **name == **host);
        for event in agent.events_in(selection.span) {
            let is_here = |(_, port): (_, &PortHistory)| {
                port.name.device == event.device && event.port.is_none_or(|number| number == port.name.port)
            };
            if is_whole_host || selection.seen.ports_of(host).any(is_here) {
                let job = tasks.of(event.job.as_deref(), host, event.time).or(event.job.clone());
                let job = job.map(|job| format!(" in job {job}")).unwrap_or_default();
                let times = if event.count > 1 { format!(", {} times", event.count) } else { String::new() };
                note(event.time, &format!("{host} {}", event.device), format!("{}{job}{times}", event.kind), false);
            }
        }
    }
    all.sort_by(|a, b| (Reverse(a.time), &a.place, &a.text).cmp(&(Reverse(b.time), &b.place, &b.text)));
    Capped::of(all, MOST)
}

fn merged_rises(rises: &[Rise]) -> Vec<Rise> {
    let mut by_counter: BTreeMap<Counter, Vec<Rise>> = BTreeMap::new();
    for rise in rises {
        let merged_rises = by_counter.entry(rise.counter).or_default();
        match merged_rises.last_mut().filter(|last| rise.span.from - last.span.to <= MERGE_GAP) {
            Some(last) => {
                (last.span, last.amount) = (last.span.hull(rise.span), last.amount.saturating_add(rise.amount))
            }
            None => merged_rises.push(*rise),
        }
    }
    by_counter.into_values().flatten().collect()
}

fn changes(before: &PortVersion, after: &PortVersion) -> impl Iterator<Item = (String, bool)> {
    let settings = |version: &PortVersion| {
        let info = &version.info;
        [
            (
                "State",
                Some(
                    if info.in_container {
                        "in a container"
                    } else if info.gone {
                        "gone"
                    } else {
                        info.state.as_str()
                    }
                    .to_owned(),
                ),
            ),
            ("Speed", info.rate.as_ref().filter(|_| info.state.is_up()).map(ToString::to_string)),
            ("LID", info.lid.map(|lid| lid.to_string())),
            ("MTU", info.mtu.map(|mtu| mtu.to_string())),
            ("PCIe link", info.pcie.map(|link| link.to_string())),
            ("Firmware", info.firmware.clone()),
        ]
    };
    let is_down = after.info.state.is_down() || after.info.gone;
    let changed = settings(before).into_iter().zip(settings(after)).filter_map(move |((name, old), (_, new))| {
        let (old, new) = old.zip(new).filter(|(old, new)| old != new)?;
        Some((format!("{name} went from {old} to {new}"), name == "State" && is_down))
    });
    let filled = after.saturated.iter().filter(|name| !before.saturated.contains(name));
    changed.chain(filled.map(|name| (format!("{name} became saturated"), true)))
}
