//! Bonded RoCE ports. Each member of a bond is a cable, and the RDMA port above them is none.

use std::collections::{HashMap, HashSet};

use super::Watched;
use crate::links::{Fabric, Link, LinkIndex};
use crate::model::{CLOCK_SLACK, Time};
use crate::telemetry::{Observations, PortId};

#[derive(Default)]
pub(super) struct Bonds {
    /// Each member's RDMA port.
    by_member: HashMap<PortId, PortId>,
    /// The RDMA ports that have members.
    bonded: HashSet<PortId>,
}

impl Bonds {
    pub fn of(watched: &[Watched<'_>], seen: &Observations, time: Time) -> Bonds {
        let mut bonds = Bonds::default();
        for member in watched {
            let Some(name) = member.version.info.bond.as_ref().map(|bond| &bond.rdma_port) else { continue };
            let id = PortId::of(&member.history.reporter, &name.device, name.port);
            let Some(described) = seen.ports.get(&id).and_then(|port| port.version_at(time)) else { continue };
            // Before its members were first reported, the RDMA port stands for them.
            if member.version.time <= described.time.max(time + CLOCK_SLACK) {
                bonds.by_member.insert(member.id, id);
                bonds.bonded.extend((!member.version.info.gone).then_some(id));
            }
        }
        bonds
    }

    pub fn rdma_port_of(&self, member: PortId) -> Option<PortId> {
        self.by_member.get(&member).copied()
    }

    pub fn takes_a_cable(&self, port: &Watched<'_>) -> bool {
        if port.version.info.bond.is_some() {
            self.by_member.contains_key(&port.id)
        } else {
            !self.bonded.contains(&port.id)
        }
    }
}

impl Link {
    /// The RDMA port whose bond this link is a member of.
    pub fn bond(&self) -> Option<PortId> {
        self.ends[0].bond
    }
}

impl Fabric {
    /// The links that a port's traffic can leave by: its own, or those of its bond's members.
    pub fn links_of_port(&self, port: PortId) -> &[LinkIndex] {
        let own = self.by_watcher.get(&port).map(std::slice::from_ref);
        own.or_else(|| self.by_bond.get(&port).map(Vec::as_slice)).unwrap_or_default()
    }

    /// Whether these are the links of exactly one RDMA port.
    pub fn are_of_one_port(&self, links: &[LinkIndex]) -> bool {
        let [first, others @ ..] = links else { return false };
        let bond = self.links[*first].bond();
        others.iter().all(|other| bond.is_some() && self.links[*other].bond() == bond)
    }
}

#[cfg(test)]
mod tests {
    use crate::links::testing::Site;
    use crate::links::{Fabric, Link, Thresholds, health};
    use crate::model::{HOUR, Health, MINUTE, PortState, Rate};

    fn healths(site: &Site, host: &str) -> Vec<Health> {
        let fabric = site.fabric();
        let links = fabric.links_of_host(host).iter().map(|link| &fabric.links[*link]);
        links.map(|link| health(link, &site.seen, site.now, &Thresholds::default()).health).collect()
    }

    #[test]
    fn a_dead_member_stays_down_and_errors_and_speed_are_each_members_own() {
        let mut site = Site::with_bonds(5, |_, _, _| {});
        site.change("n1", 2, |info| info.state = PortState::Down);
        site.pass(2 * HOUR);
        site.count("n2", 1, &[("rx_crc_errors_phy", 9000)]);
        site.change("n3", 2, |info| info.rate = Rate::from_lanes(1, "HDR"));
        assert_eq!(healths(&site, "n1"), [Health::Ok, Health::Down]);
        assert_eq!(healths(&site, "n2"), [Health::Degraded, Health::Ok]);
        assert_eq!(healths(&site, "n3"), [Health::Ok, Health::Degraded]);
    }

    #[test]
    fn a_member_that_was_never_up_is_down_unless_its_bond_is_unused() {
        let site = Site::with_bonds(2, |host, port, info| {
            if host == 2 || port == 2 {
                info.state = PortState::Down;
            }
        });
        assert_eq!(healths(&site, "n1"), [Health::Ok, Health::Down]);
        assert_eq!(healths(&site, "n2"), []);
    }

    #[test]
    fn the_rdma_port_is_the_link_for_the_time_before_its_members_were_reported() {
        let mut site = Site::with_bonds(1, |_, _, _| {});
        let members = site.seen.ports.values_mut().filter(|port| port.bond().is_some());
        members.for_each(|port| std::sync::Arc::make_mut(&mut port.versions[0]).time = site.now + HOUR);
        let names = |time| Vec::from_iter(Fabric::build(&site.cabling, &site.seen, time).links.iter().map(Link::name));
        assert_eq!(names(site.now), ["n1 mlx5_0:1"]);
        assert_eq!(names(site.now + HOUR + MINUTE), ["n1 mlx5_0:1 (eth1)", "n1 mlx5_0:1 (eth2)"]);
    }
}
