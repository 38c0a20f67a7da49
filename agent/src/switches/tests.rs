use std::collections::BTreeMap;

use fabricwatch_core::model::{Counter, Millis, PortName, PortState, SECOND, SourceState, Time};
use fabricwatch_core::wire::Batch;

use super::feeds::News;
use super::snmp::{self, Agent, Poller, Value, name};
use super::source::Switches;
use super::targets;

const INTERVAL: Millis = 30 * SECOND;
const UPTIME: &str = "1.3.6.1.2.1.1.3";
const STATE: &str = "1.3.6.1.2.1.2.2.1.8";
const LAST_CHANGE: &str = "1.3.6.1.2.1.2.2.1.9";
const IN_ERRORS: &str = "1.3.6.1.2.1.2.2.1.14";
const FCS: &str = "1.3.6.1.2.1.10.7.2.1.3";
const WIDE_FCS: &str = "1.3.6.1.2.1.10.7.11.1.2";
const SENT: &str = "1.3.6.1.2.1.31.1.1.1.10";
const PFC_SENT: &str = "1.3.6.1.4.1.9.9.813.1.2.1.2";
const PFC_RECEIVED: &str = "1.3.6.1.4.1.9.9.813.1.2.1.3";
const QUEUES: &str = "1.3.6.1.4.1.9.9.580.1.5.5.1.4";
const NEIGHBOURS: &str = "1.0.8802.1.1.2.1.4.1.1";

#[derive(Clone, Default)]
struct Mib {
    values: BTreeMap<Vec<u64>, Value>,
    is_silent: bool,
}

impl Agent for Mib {
    fn get(&mut self, names: &[Vec<u64>]) -> anyhow::Result<Vec<Option<Value>>> {
        anyhow::ensure!(!self.is_silent, "no answer");
        Ok(names.iter().map(|name| self.values.get(name).cloned()).collect())
    }

    fn has(&mut self, columns: &[Vec<u64>]) -> anyhow::Result<Vec<bool>> {
        columns.iter().map(|column| Ok(!self.walk(column)?.is_empty())).collect()
    }

    fn walk(&mut self, column: &[u64]) -> anyhow::Result<Vec<(Vec<u64>, Value)>> {
        Ok(self
            .values
            .iter()
            .filter_map(|(name, value)| Some((name.strip_prefix(column)?.to_vec(), value.clone())))
            .collect())
    }
}

impl Mib {
    /// Its interfaces have the ifIndexes from 1 on, and are up at 100 Gb/s.
    fn of(switch: &str, interfaces: &[&str]) -> Mib {
        let mut mib = Mib::default();
        mib.text("1.3.6.1.2.1.1.5", &[0], switch);
        mib.set(UPTIME, &[0], 5_000_000);
        for (index, interface) in (1..).zip(interfaces) {
            mib.text("1.3.6.1.2.1.31.1.1.1.1", &[index], interface);
            let columns = [
                ("1.3.6.1.2.1.2.2.1.3", 6),
                (STATE, 1),
                (LAST_CHANGE, 900),
                ("1.3.6.1.2.1.31.1.1.1.15", 100_000),
                (IN_ERRORS, 0),
                (FCS, 0),
                (SENT, 7000),
            ];
            columns.into_iter().for_each(|(column, value)| mib.set(column, &[index], value));
        }
        mib
    }

    fn set(&mut self, oid: &str, index: &[u64], value: i128) {
        self.values.insert(name(oid, index), Value::Number(value));
    }

    fn text(&mut self, oid: &str, index: &[u64], value: impl AsRef<[u8]>) {
        self.values.insert(name(oid, index), Value::Bytes(value.as_ref().into()));
    }

    /// A port id of six bytes is a MAC address.
    fn hears(&mut self, port: u64, number: u64, [chassis, id, description, system]: [&[u8]; 4]) {
        self.set(NEIGHBOURS, &[6, 77, port, number], if id.len() == 6 { 3 } else { 5 });
        for (column, value) in [(5, chassis), (7, id), (8, description), (9, system)] {
            self.text(NEIGHBOURS, &[column, 70 + column, port, number], value);
        }
    }
}

struct Pod {
    mibs: Vec<Mib>,
    switches: Switches,
    now: Time,
}

