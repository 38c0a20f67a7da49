//! The demo: an hour or some days of history, and then live readings.

use std::collections::BTreeSet;

use anyhow::Result;
use fabricwatch_core::model::{DAY, HOUR, MINUTE, Millis, SECOND, Span};

use crate::client::Client;
use crate::cluster::{Network, Subnet};
use crate::live::Live;
use crate::story::{self, TREE};

const INTERVAL: Millis = 10 * SECOND;
const STEPS_AT_ONCE: usize = 120;

pub async fn run(client: Client, history: Option<Millis>, history_only: bool) -> Result<()> {
    client.import_topology(Subnet::new(&Network::new(TREE), BTreeSet::new()).ibnetdiscover()).await?;
    let now = (client.clock)();
    // Time that an earlier demo has reported is not reported a second time.
    let mut start = now - history.unwrap_or(story::LENGTH);
    for host in 0..TREE.hosts {
        start = start.max(client.last_heard(&TREE.host_name(host)).await?.unwrap_or(start));
    }
    let start = start.min(now);

    let mut live;
    if history.is_some() {
        live = Live::new(client, story::cluster_with_past(start, now, INTERVAL), INTERVAL);
        let last_hour = start.max(now - story::LENGTH);
        // A server keeps no traffic from readings over an hour apart, so the days before the last cost it little.
        let last_day = start.max(now - DAY);
        live.coast(Span::new(start, last_day), 2 * HOUR, STEPS_AT_ONCE).await?;
        live.coast(Span::new(last_day, last_hour), HOUR, STEPS_AT_ONCE).await?;
        live.coast(Span::new(last_hour, now), MINUTE, usize::MAX).await?;
    } else {
        live = Live::new(client, story::cluster(start, now, INTERVAL, 1), INTERVAL);
        for step in 0..=(now - start) / INTERVAL {
            live.advance(start + step * INTERVAL);
        }
        live.deliver_backlog().await?;
    }
    eprintln!("fabricwatch-sim: the history of {} simulated hosts is loaded", TREE.hosts);
    if history_only { Ok(()) } else { live.run().await }
}
