//! The links that a job's failing traffic may have crossed, and what each saw when the cause happened.

use std::collections::{BTreeMap, BTreeSet};

use super::RuleContext;
use super::pairs::{ConnectionSide, Pair};
use super::symptom::Symptom;
use crate::links::{Condition, Link, LinkIndex};
use crate::model::Suspect;

/// The chance of a link that is likely, and not known, to have been crossed.
const UNCERTAIN: f64 = 0.9;

pub struct PathLink<'a> {
    pub link: &'a Link,
    /// The chance that each pair's traffic crossed it.
    pub chances: Vec<f64>,
    /// The link's condition when the cause happened.
    pub then: Condition,
}

impl PathLink<'_> {
    pub fn chance(&self) -> f64 {
        self.chances.iter().copied().fold(0.0, f64::max)
    }

    pub fn is_on_path(&self) -> bool {
        self.chance() >= 1.0
    }

    /// How many of the failing pairs it would explain.
    pub fn weight(&self) -> f64 {
        self.chances.iter().sum()
    }

    /// Whether it is a link between Ethernet switches that each of several failing pairs could cross.
    pub fn is_common_to_pairs(&self) -> bool {
        self.chances.len() > 1 && self.is_ecmp_candidate() && self.chances.iter().all(|chance| *chance > 0.0)
    }

    pub fn is_ecmp_candidate(&self) -> bool {
        self.link.is_on_ethernet_switch() && self.link.host().is_none()
    }

    pub fn suspect(&self) -> Suspect {
        Suspect::Link { ends: self.link.public_ends() }
    }
}

impl<'a> RuleContext<'a> {
    /// The links that all failing pairs could cross, if that rules out some of ECMP's other candidates.
    pub fn narrowed_candidates(&self) -> Vec<&PathLink<'a>> {
        let candidates = self.examined.iter().filter(|examined| examined.is_ecmp_candidate());
        let (common, others): (Vec<_>, Vec<_>) = candidates.partition(|examined| examined.is_common_to_pairs());
        // Pairs that share a host share its switch too, which then says nothing.
        if others.is_empty() || self.pairs_share_a_host() { Vec::new() } else { common }
    }

    pub fn pairs_share_a_host(&self) -> bool {
        self.pairs[0].hosts().any(|host| self.pairs.iter().all(|pair| pair.hosts().any(|party| party == host)))
    }
}

/// The links that the failing traffic may have crossed, the likeliest first, and the other links of the job's hosts.
pub fn examine<'a>(context: &RuleContext<'a>) -> (Vec<PathLink<'a>>, Vec<PathLink<'a>>) {
    let (fabric, pairs) = (context.case.fabric, &context.pairs);
    let used: BTreeMap<&str, Vec<LinkIndex>> =
        context.hosts.iter().map(|host| (host.as_str(), context.usage.links_of(&context.case, host))).collect();
    let mut chances: BTreeMap<LinkIndex, Vec<f64>> = BTreeMap::new();
    for (number, pair) in pairs.iter().enumerate() {
        let links = match context.symptom {
            Symptom::IoError => to_file_servers(context, pair),
            symptom if (symptom.is_of_a_connection() || number > 0) && pair.hosts().next().is_some() => {
                of_pair(context, pair, &used)
            }
            _ if number == 0 => of_whole_job(context, &used),
            _ => Vec::new(),
        };
        for (link, chance) in links {
            let held = &mut chances.entry(link).or_insert_with(|| vec![0.0; pairs.len()])[number];
            *held = held.max(chance);
        }
    }
    super::bonds::assign_to_members_in_use(context, &mut chances);
    let of_hosts: BTreeSet<LinkIndex> =
        context.hosts.iter().flat_map(|host| fabric.links_of_host(host)).copied().collect();
    let unused: Vec<_> = of_hosts.into_iter().filter(|link| !chances.contains_key(link)).collect();
    let look = |index: LinkIndex, chances| {
        let link = &fabric.links[index];
        PathLink { link, chances, then: context.condition(link, context.timing.cause) }
    };
    let mut examined: Vec<PathLink> = chances.into_iter().map(|(index, chances)| look(index, chances)).collect();
    examined.sort_by(|a, b| b.weight().total_cmp(&a.weight()));
    (examined, unused.into_iter().map(|index| look(index, vec![0.0; pairs.len()])).collect())
}

