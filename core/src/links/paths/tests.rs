use super::*;
use crate::links::testing::Site;
use crate::model::{Guid, MINUTE};

const LEAF1: NodeId = Guid(0xa001);

fn routed_site() -> Site {
    let mut site = Site::new(9, 1);
    site.route(|host| host % 2 + 1);
    site
}

fn between(fabric: &Fabric, a: &str, b: &str) -> (Vec<(String, f64)>, Option<Doubt>) {
    let path = fabric.path(fabric.links_of_host(a)[0], fabric.links_of_host(b)[0]).unwrap();
    assert_eq!(path.is_known, path.doubt.is_none());
    let name = |link: LinkIndex| fabric.links[link].ends.iter().map(|end| &*end.end.node).collect::<Vec<_>>().join("-");
    (path.links.iter().map(|(link, chance)| (name(*link), *chance)).collect(), path.doubt)
}

fn with_chance(chance: f64, names: &[&str]) -> Vec<(String, f64)> {
    names.iter().map(|name| (name.to_string(), chance)).collect()
}

fn either_spine() -> Vec<(String, f64)> {
    with_chance(0.75, &["leaf1-spine1", "leaf1-spine2", "leaf2-spine1", "leaf2-spine2"])
}

fn set_table(site: &mut Site, switch: NodeId, lid: usize, port: u8) {
    let mut ports = vec![Routes::NO_PORT; lid + 1];
    ports[lid] = port;
    site.routes.add(switch, &ports, true, None);
}

fn lose_leaf1_spine1(site: &mut Site, since: Time) {
    let cable = site.cabling.cables.iter_mut().find(|cable| cable.sockets()[0] == (LEAF1, 31));
    cable.unwrap().missing_since = Some(since);
}

#[test]
fn without_routes_each_spine_is_a_candidate_and_other_leaves_are_not() {
    let fabric = Site::new(9, 1).fabric();
    assert_eq!(between(&fabric, "n1", "n2"), (vec![], None));
    assert_eq!(between(&fabric, "n1", "n4"), (either_spine(), Some(Doubt::NoTable)));
}

#[test]
fn tables_give_the_route_of_each_direction() {
    let fabric = routed_site().fabric();
    assert_eq!(between(&fabric, "n2", "n4"), (with_chance(1.0, &["leaf1-spine1", "leaf2-spine1"]), None));
    let (there_and_back, doubt) = between(&fabric, "n1", "n4");
    assert_eq!((there_and_back.len(), doubt), (4, None));
}

#[test]
fn adaptive_routing_leaves_only_candidates() {
    let mut site = routed_site();
    let everywhere = site.fabric().with_routes(site.routes.clone().into(), Some(true));
    assert_eq!(between(&everywhere, "n2", "n4"), (either_spine(), Some(Doubt::Adaptive)));
    site.routes.set_adaptive(Guid(0xb001), true);
    assert_eq!(between(&site.fabric(), "n2", "n4"), (either_spine(), Some(Doubt::Adaptive)));
}

#[test]
fn tables_rank_the_ways_of_switches_that_can_adapt_until_routing_is_said_to_be_static() {
    let mut site = routed_site();
    let known = between(&site.fabric(), "n2", "n4");
    let set_model = |site: &mut Site, model| {
        site.cabling.cables.iter_mut().flat_map(|cable| &mut cable.ends).for_each(|plug| plug.model = Some(model));
    };
    set_model(&mut site, 0xc738);
    assert_eq!(between(&site.fabric(), "n2", "n4"), known, "SwitchX");
    set_model(&mut site, 0xd2f2);
    let fabric = site.fabric();
    let way = fabric.way(fabric.links_of_host("n2")[0], fabric.links_of_host("n4")[0]).unwrap();
    let mut chances: Vec<f64> = way.crossings.iter().map(|crossing| crossing.chance).collect();
    chances.sort_by(f64::total_cmp);
    assert_eq!((chances, way.doubt), (vec![0.125, 0.125, 0.875, 0.875], Some(Doubt::MaybeAdaptive)));
    assert_eq!(between(&fabric.with_routes(site.routes.clone().into(), Some(false)), "n2", "n4"), known);
    for switch in site.routes.clone().switches() {
        site.routes.set_adaptive(switch, false);
    }
    assert_eq!(between(&site.fabric(), "n2", "n4"), known);
}