impl Pod {
    fn of(mibs: Vec<Mib>) -> Pod {
        Pod { switches: Pod::poller(mibs.len()), mibs, now: Time(1_800_000_000_000) }
    }

    fn poller(count: usize) -> Switches {
        Switches::new((1..=count).map(|number| format!("192.0.2.{number}")), &[], INTERVAL)
    }

    fn poll(&mut self) -> Batch {
        self.now = self.now + INTERVAL;
        let news = self.mibs.iter_mut().map(|mib| {
            let outcome = Poller::default().poll(mib, &|| self.now).map_err(|error| error.to_string());
            News { main: Some(outcome), ..News::default() }
        });
        let mut batch = Batch { time: self.now, ..Batch::default() };
        self.switches.record(news, &mut batch);
        batch
    }

    /// Polls, and lists the rises of the counters that are not traffic.
    fn rises(&mut self) -> Vec<String> {
        let batch = self.poll();
        let changes = batch.ports.iter().flat_map(|port| port.changes.iter().map(move |it| (&port.device, it)));
        let errors = changes.filter(|(_, (counter, _))| !counter.signal().is_flow());
        errors.map(|(port, (counter, change))| format!("{port} {counter} {}", counter.rise(*change))).collect()
    }
}

fn wires(batch: &Batch) -> Vec<String> {
    let all = batch.discovery.iter().flat_map(|found| &found.wires);
    all.map(|[near, far]| format!("{} {} - {} {}", near.node, near.interface, far.node, far.interface)).collect()
}

#[test]
fn only_the_front_panel_is_read() {
    let names = [
        "swp1",
        "swp2s0",
        "etp3a",
        "Ethernet1/4",
        "fortyGigE0/8",
        "eth0",
        "mgmt0",
        "Management1/1",
        "bond0",
        "br_default",
        "server01",
        "vlan10",
        "swp1.100",
        "port-channel1",
        "PortChannel0001",
        "Ethernet9",
    ];
    let mut mib = Mib::of("leaf1", &names);
    mib.set("1.3.6.1.2.1.2.2.1.3", &[16], 161);
    let batch = Pod::of(vec![mib]).poll();
    let read = Vec::from_iter(batch.ports.iter().map(|port| port.device.trim_start_matches("leaf1 ")));
    assert_eq!(read, ["Ethernet1/4", "etp3a", "fortyGigE0/8", "swp1", "swp2s0"]);
}

#[test]
fn a_corrupted_frame_counts_once_and_other_input_errors_only_where_nothing_else_counts() {
    let mut pod = Pod::of(vec![Mib::of("leaf1", &["swp1", "swp2", "swp3"])]);
    pod.mibs[0].set(WIDE_FCS, &[1], 0);
    pod.mibs[0].values.remove(&name(FCS, &[3]));
    pod.poll();
    for (column, port, value) in
        [(WIDE_FCS, 1, 5), (FCS, 1, 5), (IN_ERRORS, 1, 90), (FCS, 2, 6), (IN_ERRORS, 2, 90), (IN_ERRORS, 3, 7)]
    {
        pod.mibs[0].set(column, &[port], value);
    }
    assert_eq!(
        pod.rises(),
        ["leaf1 swp1 switch_fcs_errors 5", "leaf1 swp2 switch_fcs_errors_32 6", "leaf1 swp3 switch_in_errors 7"]
    );
}

#[test]
fn a_wrap_and_a_restart_are_no_errors_and_an_agents_restart_loses_none() {
    let mut pod = Pod::of(vec![Mib::of("leaf1", &["swp1"])]);
    pod.mibs[0].set(FCS, &[1], i128::from(u32::MAX) - 1);
    pod.poll();
    pod.mibs[0].set(FCS, &[1], 3);
    assert_eq!(pod.rises(), ["leaf1 swp1 switch_fcs_errors_32 5"]);

    pod.mibs[0].is_silent = true;
    pod.poll();
    pod.mibs[0].is_silent = false;
    [(UPTIME, 0, 4000), (FCS, 1, 800), (SENT, 1, 20), (LAST_CHANGE, 1, 3000)]
        .into_iter()
        .for_each(|(oid, index, value)| pod.mibs[0].set(oid, &[index], value));
    assert_eq!(pod.rises(), [""; 0], "the switch restarted, and its link trained");

    [(UPTIME, 0, 100), (FCS, 1, 840), (LAST_CHANGE, 1, 0)]
        .into_iter()
        .for_each(|(oid, index, value)| pod.mibs[0].set(oid, &[index], value));
    assert_eq!(pod.rises(), ["leaf1 swp1 switch_fcs_errors_32 40"], "only its agent restarted");
}

