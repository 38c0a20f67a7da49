use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use fabricwatch_core::links::{Fabric, Thresholds, health};
use fabricwatch_core::model::{Health, HostInfo, MINUTE, SECOND, SourceState, Time};
use fabricwatch_core::telemetry::Observations;
use fabricwatch_core::topology::Cabling;
use fabricwatch_core::wire::Batch;

use super::changes::ChangeRecorder;
use super::datagram::Class;
use super::exchange::{Exchange, Limits};
use super::keys::Keys;
use super::source::SweepSource;
use super::sweeper::Sweeper;
use super::testing::{COUNTERS, FEC, FakeSubnet, NODE_INFO, TABLE};
use crate::sources::Source;

const LIMITS: Limits =
    Limits { rate: 100, in_flight: 5, smps_in_flight: 2, in_flight_per_switch: 2, timeout: Duration::from_millis(200) };

/// A sweeper, and what a server makes of its batches.
struct Site {
    source: SweepSource<FakeSubnet>,
    stopping: Arc<AtomicBool>,
    now: Time,
    cabling: Cabling,
    seen: Observations,
}

impl Site {
    fn with(adjust: impl FnOnce(&mut FakeSubnet)) -> Site {
        let (mut subnet, stopping) = (FakeSubnet::new(), Arc::default());
        adjust(&mut subnet);
        let exchange = Exchange::new(subnet, LIMITS, Keys::default(), Arc::clone(&stopping));
        let source = SweepSource::new(exchange, Box::new(|| Ok(FakeSubnet::new())), Sweeper::new(10 * MINUTE));
        let (cabling, seen) = Default::default();
        Site { source, stopping, now: Time(1_800_000_000_000), cabling, seen }
    }

    fn swept() -> Site {
        let mut site = Site::with(|_| {});
        site.sweep();
        site
    }

    fn subnet(&mut self) -> &mut FakeSubnet {
        &mut self.source.exchange.transport
    }

    fn sweep(&mut self) -> Batch {
        self.now = self.now + 30 * SECOND;
        let info = HostInfo { sweeps: true, interval_ms: 30 * SECOND, ..HostInfo::default() };
        let mut batch = Batch { host: Some(info), ..Batch::default() };
        self.source.sweep_into(&mut batch, || self.now);
        if let Some(discovery) = &batch.discovery {
            self.cabling = self.cabling.updated(discovery.cables_after(&self.cabling, self.now), false, self.now);
        }
        self.seen.add_batch("sweep@n1", &batch);
        batch
    }

    /// The links with this health. There must always be eight links in all.
    fn links(&self, wanted: Health) -> Vec<String> {
        let links = Fabric::build(&self.cabling, &self.seen, self.now).links;
        assert_eq!(links.len(), 8);
        let fitting =
            links.iter().filter(|link| health(link, &self.seen, self.now, &Thresholds::default()).health == wanted);
        fitting.map(|link| link.name()).collect()
    }

    /// How many requests of this kind the next sweep sends.
    fn asks(&mut self, kind: (u8, u8)) -> usize {
        self.subnet().asked.clear();
        self.sweep();
        self.subnet().asked.iter().filter(|asked| **asked == kind).count()
    }

    fn rises(&mut self) -> Vec<(&'static str, u64)> {
        let batch = self.sweep();
        let changes = batch.ports.iter().flat_map(|port| port.changes.iter());
        changes.map(|(counter, change)| (counter.name(), counter.rise(*change))).collect()
    }

    fn missing(&self) -> usize {
        self.cabling.cables.iter().filter(|cable| cable.missing_since.is_some()).count()
    }

    fn shortfall(&self) -> String {
        assert_eq!(self.source.status().state, SourceState::Partial);
        self.source.status().reason.unwrap()
    }
}

#[test]
fn a_quiet_subnet_is_described_once_and_then_costs_less() {
    let mut site = Site::with(|subnet| subnet.node("n3").symbol_errors = 900);
    assert_eq!(site.sweep().ports.len(), 28, "empty ports too");
    let first = site.source.exchange.sent;
    let second = site.sweep();
    assert!(second.ports.is_empty() && second.discovery.is_none());
    assert!(site.source.exchange.sent - first < first * 3 / 4);
    assert_eq!((site.links(Health::Ok).len(), site.source.status().state), (8, SourceState::Working));
}