/// The kernel reaches a file system over any of a host's links, whichever devices the job holds.
fn to_file_servers(context: &RuleContext, pair: &Pair) -> Vec<(LinkIndex, f64)> {
    let hosts = pair.own.host.as_ref().map_or_else(|| Vec::from_iter(&context.hosts), |host| vec![host]);
    let links = hosts.iter().map(|host| context.case.fabric.links_of_host(host));
    links.flat_map(|rails| rails.iter().map(|link| (*link, UNCERTAIN / (rails.len() * hosts.len()) as f64))).collect()
}

/// With no pair named, every link that any of the job's traffic could cross.
fn of_whole_job(context: &RuleContext, used: &BTreeMap<&str, Vec<LinkIndex>>) -> Vec<(LinkIndex, f64)> {
    let is_alone = context.case.has_all_hosts && used.len() == 1 && !context.case.has_several_pods();
    if is_alone && !context.symptom.is_of_a_connection() {
        return Vec::new();
    }
    let all: Vec<LinkIndex> = used.values().flatten().copied().collect();
    let share =
        (2.0 / used.len() as f64).min(if context.case.has_all_hosts && used.len() <= 2 { 1.0 } else { UNCERTAIN });
    let own = used.values().flat_map(|rails| rails.iter().map(move |link| (*link, share / rails.len() as f64)));
    // Skip the search of the switches for a job in which nothing has failed: there are many running jobs.
    let trunks = (context.symptom != Symptom::None).then(|| context.case.fabric.between(&all, &all));
    own.chain(trunks.into_iter().flatten().map(|(link, chance)| (link, chance.min(UNCERTAIN)))).collect()
}

fn of_pair(context: &RuleContext, pair: &Pair, used: &BTreeMap<&str, Vec<LinkIndex>>) -> Vec<(LinkIndex, f64)> {
    let fabric = context.case.fabric;
    let spread =
        |party: &ConnectionSide| Vec::from_iter(party.links.iter().map(|link| (*link, 1.0 / party.links.len() as f64)));
    let mut links = [spread(&pair.own), spread(&pair.peer)].concat();
    if pair.hosts().count() == 2 {
        let rails = context.rails(&pair.own.links, &pair.peer.links);
        let mut sums: BTreeMap<LinkIndex, f64> = BTreeMap::new();
        for (link, chance) in rails.iter().filter_map(|(from, to)| fabric.path(*from, *to)).flat_map(|path| path.links)
        {
            *sums.entry(link).or_default() += chance;
        }
        links.extend(sums.into_iter().map(|(link, sum)| (link, sum / rails.len() as f64)));
        return links;
    }
    // The other end is any other host of the job, on the same rail.
    let known = if pair.own.host.is_some() { &pair.own } else { &pair.peer };
    let others: Vec<Vec<LinkIndex>> = (used.iter().filter(|(host, _)| known.host.as_deref() != Some(host)))
        .map(|(_, rails)| match fabric.are_of_one_port(&known.links) {
            true => context.rails(&known.links[..1], rails).into_iter().map(|(_, to)| to).collect(),
            false => rails.clone(),
        })
        .collect();
    let share = (1.0 / others.len() as f64).min(UNCERTAIN);
    links.extend(others.iter().flat_map(|rails| rails.iter().map(move |link| (*link, share / rails.len() as f64))));
    let trunks = fabric.between(&known.links, &others.concat());
    links.extend(trunks.into_iter().map(|(link, chance)| (link, chance.min(UNCERTAIN))));
    links
}
