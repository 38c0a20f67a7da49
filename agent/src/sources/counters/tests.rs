use std::fs;
use std::os::unix::fs::symlink;

use fabricwatch_core::model::{Change, LinkLayer};
use fabricwatch_core::wire::Snapshot;
use fabricwatch_tests::{Sysfs, wait_for};
use glob::Pattern;
use rustix::fs::{CWD, Mode, mkfifoat};

use super::*;
use crate::clock::Clock;
use crate::sources::READINGS_PER_RESCAN;

fn watch(sysfs: &Sysfs, include: &[&str], exclude: &[&str]) -> Counters {
    let patterns = |globs: &[&str]| globs.iter().map(|glob| Pattern::new(glob).unwrap()).collect();
    let devices = Devices { sysfs: sysfs.root().into(), include: patterns(include), exclude: patterns(exclude) };
    // A busy machine must not make a device look hung.
    Counters { deadline: Duration::from_secs(60), ..Counters::new(devices) }
}

fn read(counters: &mut Counters) -> Batch {
    let mut batch = Batch::default();
    counters.read(&Turn { clock: Clock::set_from_wall(), events: &[], wants_snapshot: false }, &mut batch);
    batch
}

fn snapshot(batch: &Batch, device: &str) -> Option<Snapshot> {
    batch.ports.iter().find(|port| port.device == device)?.snapshot.as_deref().cloned()
}

fn values(snapshot: &Snapshot) -> Vec<(&str, u64)> {
    snapshot.counters.iter().map(|(counter, value)| (counter.name(), *value)).collect()
}

fn changes(batch: &Batch) -> Vec<(&str, &str, Change)> {
    let ports = batch.ports.iter();
    ports.flat_map(|port| port.changes.iter().map(|(counter, it)| (&*port.device, counter.name(), *it))).collect()
}

/// Opening a pipe that nobody writes to blocks, as a read from wedged firmware does.
fn add_hung_device(sysfs: &Sysfs, name: &str) -> fabricwatch_tests::Port {
    sysfs.add_device(name, |port| {
        port.make_adapter(9);
        mkfifoat(CWD, port.0.join("counters/VL15_dropped"), Mode::RWXU).unwrap();
    })
}

#[test]
fn a_port_is_described_once_and_then_only_changes_are_sent() {
    let sysfs = Sysfs::default();
    let port = sysfs.add_adapter("mlx5_0", 7);
    port.set("rate", "100 Gb/sec (2X HDR)");
    port.set("pkeys/1", "0x8000");
    port.set("pkeys/2", "0x0012");
    port.set("gids/1", "fe80:0000:0000:0000:0000:0000:0000:0000");
    let mut counters = watch(&sysfs, &[], &[]);
    let info = snapshot(&read(&mut counters), "mlx5_0").unwrap().info;
    assert_eq!((info.state, info.link_layer, info.lid), (PortState::Active, LinkLayer::InfiniBand, Some(7)));
    assert_eq!(info.guid.unwrap().to_string(), "0x0002c90300000007");
    assert_eq!(info.rate.unwrap().to_string(), "100 Gb/s (2X HDR)");
    assert_eq!((info.pkeys, info.gids.len(), info.firmware.as_deref()), (vec![0xffff, 0x12], 1, Some("20.39.1002")));
    assert_eq!(read(&mut counters).ports, []);
    port.set("counters/symbol_error", 5);
    assert_eq!(changes(&read(&mut counters)), [("mlx5_0", "symbol_error", Change(0, 5))]);
    port.set("state", "1: DOWN");
    port.set("phys_state", "2: Polling");
    let info = snapshot(&read(&mut counters), "mlx5_0").unwrap().info;
    assert_eq!((info.state, info.physical_state.as_deref()), (PortState::Down, Some("Polling")));
}

