//! Finds the hosts and ports behind the names, ranks, LIDs and addresses of a log.

use crate::telemetry::PortHistory;
use crate::verdict::pods::devices;
use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::collections::HashMap;
use std::net::IpAddr;

use super::usage::Usage;
use crate::links::LinkIndex;
use crate::logs::LogError;
use crate::model::{Span, short_name};
use crate::telemetry::PortVersion;
use crate::verdict::Case;
use crate::verdict::facts::members::Members;

/// One side of a failed connection.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct ConnectionSide {
    pub host: Option<String>,
    /// The host's links that the connection may have used: one, where the rail is known.
    pub links: Vec<LinkIndex>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Pair {
    /// The side that reported the error.
    pub own: ConnectionSide,
    pub peer: ConnectionSide,
}

impl Pair {
    pub fn hosts(&self) -> impl Iterator<Item = &str> {
        [&self.own, &self.peer].into_iter().filter_map(|party| party.host.as_deref())
    }

    /// Traffic between two processes on one port turns round inside the adapter.
    pub fn is_loopback(&self) -> bool {
        self.own.host.is_some() && self.own == self.peer && self.own.links.len() <= 1
    }
}

pub struct Resolver<'a> {
    case: Case<'a>,
    run: Span,
    /// The job's hosts, as the fabric spells them where it knows them.
    pub hosts: BTreeSet<String>,
    pub members: Members<'a>,
    pub usage: Usage<'a>,
    /// The indexes are built when first needed: a large job's log names thousands of peers, and most logs none.
    by_short_name: OnceCell<HashMap<String, String>>,
    addresses: OnceCell<Addresses<'a>>,
    /// The ports that had left the job's hosts by its end.
    vanished: OnceCell<Vec<&'a PortHistory>>,
}

/// Who had each address during a run. An end is a link, and a position in its ends.
#[derive(Default)]
struct Addresses<'a> {
    ends_by_gid: HashMap<IpAddr, Vec<(LinkIndex, usize)>>,
    ends_by_guid: HashMap<u64, Vec<(LinkIndex, usize)>>,
    hosts: HashMap<IpAddr, BTreeSet<&'a str>>,
}

