//! The links that a job's traffic crossed, or could have.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};

use fabricwatch_core::links::{Doubt, Fabric, LinkIndex};
use fabricwatch_core::model::Job;
use fabricwatch_core::topology::NodeId;

/// Beyond this many routes a job uses nearly every shortest way, and following each would be slow.
const MOST_ROUTES: usize = 40_000;

/// The job's links, with a note that says how they were chosen.
pub fn of(fabric: &Fabric, job: &Job) -> (BTreeSet<LinkIndex>, String) {
    let of_host = |host: String| fabric.hosts.resolve(&host).map_or(&[][..], |host| fabric.links_of_host(host));
    let (hosts, unknown): (Vec<_>, Vec<_>) =
        job.run.nodes.iter_for_a_job().map(of_host).partition(|links| !links.is_empty());
    let rails = rails(fabric, &hosts);
    let mut trunks = BTreeSet::new();
    let doubt = follow_routes(fabric, &rails, &mut trunks).err();
    if doubt.is_some() {
        add_shortest_ways(fabric, &rails, &mut trunks);
    }
    let own: BTreeSet<LinkIndex> = hosts.concat().into_iter().collect();
    let mut note = format!("Links of its hosts: {}.", own.len());
    note += &match (trunks.len(), doubt) {
        (0, _) => " No link between switches is known to join them.".into(),
        (count, None) => format!(" On the routes between them: {count}."),
        (count, Some(why)) => format!(" Candidates between them: {count}, since {why}."),
    };
    if !unknown.is_empty() {
        note += &format!(" Hosts with no known link: {}.", unknown.len());
    }
    (&own | &trunks, note)
}

/// Host links that talk to each other, by leaf.
type Rail = BTreeMap<NodeId, Vec<LinkIndex>>;

/// Groups host links by device name, as a diagnosis does. If the hosts' adapters differ, all links form one rail.
fn rails(fabric: &Fabric, hosts: &[&[LinkIndex]]) -> Vec<Rail> {
    let device = |link: &LinkIndex| fabric.links[*link].ends[0].end.device.as_deref();
    let devices = |links: &[LinkIndex]| links.iter().map(device).collect::<BTreeSet<_>>();
    let are_alike = hosts.windows(2).all(|pair| devices(pair[0]) == devices(pair[1]));
    let mut rails: BTreeMap<_, Rail> = BTreeMap::new();
    for link in hosts.iter().copied().flatten().filter(|_| hosts.len() > 1) {
        if let Some((leaf, _)) = fabric.links[*link].switches().next() {
            rails.entry(device(link).filter(|_| are_alike)).or_default().entry(leaf).or_default().push(*link);
        }
    }
    rails.into_values().collect()
}

/// A route depends on its first leaf and its destination alone. Stops with a reason at the first that is unknown.
fn follow_routes(fabric: &Fabric, rails: &[Rail], trunks: &mut BTreeSet<LinkIndex>) -> Result<(), String> {
    if rails.iter().map(|rail| rail.len() * rail.values().flatten().count()).sum::<usize>() > MOST_ROUTES {
        return Err("it has too many routes to follow one by one".into());
    }
    for rail in rails {
        let pairs = rail.values().flat_map(|from| rail.values().flatten().map(|to| (from[0], *to)));
        for way in pairs.filter_map(|(from, to)| fabric.way(from, to)) {
            trunks.extend(way.crossings.iter().map(|crossing| crossing.link));
            if let Some(doubt) = way.doubt.filter(|doubt| *doubt != Doubt::SeveralLids) {
                return Err(doubt.to_string());
            }
        }
    }
    Ok(())
}

/// Adds all shortest paths between each rail's leaves, both with and without the trunks that have gone missing.
fn add_shortest_ways(fabric: &Fabric, rails: &[Rail], trunks: &mut BTreeSet<LinkIndex>) {
    let (mut numbers, mut mesh) = (HashMap::new(), Vec::<Vec<(usize, LinkIndex)>>::new());
    for (index, link) in fabric.links.iter().enumerate() {
        let mut ends = link.switches().map(|(id, _)| {
            let next = numbers.len();
            *numbers.entry(id).or_insert(next)
        });
        let pair = ends.next().zip(ends.next());
        drop(ends);
        mesh.resize(numbers.len(), Vec::new());
        if let Some((a, b)) = pair {
            mesh[a].push((b, index));
            mesh[b].push((a, index));
        }
    }
    let mut present = mesh.clone();
    present.iter_mut().for_each(|cables| cables.retain(|(_, link)| fabric.links[*link].missing_since.is_none()));
    let mut is_crossed = vec![false; fabric.links.len()];
    for mesh in [Some(&mesh), (present != mesh).then_some(&present)].into_iter().flatten() {
        for rail in rails {
            let leaves: Vec<usize> = rail.keys().map(|leaf| numbers[leaf]).collect();
            leaves.iter().for_each(|start| mark_ways(mesh, *start, &leaves, &mut is_crossed));
        }
    }
    trunks.extend((0..).zip(is_crossed).filter_map(|(link, is_crossed)| is_crossed.then_some(link)));
}

fn mark_ways(mesh: &[Vec<(usize, LinkIndex)>], start: usize, targets: &[usize], is_crossed: &mut [bool]) {
    let (mut hops, mut frontier, mut reached) = (vec![usize::MAX; mesh.len()], VecDeque::from([start]), Vec::new());
    hops[start] = 0;
    while let Some(at) = frontier.pop_front() {
        reached.push(at);
        for (far, _) in &mesh[at] {
            if hops[*far] == usize::MAX {
                hops[*far] = hops[at] + 1;
                frontier.push_back(*far);
            }
        }
    }
    let mut is_on_way = vec![false; mesh.len()];
    targets.iter().for_each(|target| is_on_way[*target] = true);
    for at in reached.into_iter().rev() {
        if is_on_way[at] {
            for (nearer, link) in mesh[at].iter().filter(|(far, _)| hops[*far] < hops[at]) {
                (is_on_way[*nearer], is_crossed[*link]) = (true, true);
            }
        }
    }
}