#[test]
fn a_flap_between_polls_counts_and_coming_up_does_not() {
    let mut pod = Pod::of(vec![Mib::of("leaf1", &["swp1"])]);
    pod.poll();
    for (state, last_change, downs) in [(1, 901, 0), (1, 9000, 1), (2, 12_000, 1), (2, 12_000, 0), (1, 18_000, 0)] {
        pod.mibs[0].set(STATE, &[1], state);
        pod.mibs[0].set(LAST_CHANGE, &[1], last_change);
        assert_eq!(pod.rises(), vec!["leaf1 swp1 switch_link_downs 1"; downs], "{state} at {last_change}");
    }
}

#[test]
fn a_silent_switch_is_unread_alone_and_its_errors_come_later_with_their_span() {
    let mut pod = Pod::of(vec![Mib::of("leaf1", &["swp1"]), Mib::of("leaf10", &["swp1"])]);
    let answered = pod.poll().time;
    pod.mibs[0].is_silent = true;
    let batch = pod.poll();
    let [port] = &batch.ports[..] else { panic!("{batch:?}") };
    let snapshot = port.snapshot.as_ref().unwrap();
    assert_eq!((&*port.device, snapshot.info.state, snapshot.counters.len()), ("leaf1 swp1", PortState::Unknown, 0));
    let status = pod.switches.status();
    assert_eq!((status.state, status.reason.as_deref()), (SourceState::Partial, Some("leaf1 (192.0.2.1): no answer")));

    pod.mibs[0].is_silent = false;
    pod.mibs[0].set(FCS, &[1], 9);
    let batch = pod.poll();
    assert_eq!((batch.span_of(&batch.ports[0]).from, batch.ports[0].changes.len()), (answered, 1));
    assert_eq!(pod.switches.status().state, SourceState::Working);
}

#[test]
fn a_restarted_poller_goes_on_unless_the_switch_restarted_too() {
    for (uptime, expected) in [(5_090_000, vec!["leaf1 swp1 switch_fcs_errors_32 50"]), (6000, vec![])] {
        let mut pod = Pod::of(vec![Mib::of("leaf1", &["swp1"])]);
        pod.poll();
        let saved = serde_json::to_string(&pod.switches.save()).unwrap();
        pod.mibs[0].set(FCS, &[1], 10);
        let later = pod.poll();
        (pod.switches, pod.now) = (Pod::poller(1), pod.now + 600 * SECOND);
        pod.switches.resume(serde_json::from_str(&saved).unwrap(), Some(&[later]));
        pod.mibs[0].set(FCS, &[1], 60);
        pod.mibs[0].set(UPTIME, &[0], uptime);
        assert_eq!(pod.rises(), expected);
    }
}

