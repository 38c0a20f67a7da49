//! A large site for timing a diagnosis: 12,852 links in three tiers, and a job on 1,000 hosts that dies of one of them.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use fabricwatch_core::model::{HOUR, MINUTE, Millis, SECOND, Span, Suspect, Time};
use fastrand::Rng;
use serde_json::json;

use crate::client::Client;
use crate::cluster::{
    Cluster, ErrorRates, FatTree, Library, LinkIndex, Monitoring, Pods, Program, Rank, Run, Script, Subnet, ports_of,
};
use crate::large_past;
use crate::live::Live;
use crate::past::job_id;

const TREE: FatTree = FatTree {
    rails: 2,
    by_rail: true,
    pods: Some(Pods { leaves: 17, cores_per_spine: 17 }),
    ..FatTree::plain("big", 4, 2142, 18, 18)
};
const JOB_HOSTS: usize = 1000;
const FAILING_PAIRS: usize = 32;
const NOISY_PORTS: usize = 200;
const MINUTES: i64 = 20;
const SWEEP: Millis = 30 * SECOND;
/// An hour's reading of every port is 1.5 million minutes of traffic in the server's memory.
const HOURS_AT_ONCE: usize = 1;

/// Prints the job's id and the faulty link as JSON.
pub async fn run(client: Client, history: Option<Millis>, keeps_reporting: bool) -> Result<()> {
    let now = (client.clock)();
    let (start, id) = (now - MINUTES * MINUTE, job_id(now));
    let past = history.map(|length| Span::new(now - length, start));
    // One machine could not both play 2,142 agents at their usual pace and serve them.
    let interval = if keeps_reporting { SWEEP } else { 5 * SECOND };
    let (cluster, faulty) = cluster(start, id, interval, past).context("the job uses no link to a core switch")?;
    let network = cluster.network.clone();
    let subnet = Subnet::new(&network, BTreeSet::new());
    client.import_topology(subnet.ibnetdiscover()).await?;
    client.import_topology(subnet.dump_fts()).await?;
    let mut live = Live::new(client, cluster, interval);
    if let Some(past) = past {
        live.coast(past, HOUR, HOURS_AT_ONCE).await?;
    }
    for minute in (0..=MINUTES).step_by(5).skip(past.iter().len()) {
        live.skip_to(start + minute * MINUTE);
        live.deliver_backlog().await?;
    }
    println!("{}", json!({"job": id.to_string(), "culprit": Suspect::Link { ends: network.ends(faulty) }}));
    if keeps_reporting { live.run().await } else { Ok(()) }
}

fn cluster(start: Time, id: u64, interval: Millis, past: Option<Span>) -> Option<(Cluster, LinkIndex)> {
    let (mut script, mut rng) = (Script::new(TREE), Rng::with_seed(1));
    let monitoring = Monitoring::full(TREE.hosts, interval, SWEEP);
    past.into_iter().for_each(|past| large_past::write(&mut script, &monitoring, past));
    let (network, whole) = (script.network.clone(), Span::new(start, start + MINUTES * MINUTE));
    for _ in 0..NOISY_PORTS {
        script.drift(whole, rng.usize(network.ports()), "symbol_error", rng.f64());
    }

    let program =
        Program { name: "pretrain", user: "user1", library: Library::Ucx, ranks_per_host: 2, uses_srun: true };
    let hosts = Vec::from_iter(0..JOB_HOSTS);
    let mut run = Run::new(&script, &monitoring, id, program, &hosts, whole.widened(-MINUTE, -MINUTE));
    let (subnet, fails) = (Subnet::new(&network, BTreeSet::new()), whole.to - 3 * MINUTE);
    let (first, far) = (run.first_rank_on(0)?, run.first_rank_on(JOB_HOSTS - 1)?);
    let faulty = *subnet.way(first.port, far.port, false).last()?;
    script.link_errors(
        Span::at(fails).widened(MINUTE, MINUTE),
        ports_of(faulty)[1],
        ErrorRates { first: 3000.0, last: 3000.0, spoils: 0.07 },
    );
    let ranks = run.ranks.clone();
    for sender in &ranks {
        let crosses = |peer: &&Rank| subnet.way(sender.port, peer.port, false).contains(&faulty);
        let peer = run.peers_of(sender).find(crosses).cloned();
        peer.iter().for_each(|peer| run.time_out(&mut script, fails, sender, peer));
        if run.failed_pairs.len() == FAILING_PAIRS {
            break;
        }
    }
    run.finish(&mut script, None);
    Some((Cluster::new(script, &monitoring, 1), faulty))
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_fabric_has_the_stated_size() {
        assert_eq!(crate::cluster::Network::new(super::TREE).links().len(), 12_852);
    }
}
