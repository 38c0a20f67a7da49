//! Judges every link's physical layer, and stores the findings that have changed.

use fabricwatch_core::links::Link;
use fabricwatch_core::model::MINUTE;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use fabricwatch_core::links::{DatedFinding, Fabric, LinkId, LinkIndex};
use fabricwatch_core::model::{HOUR, Millis, SECOND, Time};
use fabricwatch_core::physical::{CableFinding, LinkSignal, Peers};
use fabricwatch_store::Entry;

use super::history::Histories;
use super::serials::Serials;
use crate::services::App;

/// Readings wait for the cache's lock, so it is held only to copy this many links.
const LINKS_PER_LOCK: usize = 512;
const ROUND: Millis = 15 * SECOND;
/// A finding stands for this long while its link's rates cannot be measured, as just after a flap.
const UNMEASURED_LASTS: Millis = HOUR;
/// A degraded link stays so down to this share of its limit, so that one at the limit does not come and go.
const RECOVERS_AT: f64 = 0.7;
/// A finding's figures are stored again at once if they double, and this often if they differ by a fifth.
const REFRESH: Millis = 5 * MINUTE;

/// What is kept between rounds. All of it can be loaded again.
#[derive(Default)]
pub struct Assessor {
    last_round: Option<Time>,
    histories: Histories,
    serials: Serials,
    /// For each link with a finding, since when its rates have not been measured.
    unmeasured: HashMap<LinkId, Time>,
}

pub async fn assess(app: &Arc<App>, assessor: &mut Assessor) -> anyhow::Result<()> {
    let now = app.clock.now();
    if assessor.last_round.is_some_and(|last| (0..ROUND).contains(&(now - last))) {
        return Ok(());
    }
    let is_refresh = assessor.last_round.replace(now).is_none_or(|last| last.floor(REFRESH) != now.floor(REFRESH));
    let is_idle = |live: &crate::state::Live| {
        live.cable_findings.is_empty() && live.latest.values().all(|it| it.signal.is_none())
    };
    if is_idle(&app.cache.read()) {
        return Ok(());
    }
    let fabric = super::current_fabric(app).await?;
    let swapped = assessor.serials.follow(app, &fabric, now).await?;
    let mut signals = signals(app, &fabric, now).await;
    assessor.histories.refresh(app, &fabric, &signals, &swapped, now).await?;
    let peers = peers(&signals);
    let (mut changes, mut unmeasured, mut judged) = (Vec::new(), HashMap::new(), HashSet::new());
    for (index, signal) in &mut signals {
        let link = &fabric.links[*index];
        signal.peers = peers.get(&peer_group(signal)).copied().flatten();
        for (end, signal) in link.ends.iter().zip(&mut signal.ends) {
            signal.history = assessor.histories.of(end);
            signal.bad_before = assessor.serials.bad_before(end, now);
        }
        let is_same_cable = |_: &&DatedFinding| !swapped.contains(index) && !is_unplugged(app, link);
        let (held, found) = (link.remarks.cable.as_deref().filter(is_same_cable), signal.judge());
        judged.extend(link.ids().filter(|_| link.remarks.cable.is_some()));
        if held.is_some_and(|it| it.finding.share_of_limit > 0.0)
            && signal.ends.iter().all(|it| it.measurement.ber.raw.is_none())
        {
            let since = *unmeasured.entry(link.id).or_insert(assessor.unmeasured.get(&link.id).copied().unwrap_or(now));
            if now - since < UNMEASURED_LASTS {
                continue;
            }
        }
        if held.is_some_and(|it| it.degraded) && (RECOVERS_AT..=1.0).contains(&signal.share_of_limit()) {
            continue;
        }
        if is_news(
            link.remarks.cable.as_ref().map(|it| &it.finding),
            found.as_ref(),
            if is_refresh { 1.2 } else { 2.0 },
        ) {
            changes.extend(link.ids().skip(1).map(|former| (former, None)));
            // A link that recovers passes through being at risk, which must last anew before it alerts.
            let since =
                |found: &CableFinding| held.filter(|it| !it.degraded || found.is_degraded()).map_or(now, |it| it.since);
            changes.push((link.id, found.map(|found| DatedFinding::new(since(&found), found))));
        }
    }
    assessor.unmeasured = unmeasured;
    changes.extend(app.cache.read().cable_findings.keys().filter(|id| !judged.contains(id)).map(|id| (*id, None)));
    if changes.is_empty() {
        return Ok(());
    }
    let mut writing = app.store.write().await?;
    for (link, finding) in changes {
        writing.set_cable_finding(link, finding.as_ref(), now).await?;
    }
    writing.journal(&[Entry::CableFindingsChanged])?;
    writing.commit().await?;
    app.cache.catch_up().await
}

async fn signals<'a>(app: &App, fabric: &'a Fabric, now: Time) -> Vec<(LinkIndex, LinkSignal<'a>)> {
    let (mut signals, thresholds) = (Vec::new(), app.config().thresholds);
    for (first, links) in (0..).step_by(LINKS_PER_LOCK).zip(fabric.links.chunks(LINKS_PER_LOCK)) {
        {
            let (live, in_use) =
                (app.cache.read(), (first..).zip(links).filter(|(_, link)| link.missing_since.is_none()));
            signals
                .extend(in_use.filter_map(|(index, link)| Some((index, link.signal(&live.latest, &thresholds, now)?))));
        }
        tokio::task::yield_now().await;
    }
    signals
}

fn is_unplugged(app: &App, link: &Link) -> bool {
    let live = app.cache.read();
    link.port_ids().filter_map(|port| live.latest.get(&port)?.signal.as_ref()).any(|signal| signal.is_unplugged())
}

type PeerGroup = (Option<(u32, Option<u8>)>, fabricwatch_core::physical::Medium);

fn peer_group(signal: &LinkSignal) -> PeerGroup {
    (signal.rate.map(|rate| (rate.mbps, rate.lanes)), signal.medium())
}

fn peers(signals: &[(LinkIndex, LinkSignal)]) -> HashMap<PeerGroup, Option<Peers>> {
    let mut rates: HashMap<PeerGroup, Vec<f64>> = HashMap::new();
    for (_, signal) in signals {
        rates
            .entry(peer_group(signal))
            .or_default()
            .extend(signal.ends.iter().filter_map(|end| end.measurement.ber.raw));
    }
    rates.into_iter().map(|(group, rates)| (group, Peers::of(rates))).collect()
}

/// Each change rebuilds the fabric on every server, so figures that only wander are not stored again.
fn is_news(held: Option<&CableFinding>, found: Option<&CableFinding>, factor: f64) -> bool {
    let Some((held, found)) = held.zip(found) else { return held.is_some() != found.is_some() };
    let kinds = |finding: &CableFinding| Vec::from_iter(finding.symptoms.iter().map(|it| (it.kind, it.end)));
    let differ = |a: f64, b: f64| a.max(b) > factor * a.min(b);
    let days = held.days_left.zip(found.days_left);
    (kinds(held), &held.advice) != (kinds(found), &found.advice)
        || differ(held.share_of_limit, found.share_of_limit)
        || days.is_some_and(|(held, found)| (held - found).abs() >= 1.0)
}
