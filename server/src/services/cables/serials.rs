//! Follows modules by their serial numbers: notices a swap, and carries a bad record along to the next port.

use fabricwatch_core::telemetry::Plugged;
use std::collections::{HashMap, HashSet};

use fabricwatch_core::links::records::Replacement;
use fabricwatch_core::links::{Fabric, Link, LinkEnd, LinkIndex};
use fabricwatch_core::model::{CLOCK_SLACK, DAY, HOUR, Millis, Span, Time};
use fabricwatch_core::telemetry::PortId;
use fabricwatch_core::verdict::lost_time;
use fabricwatch_store::ModuleStay;

use crate::services::App;

/// Both ends' modules, and an admin's own mark, are one replacement if they come within this.
const ONE_VISIT: Millis = 6 * HOUR;
/// A module that has done this long in its new port has outlived its record.
const ON_PROBATION: Millis = 7 * DAY;
const RECORD: Millis = 30 * DAY;

/// The module that each port had last.
#[derive(Default)]
pub struct Serials(HashMap<PortId, ModuleStay>);

impl Serials {
    pub fn bad_before(&self, end: &LinkEnd, now: Time) -> Option<String> {
        let stays = end.watchers.iter().filter_map(|port| self.0.get(port));
        stays.filter(|stay| now - stay.since < ON_PROBATION).find_map(|stay| stay.bad_before.clone())
    }

    /// Stores the modules that are new in their ports. Returns the links in which one took another's place.
    pub async fn follow(&mut self, app: &App, fabric: &Fabric, now: Time) -> anyhow::Result<HashSet<LinkIndex>> {
        if self.newcomers(app, fabric, 0).is_empty() {
            return Ok(HashSet::new());
        }
        // Another server may have held the lease meanwhile.
        self.0 = app.store.present_modules().await?.into_iter().map(|stay| (stay.port, stay)).collect();
        let mut swapped = HashSet::new();
        for age in [1, 0] {
            self.store(app, fabric, self.newcomers(app, fabric, age), &mut swapped, now).await?;
        }
        Ok(swapped)
    }

    async fn store(
        &mut self,
        app: &App,
        fabric: &Fabric,
        mut newcomers: Vec<(LinkIndex, ModuleStay)>,
        swapped: &mut HashSet<LinkIndex>,
        now: Time,
    ) -> anyhow::Result<()> {
        let known: HashSet<&str> = self.0.values().map(|stay| &*stay.serial).collect();
        for (index, stay) in &mut newcomers {
            let (link, earlier) = (&fabric.links[*index], self.0.get(&stay.port));
            if earlier.is_some() || known.contains(&*stay.serial) {
                stay.bad_before = record(app, fabric, link, stay, now).await?;
            }
            if let Some(earlier) = earlier.filter(|_| swapped.insert(*index)) {
                mark_as_replaced(app, link, earlier, stay).await?;
            }
        }
        let mut writing = app.store.write().await?;
        for (_, stay) in &newcomers {
            writing.add_module_stay(stay).await?;
        }
        writing.commit().await?;
        self.0.extend(newcomers.into_iter().map(|(_, stay)| (stay.port, stay)));
        Ok(())
    }

    /// `age` is 0 for each port's present module, and 1 for the one before.
    fn newcomers(&self, app: &App, fabric: &Fabric, age: usize) -> Vec<(LinkIndex, ModuleStay)> {
        let live = app.cache.read();
        let newcomer = |(port, latest): (&PortId, &fabricwatch_core::telemetry::Latest)| {
            let Plugged { since, serial, description } = latest.signal.as_ref()?.plugged().nth(age)?;
            let is_new = self.0.get(port).is_none_or(|stay| stay.serial != *serial && stay.since < *since);
            let index = fabric.link_of_port(*port).filter(|_| is_new)?;
            let (link, since, serial, description) =
                (&fabric.links[index], *since, serial.clone(), description.clone());
            let place = link.ends.iter().find(|end| end.watchers.contains(port))?.end.to_string();
            Some((
                index,
                ModuleStay {
                    port: *port,
                    since,
                    until: None,
                    link: link.id,
                    place,
                    serial,
                    description,
                    bad_before: None,
                },
            ))
        };
        live.latest.iter().filter_map(newcomer).collect()
    }
}

async fn mark_as_replaced(app: &App, link: &Link, old: &ModuleStay, new: &ModuleStay) -> anyhow::Result<()> {
    if app.store.cable_records().await?.replacement(link).is_some_and(|(_, it)| (new.since - it.time).abs() < ONE_VISIT)
    {
        return Ok(());
    }
    let note =
        format!("Noticed by its serial number: {} has {}, and had {}.", new.place, new.description, old.description);
    app.store.add_replacement(link.id, &Replacement { time: new.since, note, serial: new.serial.clone() }).await
}

/// What was wrong with the link that a module has left. A module with two ports is in both at once, and has left neither.
async fn record(
    app: &App,
    fabric: &Fabric,
    link: &Link,
    new: &ModuleStay,
    now: Time,
) -> anyhow::Result<Option<String>> {
    let has_left = |stay: &ModuleStay| {
        let (live, former) = (app.cache.read(), fabric.link_of_port(stay.port).map(|index| &fabric.links[index]));
        let present = live.latest.get(&stay.port).and_then(|latest| latest.signal.as_ref()?.module());
        let is_down = former.is_none_or(|former| former.down_at(&live.seen, now + CLOCK_SLACK).is_some());
        is_down || present.is_some_and(|(_, module)| module.serial != stay.serial)
    };
    let stays = app.store.stays_of_serial(&new.serial).await?;
    let Some(former) = stays.into_iter().find(|stay| link.port_ids().all(|port| port != stay.port)).filter(has_left)
    else {
        return Ok(None);
    };
    let (left, there) = (former.until.unwrap_or(now), fabric.link_of_port(former.port));
    let ids = Vec::from_iter(there.into_iter().flat_map(|index| fabric.links[index].ids()).chain([former.link]));
    let stay = Span::new(former.since.max(left - RECORD), left.max(former.since));
    let symptoms = app
        .store
        .last_cable_finding(&ids, stay)
        .await?
        .filter(|it| !it.advice.action.is_of_the_place())
        .map(|finding| finding.describe());
    let blamed = lost_time::share_out(fabric, &app.store.jobs_blamed_on_the_fabric(stay).await?);
    let jobs = there
        .and_then(|index| blamed.of_links.get(&index))
        .map(|lost| format!("its link was blamed for {} of the jobs lost or slowed", lost.jobs));
    let faults = Vec::from_iter(symptoms.into_iter().chain(jobs)).join(", and ");
    Ok((!faults.is_empty()).then(|| format!("the module at {} came from {}, where {faults}", new.place, former.place)))
}