#[test]
fn each_file_fails_alone_and_is_no_zero() {
    let sysfs = Sysfs::default();
    let port = sysfs.add_device("i40iw0", |port| {
        port.set("counters/symbol_error", "N/A (no PMA)");
        port.set("counters/link_downed", "");
        port.set("counters/port_rcv_errors", -1);
        port.set("counters/port_xmit_wait", "9".repeat(80));
        fs::create_dir(port.0.join("counters/port_rcv_data")).unwrap();
        symlink("nowhere", port.0.join("counters/VL15_dropped")).unwrap();
        port.set("hw_counters/ip4InOctets", 12);
        port.set("hw_counters/lifespan", 10);
    });
    let mut counters = watch(&sysfs, &[], &[]);
    let first = snapshot(&read(&mut counters), "i40iw0").unwrap();
    assert_eq!((values(&first), &first.info), (vec![("ip4InOctets", 12)], &PortInfo::default()));
    assert_eq!(counters.status().reason.unwrap(), "i40iw0:1: 6 of its counters cannot be read");
    port.set("counters/symbol_error", 900);
    let healed = read(&mut counters);
    assert_eq!(values(&snapshot(&healed, "i40iw0").unwrap()), [("symbol_error", 900), ("ip4InOctets", 12)]);
    assert_eq!(changes(&healed), []);
}

#[test]
fn a_failing_file_is_left_alone_until_the_link_changes() {
    let sysfs = Sysfs::default();
    let port = sysfs.add_adapter("mlx5_0", 1);
    let mut counters = watch(&sysfs, &[], &[]);
    read(&mut counters);
    port.set("counters/symbol_error", "N/A");
    (0..70).for_each(|_| _ = read(&mut counters));
    port.set("counters/symbol_error", 4);
    assert_eq!(changes(&read(&mut counters)), []);
    port.set("state", "2: INIT");
    assert_eq!(changes(&read(&mut counters)), [("mlx5_0", "symbol_error", Change(0, 4))]);
}

#[test]
fn a_hung_device_stops_no_other_and_comes_back() {
    let sysfs = Sysfs::default();
    let (hung, sound) = (add_hung_device(&sysfs, "mlx5_0"), sysfs.add_adapter("mlx5_1", 2));
    let mut counters = Counters { deadline: Duration::from_millis(20), ..watch(&sysfs, &[], &[]) };
    let unseen = snapshot(&read(&mut counters), "mlx5_0").unwrap();
    assert_eq!((unseen.info.state, unseen.counters.len()), (PortState::Unknown, 0));
    let is_up = |counters: &Counters| counters.recorder.ports().any(|(_, info)| info.state.is_up());
    wait_for("the sound device", || (read(&mut counters), is_up(&counters)).1.then_some(()));
    sound.set("counters/symbol_error", 3);
    let batch = wait_for("its change", || Some(read(&mut counters)).filter(|batch| !changes(batch).is_empty()));
    assert_eq!(changes(&batch), [("mlx5_1", "symbol_error", Change(0, 3))]);
    assert_eq!(counters.status().state, SourceState::Working);
    assert_eq!(counters.status().reason.unwrap(), "mlx5_0: a read has not returned");

    let _writer = fs::File::options().read(true).write(true).open(hung.0.join("counters/VL15_dropped")).unwrap();
    let back = wait_for("the hung device", || snapshot(&read(&mut counters), "mlx5_0"));
    assert_eq!(back.info.state, PortState::Active);
}

#[test]
fn an_excluded_device_is_never_read() {
    let sysfs = Sysfs::default();
    sysfs.add_adapter("mlx5_0", 1);
    add_hung_device(&sysfs, "mlx5_1");
    add_hung_device(&sysfs, "irdma0");
    let mut counters = watch(&sysfs, &["mlx5_*"], &["*_[1-3]"]);
    assert_eq!(read(&mut counters).ports.iter().map(|port| &port.device).collect::<Vec<_>>(), ["mlx5_0"]);
    assert_eq!(counters.status().reason, None);
    let mut none = watch(&sysfs, &["mlx4_*"], &[]);
    assert_eq!((read(&mut none).ports, none.status().state), (vec![], SourceState::Off));
}

