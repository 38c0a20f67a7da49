//! What the files do not show, so that nobody takes it for healthy.

use super::counters::Count;
use super::formats::Format;
use super::links::{AuditedLink, counted};
use super::runs::Site;
use super::snapshot::{Reading, Snapshot};
use crate::model::{Counter, HOUR, Signal, describe_duration};
use crate::physical::{Ber, Medium};

pub(super) fn of_files(snapshots: &[Snapshot]) -> Vec<String> {
    let newest = snapshots.iter().filter_map(|snapshot| snapshot.time).max();
    let older = |what: &str, has: fn(&Reading) -> bool| {
        let having = snapshots.iter().filter(|snapshot| snapshot.ports.iter().any(|(_, reading)| has(reading)));
        let age = newest? - having.map(|snapshot| snapshot.time.or(newest)).max()??;
        (age > HOUR).then(|| format!("The {what} were read {} before the newest file.", describe_duration(age)))
    };
    let is_of_ibqueryerrors = snapshots
        .iter()
        .all(|it| it.format == Format::Ibqueryerrors || it.ports.iter().all(|(_, it)| it.counters.is_empty()));
    let notes = [
        older("counters", |reading| !reading.counters.is_empty()),
        older("bit error rates", |reading| reading.measurement.ber != Ber::default()),
        older("modules", |reading| reading.measurement.module.is_some()),
        (is_of_ibqueryerrors && snapshots.iter().any(|it| it.format == Format::Ibqueryerrors)).then(|| {
            "ibqueryerrors leaves out counts under its thresholds. It reads 64-bit counters where a port has them, and \
             some adapters count symbol errors only in the 16-bit one."
                .to_owned()
        }),
    ];
    notes.into_iter().flatten().collect()
}

pub(super) fn of_links(site: &Site, links: &[AuditedLink<'_>]) -> Vec<String> {
    let cables = Vec::from_iter(links.iter().filter(|link| link.is_cable_in_use()));
    let lacking = |is_lacking: &dyn Fn(&AuditedLink<'_>) -> bool, sentence: &str| {
        let count = cables.iter().filter(|link| is_lacking(link)).count();
        let share =
            if count == cables.len() { counted(count, "link") } else { format!("{count} of {} links", cables.len()) };
        (count > 0).then(|| sentence.replace("LINKS", &share))
    };
    let has_count = |reading: &Reading| reading.counters.iter().any(|(counter, _)| counter.signal().is_link_error());
    let is_undated = |link: &AuditedLink<'_>| {
        let ports = link.ends.iter().filter_map(|end| end.port).filter(|port| has_count(&port.now));
        ports.map(|port| port.now.uptime.is_none() && port.rise.is_none()).min() == Some(true)
    };
    let is_read_at_one_end = |link: &AuditedLink<'_>| {
        link.ends.len() == 2
            && link.readings().filter(|it| has_count(it) || it.measurement.ber != Ber::default()).count() == 1
    };
    let is_light_unread = |link: &AuditedLink<'_>| {
        let mut modules = link.readings().filter_map(|reading| reading.measurement.module.as_ref());
        modules.any(|module| module.medium != Medium::Copper && !module.is_light_known())
    };
    let has = |link: &AuditedLink<'_>, signal, is_it: &dyn Fn(Counter, Count) -> bool| {
        link.readings()
            .flat_map(|it| it.counters.iter())
            .any(|(counter, count)| counter.signal() == signal && is_it(counter, count))
    };
    let empty_ports = links.iter().filter(|link| link.is_empty_port()).count();
    let is_before_fec = |link: &AuditedLink<'_>| link.signal().limits().raw.is_none();
    let notes = [
        lacking(
            &|link| !link.is_observed(),
            "No error counters for LINKS, so errors there would not show. ibdiagnet or ibqueryerrors reads them.",
        ),
        lacking(
            &|link| link.has_old_counts(site),
            "The last run did not read the counters of LINKS at every end, so those are the earlier run's.",
        ),
        lacking(
            &|link| link.ends.iter().any(|end| end.port.is_some_and(|port| port.was_cleared)),
            "Counters fell on LINKS: they were cleared at an unknown time, or the runs are in the wrong order. Their rates may be higher than they seem.",
        ),
        site.has_unrelated_runs.then(|| {
            "Some files share no node with the others, so they are audited as another fabric and not compared."
                .to_owned()
        }),
        lacking(&is_read_at_one_end, "Errors were read at only one end of LINKS. A port counts only what it receives."),
        lacking(
            &|link| link.ends.len() == 1,
            "The far end of LINKS is not known, and one cable may count twice. iblinkinfo or ibdiagnet gives the cabling.",
        ),
        lacking(
            &is_undated,
            "The counters of LINKS are totals of unknown age. Audit two runs, the older first, to see what still rises.",
        ),
        lacking(
            &|link| has(link, Signal::LinkDowns, &|counter, count| count.is_saturated(counter)),
            "link_downed is saturated on LINKS.",
        ),
        lacking(
            &|link| has(link, Signal::SymbolErrors, &|_, count| count.is_only_wide()),
            "Only the 64-bit counters of LINKS were read, and some adapters count symbol errors only in the 16-bit one. Run perfquery without -x too.",
        ),
        lacking(
            &|link| !link.has_rates() && !is_before_fec(link),
            "No bit error rates for LINKS, where FEC can hide a failing cable from the counters. ibdiagnet --get_phy_info or mlxlink -c reads them.",
        ),
        lacking(
            &|link| link.readings().all(|reading| reading.measurement.module.is_none()),
            "No module was read on LINKS. ibdiagnet --get_cable_info or mlxlink -m reads them.",
        ),
        lacking(
            &is_light_unread,
            "The received light on LINKS, or its limit, is missing or impossible, and was not judged.",
        ),
        (empty_ports > 0 && site.earlier_cabling.cables.is_empty()).then(|| {
            format!(
                "No link on {}. Only an earlier run tells a dead cable from an empty port.",
                counted(empty_ports, "switch port")
            )
        }),
        (site.unlisted_ports > 0).then(|| {
            format!("ibqueryerrors read {} that it does not name.", counted(site.unlisted_ports, "more port"))
        }),
    ];
    notes.into_iter().flatten().collect()
}