#[test]
fn neighbours_become_cables_once() {
    let (mac, other_mac) = (b"\x02\x00\x00\x00\x00\x12".as_slice(), b"\x02\x00\x00\x00\x00\x13".as_slice());
    let (mut leaf, mut spine) = (
        Mib::of("leaf1", &["swp1", "swp2", "swp3", "swp4", "swp5", "eth0"]),
        Mib::of("spine1.example.org", &["Ten-GigabitEthernet1/0/7"]),
    );
    spine.text("1.0.8802.1.1.2.1.3.2", &[0], b"\x02\xaa\x00\x00\x00\x01");
    // LLDP's port 40 is swp1.
    leaf.text("1.0.8802.1.1.2.1.3.7.1.3", &[40], "swp1");
    leaf.hears(40, 1, [mac, mac, b"ens1", b"gpu01"]);
    leaf.hears(40, 2, [mac, mac, b"", b""]);
    leaf.hears(2, 1, [other_mac, other_mac, b"NIC 25 Gb", b"Acme Dual Port Adapter"]);
    leaf.hears(
        3,
        1,
        [b"\x02\xaa\x00\x00\x00\x01", b"Ten-GigabitEther", b"Ten-GigabitEthernet1/0/7 Interface", b"spine1"],
    );
    leaf.hears(4, 1, [mac, b"Eth1/25\0\0\0", b"to leaf1", b"border"]);
    leaf.hears(5, 1, [mac, b"ens2", b"", b"gpu02"]);
    leaf.hears(5, 2, [other_mac, b"ens2", b"", b"gpu03"]);
    leaf.hears(6, 1, [mac, b"swp9", b"", b"oob"]);
    let mut pod = Pod::of(vec![leaf, spine]);
    let expected = [
        "leaf1 swp1 - gpu01 ens1",
        "leaf1 swp2 - 02:00:00:00:00:13 02:00:00:00:00:13",
        "leaf1 swp3 - spine1.example.org Ten-GigabitEthernet1/0/7",
        "leaf1 swp4 - border Eth1/25",
    ];
    assert_eq!(wires(&pod.poll()), expected);

    // Of gpu01, only the firmware is still heard.
    pod.mibs[0].values.retain(|name, _| !name.ends_with(&[40, 1]));
    assert_eq!(pod.poll().discovery, None);
}

#[test]
fn a_cable_that_is_moved_and_moved_back_is_followed_past_stale_neighbours() {
    let mut pod = Pod::of(vec![Mib::of("leaf1", &["swp1", "swp2"])]);
    for (from, to) in [(2, 1), (1, 2), (2, 1)] {
        pod.mibs[0].set(STATE, &[from], 2);
        pod.mibs[0].set(STATE, &[to], 1);
        pod.mibs[0].hears(to, 1, [b"gpu01", b"ens1", b"", b"gpu01"]);
        assert_eq!(wires(&pod.poll()), [format!("leaf1 swp{to} - gpu01 ens1")]);
        assert_eq!(pod.poll().discovery, None);
    }
}

#[test]
fn switches_with_one_name_stay_apart_and_one_with_two_addresses_is_read_once() {
    let mut mibs = vec![Mib::of("sonic", &["etp1"]); 3];
    for (mib, chassis) in mibs.iter_mut().zip(["a", "b", "a"]) {
        mib.text("1.0.8802.1.1.2.1.3.2", &[0], chassis);
    }
    let mut pod = Pod::of(mibs);
    assert_eq!(Vec::from_iter(pod.poll().ports.iter().map(|port| &*port.device)), ["sonic etp1", "192.0.2.2 etp1"]);
    assert_eq!(pod.switches.status().reason.unwrap(), "192.0.2.3: it is the same switch as 192.0.2.1");
    assert_eq!(pod.poll().ports, []);
}

#[test]
fn drops_are_lossless_only_on_a_priority_with_pfc() {
    let mut mib = Mib::of("leaf1", &["etp1", "etp2"]);
    mib.text("1.3.6.1.2.1.1.1", &[0], "SONiC Software Version: 202405");
    [0, 3].into_iter().for_each(|queue| mib.set(QUEUES, &[1, 2, queue + 1, 5], 1000));
    let mut pod = Pod::of(vec![mib]);
    pod.poll();
    [0, 3].into_iter().for_each(|queue| pod.mibs[0].set(QUEUES, &[1, 2, queue + 1, 5], 1500));
    pod.mibs[0].set(PFC_SENT, &[2, 3], 12);
    assert_eq!(pod.rises(), ["leaf1 etp1 switch_lossless_drops_prio3 500"]);
}

#[test]
fn pauses_are_a_storm_only_if_they_stop_the_link() {
    const FULL: i128 = 100_000 * 125_000 * 30;
    for (frames, bytes, expected) in
        [(100_000, 0, vec!["leaf1 swp1 switch_storm_paused 30000000"]), (100_000, FULL / 2, vec![]), (900, 0, vec![])]
    {
        let mut pod = Pod::of(vec![Mib::of("leaf1", &["swp1"])]);
        pod.mibs[0].set(PFC_RECEIVED, &[1, 3], 0);
        pod.poll();
        pod.mibs[0].set(PFC_RECEIVED, &[1, 3], frames);
        pod.mibs[0].set(SENT, &[1], 7000 + bytes);
        assert_eq!(pod.rises(), expected);
    }
}