#[test]
fn devices_come_and_go_and_a_successor_starts_a_baseline() {
    let sysfs = Sysfs::default();
    let mut counters = watch(&sysfs, &[], &[]);
    assert_eq!((read(&mut counters).ports, counters.status().state), (vec![], SourceState::Unsupported));
    sysfs.add_adapter("mlx5_0", 1);
    assert!(snapshot(&read(&mut counters), "mlx5_0").unwrap().info.state.is_up());
    sysfs.remove_device("mlx5_0");
    sysfs.add_adapter("mlx5_0", 1).set("counters/symbol_error", 900);
    let gone = snapshot(&read(&mut counters), "mlx5_0").unwrap().info;
    assert_eq!((gone.gone, gone.state, gone.lid), (true, PortState::Unknown, Some(1)));
    let successor = read(&mut counters);
    assert!(changes(&successor).is_empty() && !snapshot(&successor, "mlx5_0").unwrap().info.gone);
    sysfs.remove_device("mlx5_0");
    assert!(snapshot(&read(&mut counters), "mlx5_0").unwrap().info.gone);
    assert_eq!(read(&mut counters).ports, []);
}

#[test]
fn a_port_that_its_device_adds_later_is_found_and_device_counters_come_once() {
    let sysfs = Sysfs::default();
    let first = sysfs.add_adapter("mlx4_0", 1);
    first.set("../../diag_counters/sq_num_tree", 0);
    let mut counters = watch(&sysfs, &[], &[]);
    (0..3).for_each(|_| _ = read(&mut counters));
    first.set("../2/counters/symbol_error", 1);
    let found: Vec<_> = (0..READINGS_PER_RESCAN).flat_map(|_| read(&mut counters).ports).collect();
    assert_eq!(found.iter().map(|reading| reading.port).collect::<Vec<_>>(), [2]);
    first.set("../../diag_counters/sq_num_tree", 2);
    assert_eq!(changes(&read(&mut counters)), [("mlx4_0", "sq_num_tree", Change(0, 2))]);
}

#[test]
fn an_error_with_two_names_is_read_once() {
    let sysfs = Sysfs::default();
    for (device, also) in [("hfi1_0", "counters/link_downed"), ("hfi1_1", "hw_counters/SwLinkUp,32")] {
        sysfs.add_device(device, |port| [also, "hw_counters/SwLinkDown,32"].iter().for_each(|file| port.set(file, 3)));
    }
    let batch = read(&mut watch(&sysfs, &[], &[]));
    assert_eq!(values(&snapshot(&batch, "hfi1_0").unwrap()), [("link_downed", 3)]);
    assert_eq!(values(&snapshot(&batch, "hfi1_1").unwrap()), [("SwLinkDown,32", 3)]);
}

#[test]
fn a_device_with_no_known_counter_is_not_called_working() {
    let sysfs = Sysfs::default();
    sysfs.add_device("novel0", |port| port.set("hw_counters/unheard_of", 1));
    let mut counters = watch(&sysfs, &[], &[]);
    read(&mut counters);
    assert_eq!(counters.status().state, SourceState::Failing);
    assert_eq!(counters.status().reason.unwrap(), "novel0: it shows no counter that is known and readable");
}

