//! The raw bit error rates of the last two weeks, for the few ports whose rate is high enough for a trend to matter.

use std::collections::{BTreeSet, HashMap, HashSet};

use fabricwatch_core::links::{Fabric, LinkEnd, LinkIndex};
use fabricwatch_core::model::{Gauge, HOUR, MINUTE, Millis, Span, Time};
use fabricwatch_core::physical::{Decline, LinkSignal};
use fabricwatch_core::telemetry::PortId;

use crate::services::App;
use crate::state::window;

/// The ports nearest to their limits are taken.
const MOST_PORTS: usize = 500;
/// An hour that was watched for less than this has no mean.
const LEAST_WATCHED: Millis = 15 * MINUTE;

#[derive(Default)]
pub struct Histories {
    loaded: Option<Time>,
    /// Hourly means, the oldest first.
    rates: HashMap<PortId, Vec<(Time, f64)>>,
}

impl Histories {
    pub fn of(&self, end: &LinkEnd) -> &[(Time, f64)] {
        end.watchers
            .iter()
            .filter_map(|port| self.rates.get(port))
            .max_by_key(|rates| rates.len())
            .map_or(&[], Vec::as_slice)
    }

    /// Loads them anew once an hour. The history of a `swapped` link is its old cable's.
    pub async fn refresh(
        &mut self,
        app: &App,
        fabric: &Fabric,
        signals: &[(LinkIndex, LinkSignal<'_>)],
        swapped: &HashSet<LinkIndex>,
        now: Time,
    ) -> anyhow::Result<()> {
        swapped.iter().flat_map(|index| fabric.links[*index].port_ids()).for_each(|port| _ = self.rates.remove(&port));
        if self.loaded.is_some_and(|loaded| (0..HOUR).contains(&(now - loaded))) {
            return Ok(());
        }
        let mut wanted = Vec::new();
        for (index, signal) in signals {
            let (link, limit) = (&fabric.links[*index], signal.limits().raw);
            let high =
                signal.ends.iter().map(|end| end.measurement.ber.raw.filter(|raw| signal.is_worth_a_trend(*raw)));
            wanted.extend(link.ends.iter().zip(high).filter_map(|(end, raw)| Some((raw? / limit?, link, end))));
        }
        if wanted.is_empty() {
            return Ok(());
        }
        wanted.sort_by(|a, b| b.0.total_cmp(&a.0));
        let links = wanted
            .iter()
            .take(MOST_PORTS)
            .flat_map(|(_, link, end)| end.watchers.iter().map(move |port| (*port, *link)));
        let links = HashMap::<_, _>::from_iter(links);
        let (ports, span) = (BTreeSet::from_iter(links.keys().copied()), Span::at(now).widened(Decline::LOOKS_BACK, 0));
        let mut rates: HashMap<PortId, Vec<(Time, f64)>> = HashMap::new();
        for (port, hour, flow) in window::flows_by(&app.cache, &ports, span, HOUR).await? {
            let rate = links[&port].rate.as_ref().filter(|_| flow.watched_ms >= LEAST_WATCHED as u64);
            rates.entry(port).or_default().extend(rate.and_then(|rate| Some((hour.from, flow.raw_ber(rate)?))));
        }
        let uncounted = ports.into_iter().filter(|port| rates.get(port).is_none_or(Vec::is_empty)).collect();
        for (port, hours) in window::gauge_totals(&app.cache, &Gauge::RAW_BER, &uncounted, span, HOUR).await? {
            rates.insert(
                port,
                hours.into_iter().map(|(hour, it)| (hour.from, f64::from(it.sum) / it.count as f64)).collect(),
            );
        }
        let records = app.store.cable_records().await?;
        for (port, rates) in &mut rates {
            rates.retain(|(hour, _)| records.replacement(links[port]).is_none_or(|(_, it)| *hour >= it.time));
            rates.sort_by_key(|(hour, _)| *hour);
        }
        (self.loaded, self.rates) = (Some(now), rates);
        Ok(())
    }
}