#[test]
fn gnmi_adds_only_what_snmp_lacks() {
    let mut mib = Mib::of("leaf1", &["etp1"]);
    mib.text("1.3.6.1.2.1.1.1", &[0], "SONiC");
    let polled = Poller::default().poll(&mut mib, &Time::default).unwrap();
    let [bytes, fec] = ["switch_tx_bytes", "switch_fec_corrected_blocks"].map(|name| Counter::named(name).unwrap());
    let mut subscribed = super::reading::Reading::default();
    subscribed.ports.entry("Ethernet0".into()).or_default().counters = [(bytes, 1), (fec, 2)].into_iter().collect();
    let mut batch = Batch::default();
    Pod::poller(1)
        .record([News { main: Some(Ok(polled)), extra: Some(Ok(subscribed)), modules: None }].into_iter(), &mut batch);
    let counters = &batch.ports[0].snapshot.as_ref().unwrap().counters;
    assert_eq!(
        (batch.ports[0].name(), counters.get(bytes), counters.get(fec)),
        (PortName::on_switch("leaf1", "etp1"), Some(&7000), Some(&2))
    );
}

#[test]
fn light_is_read_by_lane_in_each_systems_units() {
    let ports = ["Ethernet1/1".to_owned(), "Ethernet2/1".to_owned()];
    let light = |table: &str, limits: &[(&str, &[u64], i128)], sensors: &[(&str, [i128; 4])]| {
        let mut mib = Mib::default();
        for (index, (description, values)) in (1..).zip(sensors) {
            mib.text("1.3.6.1.2.1.47.1.1.1.1.2", &[index], description);
            (1..).zip(values).for_each(|(column, value)| mib.set(table, &[column, index], *value));
        }
        limits.iter().for_each(|(oid, index, value)| mib.set(oid, index, *value));
        let levels = snmp::read_modules(&mut mib, &ports).unwrap().remove("Ethernet2/1").unwrap().rx_power;
        (Vec::from_iter(levels.values.iter().map(|it| it.unwrap().round())), levels.low.map(f32::round))
    };
    let lanes = [
        ("DOM RX Power Sensor for Ethernet2/1", [6, 8, 4, 10_000]),
        ("DOM RX Power Sensor for Ethernet2/2", [6, 8, 4, 0]),
    ];
    let limits = "1.3.6.1.4.1.30065.3.12.1.1.1";
    assert_eq!(
        light("1.3.6.1.2.1.99.1.1.1", &[(limits, &[2, 1], 1000), (limits, &[4, 1], 20_000)], &lanes),
        (vec![0.0, -40.0], Some(-10.0))
    );
    let lanes = [("Ethernet2/1 Lane 1 Transceiver Receive Power Sensor", [14, 8, 0, -3100])];
    let limits = "1.3.6.1.4.1.9.9.91.1.2.1.1.4";
    assert_eq!(
        light("1.3.6.1.4.1.9.9.91.1.1.1.1", &[(limits, &[1, 1], 2000), (limits, &[1, 3], -14_000)], &lanes),
        (vec![-3.0], Some(-14.0))
    );
}

#[test]
fn a_list_of_switches_is_read_as_people_save_it() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(
        &file,
        "\u{feff}# rail 1\r\nLeaf[1-2,4]:1161, spine1\r\n\r\n[2001:db8::1]:162;2001:db8::2 # new\r\nspine1\r\n",
    )
    .unwrap();
    let listed = targets::list(&["192.0.2.1".into()], Some(file.path()), 161).unwrap();
    let expected =
        ["192.0.2.1", "[2001:db8::1]:162", "2001:db8::2", "leaf1:1161", "leaf2:1161", "leaf4:1161", "spine1"];
    assert_eq!(Vec::from_iter(listed.iter().map(ToString::to_string)), expected);
    for (text, cause) in [("leaf1:snmp", "no number"), ("leaf[1-9000]", "at most 2000"), ("public@leaf1", "no user")] {
        let message = format!("{:#}", targets::list(&[text.into()], None, 161).unwrap_err());
        assert!(message.contains(cause) && !message.contains("public"), "{message}");
    }
}