#[test]
fn requests_keep_to_their_windows_and_rate_through_losses() {
    let mut site = Site::with(|subnet| subnet.loses_every = Some(11));
    site.sweep();
    assert_eq!(site.links(Health::Ok).len(), 8);
    let log = &site.subnet().log;
    let most = |wanted| log.iter().filter(|(_, class, _)| *class == wanted).map(|(.., count)| *count).max();
    assert_eq!((most(Class::Performance), most(Class::DirectedSubnet)), (Some(5), Some(2)));
    assert!(log.len() > 101 && log.windows(101).all(|run| run[100].0 - run[0].0 >= Duration::from_secs(1)));
}

#[test]
fn a_pulled_cable_is_down_since_the_sweep_that_saw_it_even_in_a_partial_one() {
    let mut site = Site::swept();
    site.subnet().node("n2").ignores = vec![NODE_INFO];
    site.subnet().unplug("leaf1", 3);
    site.sweep();
    assert_eq!(site.links(Health::Down), ["leaf1 port 3 ↔ spine1 port 1"]);
    assert_eq!(site.shortfall(), "no answer from beyond leaf1 port 2");
    let pulled = site.now;
    site.subnet().node("n2").ignores.clear();
    site.sweep();
    assert_eq!(site.cabling.cables.iter().filter_map(|cable| cable.missing_since).collect::<Vec<_>>(), [pulled]);
    assert_eq!(site.source.status().state, SourceState::Working);
    site.subnet().plug((4, 3), (6, 1));
    site.sweep();
    assert_eq!((site.missing(), site.links(Health::Degraded).len()), (0, 1));
}

#[test]
fn what_is_out_of_reach_is_unobserved_and_not_missing() {
    let mut site = Site::swept();
    site.subnet().unplug("leaf2", 3);
    site.subnet().unplug("leaf2", 4);
    site.sweep();
    assert_eq!((site.missing(), site.links(Health::Unobserved).len()), (2, 2));
    assert_eq!(site.shortfall(), "no way to leaf2");
    site.subnet().unplug("n1", 1);
    site.sweep();
    assert_eq!((site.missing(), site.links(Health::Ok).len()), (3, 0));
    assert_eq!(site.source.status().reason.unwrap(), "the port that it sweeps from is down");
}

#[test]
fn unread_counters_are_absent_and_their_rise_is_not_lost() {
    let mut site = Site::swept();
    let read = site.now;
    site.subnet().node("n3").ignores = vec![COUNTERS];
    site.subnet().node("n3").symbol_errors = 500;
    let [port] = &site.sweep().ports[..] else { panic!("one port changed") };
    assert!(port.changes.is_empty() && port.snapshot.as_ref().unwrap().counters.is_empty());
    assert_eq!(site.shortfall(), "no counters from n3 port 1");
    site.subnet().node("n3").ignores.clear();
    assert_eq!(site.sweep().ports[0].since, Some(read));
    assert_eq!(site.links(Health::Degraded).len(), 1);
}

#[test]
fn a_silent_switch_is_not_awaited_at_every_port() {
    let mut site = Site::swept();
    site.subnet().node("spine2").ignores = vec![COUNTERS, (4, 0x1d)];
    site.subnet().log.clear();
    site.sweep();
    assert_eq!(site.subnet().log.iter().filter(|(_, class, _)| *class == Class::Performance).count(), 22 * 2 + 2 * 3);
    assert!(site.shortfall().ends_with("spine2 port 4 and 2 more"));
}

#[test]
fn a_switch_behind_a_lossy_cable_is_read_through_another() {
    for port in [3, 4] {
        let mut site = Site::with(|subnet| subnet.node("leaf2").lossy_port = Some(port));
        site.sweep();
        assert_eq!((site.links(Health::Ok).len(), site.source.status().reason), (8, None));
    }
}

#[test]
fn nodes_that_swap_or_share_lids_do_not_get_each_others_counters() {
    for (lids, errors) in [((4, 3), 900), ((4, 3), 0), ((4, 4), 900)] {
        let mut site = Site::with(|subnet| subnet.node("n3").symbol_errors = errors);
        site.sweep();
        (site.subnet().node("n3").lid, site.subnet().node("n4").lid) = lids;
        assert!((0..3).all(|_| site.sweep().ports.iter().all(|port| port.changes.is_empty())), "{lids:?}");
        assert_eq!(site.source.ports_read, if lids == (4, 3) { 28 } else { 26 });
    }
}