#[test]
fn a_virtual_function_names_its_parent() {
    let sysfs = Sysfs::default();
    let bus = sysfs.root().join("devices");
    fs::create_dir_all(bus.join("0000:3b:00.0/infiniband/mlx5_0")).unwrap();
    fs::create_dir_all(bus.join("0000:3b:00.2")).unwrap();
    symlink("../0000:3b:00.0", bus.join("0000:3b:00.2/physfn")).unwrap();
    symlink(bus.join("0000:3b:00.2"), sysfs.add_adapter("mlx5_2", 3).0.join("../../device")).unwrap();
    let mut counters = watch(&sysfs, &[], &[]);
    let info = snapshot(&read(&mut counters), "mlx5_2").unwrap().info;
    assert_eq!((info.physical_device.as_deref(), info.pci_address.as_deref()), (Some("mlx5_0"), Some("0000:3b:00.2")));

    let device = sysfs.root().join("class/infiniband/mlx5_2");
    fs::remove_file(device.join("device")).unwrap();
    fs::write(device.join("ports/1/state"), "1: DOWN").unwrap();
    let leaving = snapshot(&read(&mut counters), "mlx5_2").unwrap().info;
    fs::remove_dir_all(device).unwrap();
    let left = snapshot(&read(&mut counters), "mlx5_2").unwrap().info;
    assert!(left.gone);
    assert_eq!([leaving, left].map(|info| info.physical_device.unwrap()), ["mlx5_0"; 2]);
}

#[test]
fn the_pcie_link_is_read_seldom_and_only_while_the_port_is_up() {
    let sysfs = Sysfs::default();
    let (port, function) = (sysfs.add_adapter("mlx5_0", 1), sysfs.root().join("devices/0000:3b:00.0"));
    fs::create_dir_all(&function).unwrap();
    symlink(function, port.0.join("../../device")).unwrap();
    let set = |name: &str, value: &str| port.set(&format!("../../device/{name}"), value);
    for kind in ["current", "max"] {
        set(&format!("{kind}_link_width"), "16");
        set(&format!("{kind}_link_speed"), "16.0 GT/s PCIe");
    }
    let mut counters = watch(&sysfs, &[], &[]);
    let mut described = || snapshot(&read(&mut counters), "mlx5_0").map(|it| it.info.pcie.map(|link| link.to_string()));
    port.set("state", "1: DOWN");
    assert_eq!(described(), Some(None));
    port.set("state", "4: ACTIVE");
    assert_eq!(described(), Some(Some("x16 at 16 GT/s".into())));
    set("current_link_width", "8");
    assert_eq!((2..240).find_map(|_| described()), None);
    assert_eq!(described(), Some(Some("x8 at 16 GT/s".into())));
    set("current_link_width", "4");
    port.set("state", "1: DOWN");
    assert_eq!(described(), Some(Some("x8 at 16 GT/s".into())));
}

fn add_roce_device(sysfs: &Sysfs, device: &str, netdev: &str) -> fabricwatch_tests::Port {
    sysfs.add_device(device, |port| {
        port.set("link_layer", "Ethernet");
        port.set("gid_attrs/ndevs/0", netdev);
        port.set("gids/2", "0000:0000:0000:0000:0000:ffff:7f00:0001");
    });
    fabricwatch_tests::Port(sysfs.root().join("class/net"))
}

#[test]
fn a_network_device_counts_once_however_many_ports_sit_on_it() {
    let sysfs = Sysfs::default();
    add_roce_device(&sysfs, "mlx5_0", "eth2");
    let net = add_roce_device(&sysfs, "rxe0", "eth2");
    let files = ["rx_crc_errors", "rx_crc_errors_phy", "rx_prio3_pause_duration", "rx_bytes"];
    files.iter().for_each(|name| net.set(&format!("eth2/statistics/{name}"), 7));
    net.set("eth2/carrier_down_count", 1);
    let mut counters = watch(&sysfs, &[], &[]);
    let first = snapshot(&read(&mut counters), "mlx5_0").unwrap();
    assert_eq!(values(&first), [("carrier_down_count", 1), ("rx_crc_errors_phy", 7), ("rx_prio3_pause_duration", 7)]);
    assert_eq!(first.info.subnets, ["127.0.0.0/8"]);
    files.iter().take(2).for_each(|name| net.set(&format!("eth2/statistics/{name}"), 9));
    assert_eq!(changes(&read(&mut counters)), [("mlx5_0", "rx_crc_errors_phy", Change(7, 9))]);
}

