//! Each cable once, with its health and its congestion.

use fabricwatch_core::links::DatedFinding;
use fabricwatch_core::physical::{Ber, Measurement};
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use fabricwatch_core::links::{Congestion, CounterIncrease, Fabric, LinkIndex, Rates};
use fabricwatch_core::model::{Counter, End, Health, Hostlist, MINUTE, Millis, Rate, Signal, Span};
use fabricwatch_core::telemetry::{Flow, PortId};
use fabricwatch_store::{Listing, Page};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::services::{App, ServiceResult};

const CONGESTION_WINDOW: Millis = 5 * MINUTE;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct LinkFilter {
    /// Only links in this state.
    #[param(inline)]
    health: Option<Health>,
    /// Only the links of this host, or of this hostlist.
    host: Option<String>,
    /// Only the links of switches whose name contains this, in any letter case.
    switch: Option<String>,
    /// Lists the retired links in place of the others.
    #[serde(default)]
    retired: bool,
    /// Only the links whose cables have a finding, degraded or not.
    #[serde(default)]
    at_risk: bool,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Link)]
pub struct LinkReport {
    id: String,
    ends: Vec<End>,
    health: Health,
    reasons: Vec<String>,
    rate: Option<Rate>,
    damage: Vec<ErrorRate>,
    flaps: u64,
    blind: bool,
    corrected_bits_per_second: Option<f64>,
    /// Each rate is that of the worse end, and absent where neither end measures it.
    raw_ber: Option<f64>,
    effective_ber: Option<f64>,
    symbol_ber: Option<f64>,
    /// One for each of `ends`.
    physical: Vec<Measurement>,
    finding: Option<DatedFinding>,
    congestion: Congestion,
    simulated: bool,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Damage)]
struct ErrorRate {
    /// A position in `ends`.
    end: usize,
    counter: Counter,
    per_hour: f64,
    limit: Option<u64>,
}

pub async fn list(app: &Arc<App>, filter: LinkFilter, page: Page) -> ServiceResult<Listing<LinkReport>> {
    let ranker = app.clone();
    let ranked = tokio::task::spawn_blocking(move || ranker.ranked_links()).await?;
    let (fabric, mut links) =
        (&ranked.fabric, Vec::from_iter(if filter.retired { &ranked.retired } else { &ranked.links }));
    let of_hosts = filter.host.map(|hosts| links_of_hosts(fabric, &hosts));
    let switch = filter.switch.map(|name| name.to_lowercase());
    let is_of_switch = |index: usize, name: &str| {
        fabric.links[index].switches().any(|(_, it)| it.end.node.to_lowercase().contains(name))
    };
    links.retain(|(index, judged)| {
        filter.health.is_none_or(|health| health == judged.health)
            && (!filter.at_risk || fabric.links[*index].remarks.cable.is_some())
            && of_hosts.as_ref().is_none_or(|links| links.contains(index))
            && switch.as_ref().is_none_or(|name| is_of_switch(*index, name))
    });
    let Listing { total, items } = page.of(links, |(index, judged)| (&fabric.links[*index], judged.clone()));
    let ports: BTreeSet<PortId> = items.iter().flat_map(|(link, _)| link.port_ids()).collect();
    let window = Span::at(app.clock.now()).widened(CONGESTION_WINDOW, 0);
    let mut flows: HashMap<PortId, Flow> = HashMap::new();
    for (port, _, flow) in crate::state::window::flows(&app.cache, &ports, window).await? {
        *flows.entry(port).or_default() += flow;
    }
    let live = app.cache.read();
    let counts = |port: PortId, signal: Signal| live.latest.get(&port).is_some_and(|latest| latest.counts(signal));
    let error_rate = |CounterIncrease { end, counter, per_hour, .. }, rate: Option<&Rate>| ErrorRate {
        end,
        counter,
        per_hour,
        limit: app.config().thresholds.of(counter.signal(), rate).map(|limit| limit.per_hour),
    };
    let items = items.into_iter().map(|(link, judged)| {
        let rates = Rates { link, seen: &live.seen, window, flow: &|port| flows.get(&port).copied(), counts: &counts };
        let physical = link.measurements(&live.latest, window.to);
        let worst = |rate: fn(&Ber) -> Option<f64>| physical.iter().filter_map(|end| rate(&end.ber)).reduce(f64::max);
        LinkReport {
            raw_ber: worst(|ber| ber.raw),
            effective_ber: worst(|ber| ber.effective),
            symbol_ber: worst(|ber| ber.symbol),
            finding: link.remarks.cable.as_deref().cloned(),
            physical,
            id: link.id.to_string(),
            ends: link.public_ends(),
            health: judged.health,
            reasons: judged.reasons,
            rate: link.rate.clone(),
            damage: judged.error_rises.into_iter().map(|rise| error_rate(rise, link.rate.as_ref())).collect(),
            flaps: judged.flaps,
            blind: judged.has_saturated_counter,
            corrected_bits_per_second: rates.corrected_per_second(),
            congestion: rates.congestion(),
            simulated: link.simulated,
        }
    });
    Ok(Listing { total, items: items.collect() })
}

/// The links of a hostlist. Text that does not parse as a hostlist is tried as one host's name.
fn links_of_hosts(fabric: &Fabric, hosts: &str) -> BTreeSet<LinkIndex> {
    let listed = hosts.parse::<Hostlist>().ok();
    let names = listed.iter().flat_map(Hostlist::iter).chain([hosts.to_owned()]);
    names.flat_map(|host| fabric.links_of_host(fabric.hosts.resolve(&host).unwrap_or(&host))).copied().collect()
}
