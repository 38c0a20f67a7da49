//! The jobs whose traffic passed through a part, as far as that is known.

use std::collections::{BTreeSet, HashSet};

use fabricwatch_core::links::Link;
use fabricwatch_core::model::{Job, short_name};
use fabricwatch_store::RanJob;
use fabricwatch_web::{Capped, CrossingJob};

use super::{LinkSelection, Subject, hosts_on};
use crate::services::App;

const MOST_SHOWN: usize = 20;
const MOST_SEARCHED: usize = 5000;

pub(super) async fn crossing(
    app: &App,
    selection: &LinkSelection,
    subject: &Subject,
) -> anyhow::Result<Capped<CrossingJob>> {
    let ids: HashSet<u64> = selection.links().map(|link| link.id.0).collect();
    let mut hosts: BTreeSet<&str> = selection.links().filter_map(Link::host).collect();
    if let Subject::Host(host) = subject {
        hosts = [host.as_str()].into();
    }
    // Routes are stored only for failures. For other jobs, we only know whether their traffic had to leave a leaf.
    let trunk = selection.links().next().filter(|_| hosts.is_empty() && matches!(subject, Subject::Link));
    let leaves = trunk.into_iter().flat_map(Link::switches);
    let leaves: Vec<_> = leaves.map(|(switch, _)| spellings(hosts_on(&selection.fabric, switch).collect())).collect();
    let own = spellings(hosts);
    let searched = app.store.jobs_during(selection.span, MOST_SEARCHED).await?;
    let is_partial = searched.len() == MOST_SEARCHED;
    let find = move || {
        let row = |RanJob { job, verdict, crossed }| {
            let leaves_a_leaf = |leaf: &Vec<_>| (1..job.run.nodes.len()).contains(&count_on(&job, leaf));
            let how = if crossed.iter().any(|id| ids.contains(id)) {
                "Its failing traffic crossed it"
            } else if count_on(&job, &own) > 0 {
                ""
            } else {
                leaves.iter().any(leaves_a_leaf).then_some("May have crossed it")?
            };
            Some(CrossingJob { job, verdict, how })
        };
        let mut rows: Vec<_> = searched.into_iter().filter_map(row).collect();
        rows.sort_by_key(|row| (!row.job.run.failed(), !row.job.run.outcome().is_interruption()));
        Capped { is_partial, ..Capped::of(rows, MOST_SHOWN) }
    };
    Ok(tokio::task::spawn_blocking(find).await?)
}

/// A scheduler often has a host's name without its domain.
fn spellings(hosts: BTreeSet<&str>) -> Vec<[String; 2]> {
    hosts.into_iter().map(|host| [host.to_owned(), short_name(host)]).collect()
}

fn count_on(job: &Job, hosts: &[[String; 2]]) -> usize {
    let has =
        |[full, short]: &&[String; 2]| job.run.nodes.contains(full) || (full != short && job.run.nodes.contains(short));
    hosts.iter().filter(has).count()
}