/// Adds a member that is up and in use to `bond0`.
fn add_member(net: &fabricwatch_tests::Port, name: &str, errors: u64) {
    net.set(&format!("bond0/lower_{name}"), "");
    net.set("bond0/bonding/ad_aggregator", 1);
    let up = [("operstate", "up"), ("carrier", "1"), ("speed", "100000"), ("device/vendor", "0x15b3")];
    for (file, value) in up.into_iter().chain([("bonding_slave/mii_status", "up"), ("bonding_slave/state", "active")]) {
        net.set(&format!("{name}/{file}"), value);
    }
    net.set(&format!("{name}/statistics/rx_crc_errors"), errors);
    _ = symlink("../bond0", net.0.join(name).join("master"));
}

fn bonded(sysfs: &Sysfs, named_by_gid: &str) -> fabricwatch_tests::Port {
    let net = add_roce_device(sysfs, "mlx5_bond_0", named_by_gid);
    add_member(&net, "eth0", 3);
    add_member(&net, "eth1", 4);
    net.set("eth0/device/infiniband/mlx5_bond_0", "");
    net
}

fn read_until_rescan(counters: &mut Counters) -> Batch {
    Batch { ports: (0..READINGS_PER_RESCAN).flat_map(|_| read(counters).ports).collect(), ..Batch::default() }
}

#[test]
fn each_member_of_a_bond_is_a_port_with_its_own_counters() {
    for named_by_gid in ["bond0", "eth1"] {
        let sysfs = Sysfs::default();
        let net = bonded(&sysfs, named_by_gid);
        let mut counters = watch(&sysfs, &[], &[]);
        let first = read(&mut counters);
        let [bond, eth0, eth1] = ["mlx5_bond_0", "eth0", "eth1"].map(|name| snapshot(&first, name).unwrap());
        assert_eq!([&bond, &eth0, &eth1].map(values), [vec![], vec![("rx_crc_errors", 3)], vec![("rx_crc_errors", 4)]]);
        assert_eq!((eth1.info.state, eth1.info.rate.unwrap().mbps), (PortState::Active, 100_000));
        assert_eq!(eth1.info.bond.unwrap().rdma_port, PortName::new("mlx5_bond_0", 1));
        assert_eq!((read(&mut counters).ports, counters.status().reason), (vec![], None));
        net.set("eth1/statistics/rx_crc_errors", 9);
        assert_eq!(changes(&read(&mut counters)), [("eth1", "rx_crc_errors", Change(4, 9))]);
    }
}

#[test]
fn a_member_that_joins_brings_no_errors_and_one_that_leaves_is_gone() {
    let sysfs = Sysfs::default();
    let net = bonded(&sysfs, "bond0");
    let mut counters = watch(&sysfs, &[], &[]);
    read(&mut counters);
    add_member(&net, "eth2", 50_000);
    fs::remove_file(net.0.join("bond0/lower_eth1")).unwrap();
    let later = read_until_rescan(&mut counters);
    assert_eq!(changes(&later), []);
    assert_eq!(["eth1", "eth2"].map(|name| snapshot(&later, name).unwrap().info.gone), [true, false]);
    sysfs.remove_device("mlx5_bond_0");
    let last = read(&mut counters);
    assert!(["eth0", "eth2"].iter().all(|name| snapshot(&last, name).unwrap().info.gone));
}