#[test]
fn tables_that_loop_or_end_elsewhere_are_not_believed() {
    // To another host, out of an empty port, and back to the spine.
    for port in [2, 20, 31] {
        let mut site = routed_site();
        set_table(&mut site, Guid(0xa002), 104, port);
        let (links, doubt) = between(&site.fabric(), "n2", "n4");
        assert_eq!((links.len(), doubt), (4, Some(Doubt::Astray)), "port {port}");
    }
}

#[test]
fn a_lost_trunk_stays_on_the_route_that_held_before_it_went_down() {
    let mut site = routed_site();
    let now = site.now;
    lose_leaf1_spine1(&mut site, now + MINUTE);
    assert_eq!(between(&site.fabric(), "n2", "n4"), (with_chance(1.0, &["leaf1-spine1", "leaf2-spine1"]), None));
    lose_leaf1_spine1(&mut site, now - MINUTE);
    let (links, doubt) = between(&site.fabric(), "n2", "n4");
    assert_eq!((&links[0], links.len(), doubt), (&("leaf1-spine1".into(), 1.0), 4, Some(Doubt::Stale)));
}

#[test]
fn tables_older_than_a_loss_are_doubted_across_the_subnet_until_they_are_read_again() {
    let mut site = routed_site();
    let now = site.now;
    lose_leaf1_spine1(&mut site, now - 2 * HOUR);
    assert_eq!(between(&site.fabric(), "n4", "n8").1, Some(Doubt::Stale));
    assert_eq!(between(&site.fabric(), "n2", "n4").0, with_chance(1.0, &["leaf1-spine2", "leaf2-spine2"]));
    site.route(|_| 2);
    site.routes.add(Guid(0xb001), &[], false, None);
    assert_eq!(between(&site.fabric(), "n2", "n4"), (with_chance(1.0, &["leaf1-spine2", "leaf2-spine2"]), None));
}

#[test]
fn tables_speak_for_the_hour_before_they_were_first_read() {
    for (delay, doubt) in [(10 * MINUTE, None), (2 * HOUR, Some(Doubt::ReadLater))] {
        let mut site = routed_site();
        site.routes = Routes::default().updated(&site.routes, site.now + delay);
        assert_eq!(between(&site.fabric(), "n2", "n4").1, doubt);
    }
}

#[test]
fn a_port_with_two_lids_has_two_routes() {
    let mut site = Site::with_ports(9, 1, |host, _, info| {
        if host == 4 {
            (info.lid, info.lmc) = (Some(200), 1);
        }
    });
    site.route(|_| 1);
    for (lid, spine) in [(200, 1), (201, 2)] {
        set_table(&mut site, LEAF1, lid, 30 + spine);
        set_table(&mut site, Guid(0xb000 + u64::from(spine)), lid, 2);
        set_table(&mut site, Guid(0xa002), lid, 1);
    }
    let (links, doubt) = between(&site.fabric(), "n1", "n4");
    assert_eq!(links.iter().map(|(_, chance)| *chance).collect::<Vec<_>>(), [1.0, 0.5, 1.0, 0.5]);
    assert_eq!(doubt, Some(Doubt::SeveralLids));
}

#[test]
fn routes_are_missing_only_where_tables_would_tell_them() {
    let missing = |fabric: crate::links::Fabric| fabric.switches_without_routes(fabric.links.iter());
    let mut site = Site::new(6, 1);
    assert_eq!(missing(site.fabric()), 4);
    assert_eq!(missing(site.fabric().with_routes(Default::default(), Some(true))), 0);
    site.route(|_| 1);
    assert_eq!(missing(site.fabric()), 0);
}