impl<'a> Addresses<'a> {
    fn of(case: &Case<'a>, run: Span) -> Addresses<'a> {
        let mut addresses = Addresses::default();
        for (index, link) in case.fabric.links.iter().enumerate() {
            for (position, end) in link.ends.iter().enumerate() {
                if let Some(node) = end.node {
                    addresses.ends_by_guid.entry(node.0).or_default().push((index, position));
                }
                let versions = end.ports(case.seen).flat_map(|port| port.versions_in(run));
                for gid in versions.flat_map(|(_, version)| &version.info.gids) {
                    addresses.ends_by_gid.entry(gid.to_canonical()).or_default().push((index, position));
                }
            }
        }
        for (host, reporter) in case.seen.reporters.iter() {
            for address in reporter.info_at(run.to).into_iter().flat_map(|info| &info.addresses) {
                addresses.hosts.entry(*address).or_default().insert(host);
            }
        }
        addresses
    }
}

impl<'a> Resolver<'a> {
    pub fn new(case: Case<'a>, run: Span) -> Resolver<'a> {
        let known = |host: String| case.fabric.hosts.resolve(&host).map(String::from).unwrap_or(host);
        let hosts = case.job.nodes.iter().map(known).collect();
        let members = Members::of(&case, &hosts, run);
        let (usage, (by_short_name, addresses, vanished)) =
            (Usage::of(&case, &hosts, &members, run), Default::default());
        Resolver { case, run, usage, members, hosts, by_short_name, addresses, vanished }
    }

    pub fn pair(&self, error: &LogError) -> Pair {
        let host = self.host(error.host.as_deref(), error.rank).or_else(|| self.host_from_next_line(error));
        let only_host = || self.hosts.first().filter(|_| self.case.has_all_hosts && self.hosts.len() == 1).cloned();
        let own = self.party(host.or_else(only_host), error.device.as_deref(), error.port);
        let by_name = || Some(self.party(Some(self.host(error.peer_host.as_deref(), error.peer_rank)?), None, None));
        let by_lid = || self.by_lid(error.peer_lid?, &own);
        let by_address = || self.by_address(error.peer_addr.as_ref().or(error.peer_host.as_ref())?);
        let peer = by_lid().or_else(by_address).or_else(by_name);
        // A peer that is named but unknown may not be a host of the job at all: a file server, for example.
        let is_named = error.peer_lid.is_some_and(|lid| lid != 0) || error.peer_addr.is_some();
        let has_links = |party: &ConnectionSide| !party.links.is_empty();
        match peer {
            Some(peer) => self.aligned(own, peer),
            None if is_named && has_links(&self.other_host(&own)) => Pair { own, peer: ConnectionSide::default() },
            None => self.pair_from(own),
        }
    }

    /// A pair for a side whose peer is not named.
    pub fn pair_from(&self, own: ConnectionSide) -> Pair {
        let peer = self.other_host(&own);
        self.aligned(own, peer)
    }

    pub fn host(&self, name: Option<&str>, rank: Option<u32>) -> Option<String> {
        let by_rank = |rank| {
            self.case.log.rank_hosts.get(&rank).map(String::as_str).or_else(|| Some(self.members.of_rank(rank)?.host))
        };
        let name = name.or_else(|| by_rank(rank?))?;
        // Of namesakes, the first is kept.
        let index = || self.hosts.iter().rev().map(|host| (short_name(host), host.clone())).collect();
        let in_job = || self.by_short_name.get_or_init(index).get(&short_name(name)).map(String::as_str);
        Some(self.case.fabric.hosts.resolve(name).or_else(in_job).unwrap_or(name).to_owned())
    }

    /// A library's line may name no host, while the same rank's final message just below it does.
    fn host_from_next_line(&self, error: &LogError) -> Option<String> {
        const LINES: u64 = 2;
        let follows = |next: &&LogError| {
            next.place.file == error.place.file && (1..=LINES).contains(&next.place.line.wrapping_sub(error.place.line))
        };
        let mut next =
            self.case.log.errors.iter().filter(follows).filter(|next| error.rank.is_none() && next.wc_status.is_none());
        next.find_map(|next| self.host(next.host.as_deref(), next.rank))
    }

    /// In a job of two hosts, traffic that leaves one goes to the other.
    fn other_host(&self, own: &ConnectionSide) -> ConnectionSide {
        let is_two = self.case.has_all_hosts
            && self.hosts.len() == 2
            && own.host.as_ref().is_some_and(|host| self.hosts.contains(host));
        let other = self.hosts.iter().find(|host| is_two && Some(*host) != own.host.as_ref());
        self.party(other.cloned(), None, None)
    }

    pub fn party(&self, host: Option<String>, device: Option<&str>, port: Option<u32>) -> ConnectionSide {
        let all = host.as_deref().map_or(&[][..], |host| self.case.fabric.links_of_host(host));
        let device = host
            .as_deref()
            .zip(device)
            .and_then(|(host, device)| devices::behind_function(&self.case, host, device))
            .or(device);
        let is_named = |index: &LinkIndex| {
            let end = &self.case.fabric.links[*index].ends[self.end_of(*index, host.as_deref())].end;
            device.is_some_and(|device| end.device.as_deref().is_none_or(|name| name == device))
                && port.is_none_or(|port| end.port == port)
        };
        let named: Vec<LinkIndex> = all.iter().copied().filter(is_named).collect();
        let used = || host.as_deref().map_or(Vec::new(), |host| self.usage.links_of(&self.case, host));
        ConnectionSide { links: if named.is_empty() { used() } else { named }, host }
    }

    /// Two hosts can be cabled back to back, so a host's end is not always the first.
    fn end_of(&self, link: LinkIndex, host: Option<&str>) -> usize {
        self.case.fabric.links[link].ends.iter().position(|end| Some(end.end.node.as_str()) == host).unwrap_or(0)
    }

    /// LIDs are unique only within a subnet, so the job's own hosts are tried first, and an ambiguous LID is ignored.
    fn by_lid(&self, lid: u32, own: &ConnectionSide) -> Option<ConnectionSide> {
        let links = &self.case.fabric.links;
        let subnets: Vec<_> = own.links.iter().filter_map(|link| links[*link].subnet).collect();
        let is_reachable =
            |link: LinkIndex| subnets.is_empty() || links[link].subnet.is_none_or(|it| subnets.contains(&it));
        let ends = self.case.fabric.adapters_with_lid(lid).filter(|(link, _)| is_reachable(*link));
        let owners = ends.map(|(link, end)| (&links[link].ends[end].end.node, link)).collect();
        self.sole_owner(owners).or_else(|| self.by_vanished_port(|version| version.info.lid == Some(lid)))
    }

    /// An adapter that left one of the job's hosts during the run is on no link any more.
    fn by_vanished_port(&self, is_it: impl Fn(&PortVersion) -> bool) -> Option<ConnectionSide> {
        let vanished = self.vanished.get_or_init(|| {
            let ports = self.hosts.iter().flat_map(|host| self.case.seen.ports_of(host)).map(|(_, port)| port);
            let is_gone = |version: &PortVersion| version.info.gone && !version.info.in_container;
            ports.filter(|port| port.version_at(self.run.to).is_some_and(is_gone)).collect()
        });
        let had_it =
            |port: &&&PortHistory| port.versions_in(self.run).any(|(_, version)| !version.info.gone && is_it(version));
        Some(ConnectionSide { host: Some(vanished.iter().find(had_it)?.reporter.to_string()), links: Vec::new() })
    }

    pub fn by_address(&self, text: &str) -> Option<ConnectionSide> {
        let address = text.parse::<IpAddr>().ok()?.to_canonical();
        let addresses = self.addresses.get_or_init(|| Addresses::of(&self.case, self.run));
        let has_gid = |version: &PortVersion| version.info.gids.iter().any(|gid| gid.to_canonical() == address);
        // An InfiniBand GID ends in its port's GUID, which a topology knows even of a host with no agent.
        let guid = match address {
            IpAddr::V6(gid) => Some(gid.to_bits() as u64),
            IpAddr::V4(_) => None,
        };
        let by_guid = guid.and_then(|guid| addresses.ends_by_guid.get(&guid));
        let ends = BTreeSet::from_iter(by_guid.into_iter().chain(addresses.ends_by_gid.get(&address)).flatten());
        let owners =
            ends.into_iter().map(|(link, end)| (&self.case.fabric.links[*link].ends[*end].end.node, *link)).collect();
        self.sole_owner(owners).or_else(|| self.by_pod(address)).or_else(|| self.by_vanished_port(has_gid)).or_else(
            || {
                let mut hosts = Vec::from_iter(addresses.hosts.get(&address)?.iter().copied());
                if hosts.len() > 1 {
                    hosts.retain(|host| self.hosts.contains(*host));
                }
                (hosts.len() == 1).then(|| self.party(Some(hosts[0].to_owned()), None, None))
            },
        )
    }

    fn by_pod(&self, ip: IpAddr) -> Option<ConnectionSide> {
        let (pod, address) = devices::with_address(&self.case, ip)?;
        let host = self.host(Some(&pod.node), None)?;
        let device = devices::behind_address(&self.case, &host, address);
        Some(self.party(Some(host), device, None))
    }

    fn sole_owner(&self, mut owners: Vec<(&String, LinkIndex)>) -> Option<ConnectionSide> {
        if owners.iter().any(|(host, _)| self.hosts.contains(*host)) {
            owners.retain(|(host, _)| self.hosts.contains(*host));
        }
        let host = owners.first()?.0;
        let links = owners.iter().map(|(_, link)| *link).collect();
        owners.iter().all(|(other, _)| *other == host).then(|| ConnectionSide { host: Some(host.clone()), links })
    }

    /// Where one side's rail is known, the other's is in the same subnet, and libraries pair devices of the same name.
    pub fn aligned(&self, own: ConnectionSide, peer: ConnectionSide) -> Pair {
        let links = &self.case.fabric.links;
        let narrowed = |mut party: ConnectionSide, other: &ConnectionSide| {
            let Some(&known) = other.links.first().filter(|_| self.case.fabric.are_of_one_port(&other.links)) else {
                return party;
            };
            let device = |link: LinkIndex| &links[link].ends[0].end.device;
            let likenesses: [&dyn Fn(&LinkIndex) -> bool; 2] =
                [&|link| links[*link].subnet == links[known].subnet, &|link| device(*link) == device(known)];
            for is_like in likenesses {
                if party.links.iter().any(is_like) {
                    party.links.retain(is_like);
                }
            }
            party
        };
        let peer = narrowed(peer, &own);
        // A sender on the peer's own host may use any adapter, so its traffic is not taken to have stayed in one.
        Pair { own: if own.host == peer.host { own } else { narrowed(own, &peer) }, peer }
    }
}
