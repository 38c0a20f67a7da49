//! The physical layer on a link's page.

use fabricwatch_core::links::{Fabric, Link};
use fabricwatch_core::model::Span;
use fabricwatch_web::{Frame, PhysicalPanel, Range, StayLine};

use crate::services::App;

const MOST_STAYS: usize = 12;

pub async fn panel(app: &App, frame: &Frame, fabric: &Fabric, link: &Link) -> anyhow::Result<PhysicalPanel> {
    let (limits, measurements) = {
        let live = app.cache.read();
        let signal = link.signal(&live.latest, &app.config().thresholds, frame.now);
        (signal.map(|signal| signal.limits()).unwrap_or_default(), link.measurements(&live.latest, frame.now))
    };
    let mut stays = Vec::new();
    for port in link.port_ids() {
        for own in app.store.stays_in_port(port).await?.into_iter().take(MOST_STAYS) {
            stays.extend(app.store.stays_of_serial(&own.serial).await?);
        }
    }
    stays.sort_by_key(|stay| (std::cmp::Reverse(stay.since), stay.port));
    stays.dedup_by_key(|stay| (stay.since, stay.port));
    let has_moved = stays.iter().any(|stay| stay.until.is_some() || link.port_ids().all(|port| port != stay.port));
    let line = |stay: fabricwatch_store::ModuleStay| {
        let there = fabric.link_of_port(stay.port).map_or(stay.link, |index| fabric.links[index].id);
        let span = Span::new(stay.since, stay.until.unwrap_or(frame.now).max(stay.since + 1));
        let url = frame.clone().over(Range::Fixed(span)).link_url(there);
        StayLine { module: stay.description, place: stay.place, url, since: stay.since, until: stay.until }
    };
    Ok(PhysicalPanel {
        finding: link.remarks.cable.as_deref().cloned(),
        ends: link.ends.iter().map(|end| fabric.end_label(end)).zip(measurements).collect(),
        limits,
        stays: stays.into_iter().filter(|_| has_moved).take(MOST_STAYS).map(line).collect(),
    })
}
