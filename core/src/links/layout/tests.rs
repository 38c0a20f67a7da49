use super::*;
use crate::model::Time;
use crate::telemetry::Observations;
use crate::topology::{Cable, CableEnd, Cabling};

/// Cables nodes by name. A name with a space is an adapter, and `box/…` are the chips of one chassis.
#[derive(Default)]
struct Plan(Vec<Cable>);

impl Plan {
    fn join(&mut self, a: &str, b: &str) {
        let id = |name: &str| Guid(crate::topology::stable_hash(&[name.as_bytes()]));
        let plug = |name: &str| {
            let kind = if name.contains(' ') { NodeKind::of_adapter(name) } else { NodeKind::Switch };
            let system = Some(id(name.split('/').next().unwrap()));
            CableEnd { system, ..CableEnd::new(kind, id(name), self.0.len() as u32, name) }
        };
        self.0.push(Cable::new([plug(a), plug(b)], None));
    }

    /// Four leaves under two spines, with `hosts` on each leaf.
    fn tree(&mut self, prefix: &str, hosts: impl Fn(usize) -> Vec<String>) {
        for leaf in 0..4 {
            let name = format!("{prefix}L{leaf}");
            hosts(leaf).iter().for_each(|host| self.join(host, &name));
            (0..2).for_each(|spine| self.join(&name, &format!("{prefix}S{spine}")));
        }
    }

    fn layout(self) -> Layout {
        Layout::of(&Fabric::build(&Cabling { cables: self.0 }, &Observations::default(), Time(0)))
    }
}

fn four_hosts(leaf: usize) -> Vec<String> {
    (0..4).map(|host| format!("n{leaf}{host} mlx5_0")).collect()
}

#[test]
fn a_manager_on_a_spine_an_empty_leaf_and_sharp_nodes_change_no_tier() {
    let mut plan = Plan::default();
    plan.tree("", |leaf| if leaf == 3 { Vec::new() } else { four_hosts(leaf) });
    plan.join("ufm HCA-1", "S0");
    plan.join("Mellanox Technologies Aggregation Node", "S1");
    plan.join("MT4123 ConnectX6 Mellanox Technologies", "L0");
    let layout = plan.layout();
    let [subnet] = &layout.subnets[..] else { panic!("{layout:?}") };
    assert_eq!((&subnet.tiers[..], subnet.hosts, subnet.adapter_ports), (&[4, 2][..], 13, 14));
    assert_eq!((subnet.sharp_nodes, subnet.unnamed_ports, subnet.links), (1, 1, 23));
    assert_eq!((layout.chassis.len(), layout.rails.len()), (0, 0));
}

#[test]
fn cores_above_two_pods_are_a_third_tier_and_chips_make_a_chassis() {
    let mut plan = Plan::default();
    plan.tree("box/", four_hosts);
    plan.tree("b", |leaf| four_hosts(leaf + 4));
    for spine in 0..2 {
        ["box/", "b"].iter().for_each(|pod| plan.join(&format!("{pod}S{spine}"), &format!("core{spine}")));
    }
    // A third pod that has no host yet.
    plan.join("core0", "cS0");
    plan.join("cS0", "cL0");
    let layout = plan.layout();
    assert_eq!(layout.subnets[0].tiers, [9, 5, 2]);
    assert_eq!(layout.chassis, [Chassis { name: "box".into(), switches: 6 }]);
}

#[test]
fn rails_follow_the_order_of_adapters_and_storage_is_a_subnet_of_its_own() {
    let mut plan = Plan::default();
    let device =
        |host: usize, rail: usize| if host == 0 { format!("HCA-{rail}") } else { format!("mlx5_{}", rail * 4) };
    plan.tree("", |rail| (0..4).map(|host| format!("n{host} {}", device(host, rail))).collect());
    ["io1 mlx5_0", "io2 mlx5_0"].iter().for_each(|host| plan.join(host, "storage"));
    let layout = plan.layout();
    assert_eq!(layout.subnets.iter().map(|subnet| subnet.hosts).collect::<Vec<_>>(), [4, 2]);
    let devices: Vec<&str> = layout.rails.iter().map(|rail| &*rail.device).collect();
    assert_eq!(devices, ["mlx5_0", "mlx5_4", "mlx5_8", "mlx5_12"]);
    let rails: Vec<_> = layout.switches.iter().map(|switch| switch.rail).collect();
    assert_eq!(rails, [Some(0), Some(1), Some(2), Some(3), None, None, None]);
}

#[test]
fn hosts_with_all_adapters_on_one_leaf_have_no_rails() {
    let mut plan = Plan::default();
    plan.tree("", |leaf| (0..8).map(|port| format!("n{leaf}{} mlx5_{}", port / 2, port % 2)).collect());
    assert_eq!(plan.layout().rails, []);
}
