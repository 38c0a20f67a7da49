//! What differs between the last two runs.

use std::collections::{HashMap, HashSet};

use super::links::{self, AuditedEnd, AuditedLink};
use super::report::{Change, ChangeKind};
use super::runs::Site;
use crate::model::describe_duration;

pub(super) fn of(site: &Site, links: &[AuditedLink<'_>]) -> Vec<Change> {
    let (earlier, mut changes) = (links::fabric(&site.earlier_cabling), Vec::new());
    let keys = |link: &AuditedLink<'_>| Vec::from_iter(link.ends.iter().map(|end| end.key.clone()));
    let present: HashSet<_> = links.iter().filter(|link| !link.is_gone).map(keys).collect();
    let earlier_links = Vec::from_iter(earlier.links.iter().filter(|link| link.missing_since.is_none()));
    for link in earlier_links.iter().filter(|link| !present.contains(&links::keys(link))) {
        let text = format!("{} is gone.", earlier.link_label(link));
        changes.push(Change { kind: ChangeKind::Gone, ends: link.public_ends(), text });
    }
    let known: HashSet<_> = earlier_links.into_iter().map(links::keys).collect();
    let ends = || links.iter().flat_map(|link| &link.ends);
    let was_at: HashMap<&str, &str> =
        ends().filter_map(|end| Some((&*end.port?.earlier_module.as_ref()?.serial, &*end.name))).collect();
    for link in links.iter().filter(|link| !link.is_gone) {
        let mut add = |kind, text| {
            changes.push(Change { kind, ends: link.ends.iter().map(|end| end.end.clone()).collect(), text })
        };
        if !known.is_empty() && link.ends.len() == 2 && !known.contains(&keys(link)) {
            add(ChangeKind::New, format!("{} is new.", link.name()));
        }
        if let Some((then, now)) = link.earlier_rate.as_ref().zip(link.rate.as_ref()).filter(|(a, b)| a.mbps != b.mbps)
        {
            let kind = if now.mbps < then.mbps { ChangeKind::Slower } else { ChangeKind::Faster };
            add(kind, format!("{} went from {then} to {now}.", link.name()));
        }
        link.ends.iter().filter_map(rises).for_each(|text| add(ChangeKind::CountersRose, text));
        link.ends.iter().filter_map(|end| swap(end, &was_at)).for_each(|text| add(ChangeKind::ModuleSwapped, text));
    }
    changes.sort_by_key(|change| change.kind);
    changes
}

fn rises(end: &AuditedEnd<'_>) -> Option<String> {
    let rise = end.port?.rise.as_ref()?;
    let risen =
        rise.amounts.iter().filter(|(counter, amount)| **amount > 0 && counter.signal().is_link_error_or_down());
    let risen = Vec::from_iter(risen.map(|(counter, amount)| format!("{counter} rose by {amount}")));
    let when = rise.over.map(|over| format!(" in {}", describe_duration(over))).unwrap_or_default();
    (!risen.is_empty()).then(|| format!("At {}, {}{when}.", end.name, risen.join(", ")))
}

fn swap(end: &AuditedEnd<'_>, was_at: &HashMap<&str, &str>) -> Option<String> {
    let (then, now) = end.port?.earlier_module.as_ref().zip(end.reading()?.measurement.module.as_ref())?;
    let from = was_at.get(&*now.serial).map(|port| format!(", which was at {port}")).unwrap_or_default();
    (!then.serial.is_empty() && !now.serial.is_empty() && then.serial != now.serial)
        .then(|| format!("At {}, {} was replaced by {}{from}.", end.name, then.describe(), now.describe()))
}