#[test]
fn a_duplicated_guid_is_named() {
    let mut site = Site::with(|subnet| subnet.node("n4").guid = 0x102);
    site.sweep();
    assert_eq!(site.shortfall(), "another node's GUID beyond leaf2 port 2");
}

#[test]
fn cables_that_swap_between_two_sweeps_are_found_by_their_link_downs() {
    let mut site = Site::swept();
    site.subnet().plug((5, 3), (6, 5));
    site.subnet().plug((5, 4), (6, 2));
    site.subnet().plug((5, 5), (7, 2));
    site.sweep();
    site.subnet().plug((5, 3), (6, 2));
    site.subnet().plug((5, 4), (6, 5));
    site.subnet().node("spine1").link_downs = 1;
    site.sweep();
    site.sweep();
    let ports = |cable: &fabricwatch_core::topology::Cable| cable.sockets().map(|(node, port)| (node.0, port));
    assert!(site.cabling.cables.iter().any(|cable| ports(cable) == [(0x106, 4), (0x107, 5)]));
}

#[test]
fn a_change_anywhere_in_a_table_is_picked_up_and_only_that_table_is_sent() {
    for lid in [3, 70, 129] {
        let mut site = Site::swept();
        site.subnet().node("leaf2").table[lid] = 4;
        let table = site.subnet().node("leaf2").table.clone();
        let reported: Vec<_> = (0..3).filter_map(|_| site.sweep().discovery).collect();
        assert_eq!(reported.len(), 1);
        assert!(reported[0].cables.is_empty());
        assert_eq!(reported[0].routes, [(fabricwatch_core::model::Guid(0x106), table)].into_iter().collect());
    }
}

#[test]
fn an_unread_table_is_asked_for_until_it_comes() {
    let mut site = Site::with(|subnet| subnet.node("spine1").ignores = vec![TABLE]);
    site.sweep();
    assert_eq!(site.shortfall(), "no whole forwarding table from spine1");
    site.subnet().node("spine1").ignores.clear();
    assert!(site.sweep().discovery.is_some() && site.source.status().reason.is_none());
}

#[test]
fn a_broken_port_fails_one_sweep_and_is_opened_again() {
    let mut site = Site::swept();
    site.subnet().is_broken = true;
    site.sweep();
    assert_eq!((site.links(Health::Unobserved).len(), site.source.status().state), (8, SourceState::Failing));
    site.sweep();
    assert_eq!(site.links(Health::Ok).len(), 8);
}

#[test]
fn a_sweep_that_is_stopped_claims_nothing() {
    let mut site = Site::swept();
    site.stopping.store(true, Ordering::Relaxed);
    let batch = site.sweep();
    assert!(batch.since.is_none() && batch.ports.is_empty());
}

#[test]
fn a_new_run_reports_what_was_counted_since_the_last() {
    let mut site = Site::with(|subnet| subnet.node("n2").symbol_errors = 7);
    site.sweep();
    let saved = site.source.save().unwrap();
    site.subnet().node("n3").symbol_errors = 5;
    let (later, mut change_recorder) = ([site.sweep()], ChangeRecorder::default());
    change_recorder.resume(serde_json::from_str(saved.get()).unwrap(), &later);
    site.subnet().node("n4").symbol_errors = 9;
    let sweep = site.source.sweeper.sweep(&mut site.source.exchange, site.now).unwrap();
    let mut batch = Batch::default();
    change_recorder.record(&site.source.sweeper.subnet, &sweep.samples, site.now + MINUTE, &mut batch);
    let changes = batch.ports.iter().flat_map(|port| port.changes.iter().map(|(_, change)| (change.0, change.1)));
    assert_eq!(changes.collect::<Vec<_>>(), [(0, 9)]);
}

#[test]
fn errors_in_only_the_narrow_register_degrade_a_link_and_an_absurd_wide_one_does_not() {
    let mut site = Site::with(|subnet| subnet.nodes.iter_mut().for_each(|node| node.wide_symbol_errors = Some(0)));
    site.sweep();
    site.subnet().node("n2").wide_symbol_errors = Some(u64::MAX - 39);
    assert_eq!(site.rises(), []);
    site.subnet().node("n3").symbol_errors = 500;
    site.subnet().node("n3").ignores = vec![COUNTERS];
    assert_eq!((site.rises(), site.shortfall()), (vec![], "no counters from n3 port 1".into()));
    site.subnet().node("n3").ignores.clear();
    assert_eq!(site.rises(), [("symbol_error", 500)]);
    assert_eq!(site.links(Health::Degraded), ["n3 port 1 ↔ leaf2 port 1"]);
}

