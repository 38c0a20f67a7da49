//! Tells a failed switch from cables that failed.

use std::collections::{BTreeSet, HashMap, HashSet};

use crate::links::{Fabric, Link, LinkId};
use crate::topology::NodeId;

/// The fewest links down that suggest a failed switch. Two cables could have been pulled together.
const MANY_LINKS: usize = 3;

/// The switch that most of a set of down links have in common.
pub struct FailedSwitch {
    pub name: String,
    pub links_down: usize,
    pub links: usize,
    /// The switch's hosts, if it has lost every link to other switches. Their own links may be unmonitored.
    pub cut_off: BTreeSet<String>,
}

fn is_trunk(link: &Link) -> bool {
    link.switches().count() == 2 && !link.remarks.retired
}

/// For each of the `new` links, the switch that took it down, if one has lost all its links to other switches. `down`
/// has every link that is down.
pub fn blame_switches<'a>(fabric: &Fabric, down: &HashSet<LinkId>, mut new: Vec<&'a Link>) -> HashMap<LinkId, &'a str> {
    let links_of = |switch| fabric.links_of_switch(switch).iter().map(|at| &fabric.links[*at]);
    let mut isolated: HashMap<NodeId, &str> =
        new.iter().flat_map(|link| link.switches()).map(|(id, end)| (id, &*end.end.node)).collect();
    isolated.retain(|switch, _| {
        let mut trunks = links_of(*switch).filter(|link| is_trunk(link)).peekable();
        trunks.peek().is_some() && trunks.all(|link| down.contains(&link.id))
    });
    let mut blamed = HashMap::new();
    loop {
        let mut tallies: HashMap<NodeId, usize> = HashMap::new();
        let ends = new.iter().flat_map(|link| link.switches()).filter(|(id, _)| isolated.contains_key(id));
        ends.for_each(|(id, _)| *tallies.entry(id).or_default() += 1);
        // A dead spine also isolates the leaves that have no other, so the switch that explains the most comes first.
        let hosts = |switch| links_of(switch).filter(|link| link.host().is_some()).count();
        let Some((switch, _)) = tallies.into_iter().max_by_key(|(id, count)| (*count, hosts(*id), *id)) else {
            return blamed;
        };
        let its = new.extract_if(.., |link| link.switches().any(|(id, _)| id == switch));
        blamed.extend(its.map(|link| (link.id, isolated[&switch])));
    }
}

impl FailedSwitch {
    /// The switch of this name, if enough of its links are still down. `own` are the incident's links that are.
    pub fn named(fabric: &Fabric, name: &str, own: &[&Link], down: &HashSet<LinkId>) -> Option<FailedSwitch> {
        let (id, _) = own.iter().flat_map(|link| link.switches()).find(|(_, end)| end.end.node == name)?;
        let its: Vec<&Link> = fabric
            .links_of_switch(id)
            .iter()
            .map(|at| &fabric.links[*at])
            .filter(|link| down.contains(&link.id))
            .collect();
        FailedSwitch::judge(fabric, (name, id), &its, its.len())
    }

    pub fn of(fabric: &Fabric, links_down: &[&Link]) -> Option<FailedSwitch> {
        let mut tallies: HashMap<(&str, NodeId), Vec<&Link>> = HashMap::new();
        for link in links_down {
            link.switches().for_each(|(id, end)| tallies.entry((&end.end.node, id)).or_default().push(link));
        }
        let most = tallies.values().map(Vec::len).max()?;
        let tied = tallies.iter().filter(|(_, down)| down.len() == most);
        // A leaf and its spine tie when the leaf's only uplinks go down. Prefer the switch that cuts off more hosts.
        let failed = tied.filter_map(|(switch, down)| FailedSwitch::judge(fabric, *switch, down, links_down.len()));
        failed.max_by_key(|switch| (switch.cut_off.len(), switch.name.clone()))
    }

    /// Decides whether this switch has failed. `down` are its own down links, out of `links_down` in all.
    fn judge(fabric: &Fabric, (name, id): (&str, NodeId), down: &[&Link], links_down: usize) -> Option<FailedSwitch> {
        let all: Vec<&Link> = fabric.links_of_switch(id).iter().map(|at| &fabric.links[*at]).collect();

        let trunks = all.iter().filter(|link| is_trunk(link)).count();
        let is_cut_off = trunks > 0 && down.iter().filter(|link| is_trunk(link)).count() >= trunks;
        let hosts =
            all.iter().filter(|link| is_cut_off && !link.remarks.retired).filter_map(|link| link.ends[0].host());
        let cut_off: BTreeSet<String> = hosts.map(String::from).collect();
        // Links that all lead to one host point to that host, not to the switch.
        let is_one_host = down.iter().all(|link| link.host().is_some() && link.host() == down[0].host());
        let is_many = down.len() >= MANY_LINKS.min(all.len() - trunks).max(2) && down.len() * 2 > links_down;
        (!cut_off.is_empty() || is_many && !is_one_host).then(|| FailedSwitch {
            name: name.into(),
            links_down: down.len(),
            links: all.len(),
            cut_off,
        })
    }
}