#[test]
fn a_members_state_comes_from_its_carrier_and_its_bond() {
    use PortState::{Active, Down, Init};
    let (mii, role) = ("bonding_slave/mii_status", "bonding_slave/state");
    let (lacp, aggregator) = ("bonding_slave/ad_actor_oper_port_state", "bonding_slave/ad_aggregator_id");
    for (files, state, in_use) in [
        (&[(role, "backup"), (lacp, "N/A")][..], Active, false),
        (&[("operstate", "down"), ("carrier", "0"), (mii, "down")], Down, false),
        (&[("carrier", "0")], Down, true),
        (&[(mii, "down")], Down, false),
        (&[(role, "backup"), (lacp, "69"), (aggregator, "2")], Init, false),
        (&[(role, "backup"), (lacp, "13"), (aggregator, "1")], Init, false),
        (&[(role, "backup"), (lacp, "5"), (aggregator, "2")], Active, false),
        (&[("../../infiniband/mlx5_bond_0/ports/1/state", "1: DOWN")], Down, true),
    ] {
        let sysfs = Sysfs::default();
        let net = bonded(&sysfs, "bond0");
        let mut counters = watch(&sysfs, &[], &[]);
        (0..3).for_each(|_| _ = read(&mut counters));
        files.iter().for_each(|(file, value)| net.set(&format!("eth1/{file}"), value));
        let info = snapshot(&read(&mut counters), "eth1").unwrap().info;
        assert_eq!((info.state, info.bond.unwrap().in_use), (state, in_use), "{files:?}");
    }
}

#[test]
fn a_bond_across_adapters_leaves_each_rdma_port_its_own_cable() {
    let sysfs = Sysfs::default();
    for (device, member, errors) in [("mlx5_0", "eth0", 3), ("mlx5_1", "eth1", 4)] {
        let net = add_roce_device(&sysfs, device, "bond0");
        add_member(&net, member, errors);
        net.set(&format!("{member}/device/infiniband/{device}"), "");
    }
    let first = read(&mut watch(&sysfs, &[], &[]));
    let second = snapshot(&first, "mlx5_1").unwrap();
    assert_eq!((first.ports.len(), values(&second)), (2, vec![("rx_crc_errors", 4)]));
    assert_eq!((second.info.netdev.as_deref(), &second.info.bond), (Some("eth1"), &None));
}

#[test]
fn the_ipoib_device_of_a_port_is_its_own_and_not_a_partitions() {
    let adapter = tempfile::tempdir().unwrap();
    for (name, kind, port) in [("ib0.8012", 32, 0), ("ib0", 32, 0), ("ib1", 32, 1), ("e0", 1, 0)] {
        let device = adapter.path().join("device/net").join(name);
        fs::create_dir_all(&device).unwrap();
        [("type", kind), ("dev_port", port)]
            .iter()
            .for_each(|(file, it)| fs::write(device.join(file), format!("{it}\n")).unwrap());
    }
    let found = [1, 2, 3].map(|port| super::netdev::ipoib_device(adapter.path(), port));
    assert_eq!(found, [Some("ib0".into()), Some("ib1".into()), None]);
}

#[test]
fn a_device_in_a_container_is_unseen_and_gone_only_once_its_verbs_file_is() {
    let (sysfs, verbs) = (Sysfs::default(), "class/infiniband_verbs/uverbs0");
    sysfs.add_adapter("mlx5_0", 1);
    fs::create_dir_all(sysfs.root().join(verbs)).unwrap();
    fs::write(sysfs.root().join(verbs).join("ibdev"), "mlx5_0\n").unwrap();
    let mut counters = watch(&sysfs, &[], &[]);
    read(&mut counters);
    sysfs.remove_device("mlx5_0");
    let moved = snapshot(&read(&mut counters), "mlx5_0").unwrap().info;
    assert_eq!((moved.in_container, moved.gone, moved.state), (true, false, PortState::Unknown));
    assert!(counters.status().reason.unwrap().contains("mlx5_0: it is in a container"));
    fs::remove_dir_all(sysfs.root().join(verbs)).unwrap();
    let removed = (0..5).find_map(|_| snapshot(&read(&mut counters), "mlx5_0")).unwrap().info;
    assert_eq!((removed.in_container, removed.gone), (false, true));
}