#[test]
fn no_switch_has_more_than_its_share_of_requests_in_flight() {
    let mut site = Site::with(|subnet| (3..=4).for_each(|port| subnet.unplug("leaf1", port)));
    site.sweep();
    assert_eq!((site.subnet().most_at_one_node, site.source.ports_read), (2, 8));
}

#[test]
fn a_port_that_cycles_between_polling_and_training_causes_no_discovery() {
    let mut site = Site::swept();
    for is_training in [true, false, true] {
        site.subnet().node("spine1").is_training = is_training;
        assert_eq!(site.asks(NODE_INFO), 0);
    }
    site.subnet().plug((6, 5), (5, 5));
    assert!(site.asks(NODE_INFO) > 0);
}

#[test]
fn fec_counts_come_from_the_linked_ports_of_the_nodes_that_claim_them() {
    let mut site = Site::with(|subnet| {
        (subnet.node("n2").corrected_symbols, subnet.node("spine1").corrected_symbols) = (Some(1000), Some(0));
    });
    let batch = site.sweep();
    let snapshots = batch.ports.iter().flat_map(|port| port.snapshot.as_ref().unwrap().counters.iter());
    assert_eq!(snapshots.filter(|(counter, _)| counter.signal().is_of_fec()).count(), 2 + 4, "zeros show no layout");
    assert_eq!(site.asks(FEC), 3);
    site.subnet().node("n2").corrected_symbols = Some(1700);
    assert_eq!(site.rises(), [("fec_corrected_symbols", 700), ("fec_corrected_symbols_lane1", 700)]);
    site.subnet().node("n2").corrected_symbols = Some(u32::MAX);
    assert!(site.sweep().ports[0].snapshot.is_some(), "saturation is reported");
    assert_eq!(site.source.status().state, SourceState::Working);
}

#[test]
fn a_node_that_drops_requests_for_fec_counts_is_asked_once_and_then_left_alone() {
    let mut site = Site::with(|subnet| {
        subnet.nodes.iter_mut().for_each(|node| (node.corrected_symbols, node.ignores) = (Some(5), vec![FEC]));
    });
    assert_eq!([site.asks(FEC), site.asks(FEC)], [8, 0]);
    assert_eq!((site.links(Health::Ok).len(), site.source.status().state), (8, SourceState::Working));
    site.subnet().node("leaf1").ignores.clear();
    assert!((0..120).any(|_| site.asks(FEC) > 8), "it is tried again");
    assert_eq!(site.asks(FEC), 4);
}

#[test]
fn each_port_gets_its_own_key_from_opensms_files_and_no_key_is_reported() {
    let mut site = Site::with(|subnet| subnet.nodes.iter_mut().for_each(|node| node.m_key = 0x5ec2_e700 + node.guid));
    let folder = tempfile::tempdir().unwrap();
    let write = |subnet: &FakeSubnet, modified: u64| {
        let (mut keys, mut neighbours) = (String::new(), String::new());
        for node in &subnet.nodes {
            keys += &format!("{:#018x} {:#018x}\n\n", node.guid, node.m_key);
            for (port, (far, far_port)) in &node.peers {
                neighbours += &format!("{:#018x}:{port} {:#018x}:{far_port}\n\n", node.guid, subnet.nodes[*far].guid);
            }
        }
        for (name, text) in [("guid2mkey", keys), ("neighbors", neighbours)] {
            std::fs::write(folder.path().join(name), text).unwrap();
            let file = std::fs::File::open(folder.path().join(name)).unwrap();
            file.set_modified(std::time::UNIX_EPOCH + Duration::from_secs(modified)).unwrap();
        }
    };
    write(site.subnet(), 1);
    site.source.exchange.keys = Keys::new(None, Some(folder.path().join("guid2mkey"))).unwrap();
    let reported = serde_json::to_string(&site.sweep()).unwrap() + site.source.save().unwrap().get();
    assert_eq!(site.links(Health::Ok).len(), 8);
    assert!(!reported.contains("5ec2e") && !reported.contains(&(0x5ec2_e801_u64 / 100).to_string()));
    site.subnet().node("spine2").m_key = 9;
    site.sweep();
    assert!(site.shortfall().contains("no way to spine2"));
    write(site.subnet(), 2);
    site.sweep();
    assert_eq!(site.source.status().state, SourceState::Working);
}
