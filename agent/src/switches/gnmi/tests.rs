use std::io::{Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use fabricwatch_core::model::{PortState, Time};
use prost::Message;
use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::{Value, json};

use super::grpc::{DATA, END_HEADERS, END_STREAM, HEADERS, frame, header_block, message};
use super::leaves::Leaves;
use super::messages::{Key, Notification, Path, PathElem, SubscribeResponse, TypedValue, Update};
use super::vendors::{FIELDS, Field, PATHS};
use super::{Certificates, Subscription};
use crate::switches::reading::Reading;
use crate::switches::targets;

/// From elements such as `interface=swp1`, with spaces between.
fn path(text: &str) -> Path {
    let element = |word: &str| {
        let (name, key) = word.split_once('=').map_or((word, None), |(name, key)| (name, Some(key)));
        PathElem {
            name: name.into(),
            key: Vec::from_iter(key.map(|key| Key { name: "name".into(), value: key.into() })),
        }
    };
    Path { elem: text.split_whitespace().map(element).collect(), ..Path::default() }
}

fn notification(prefix: &str, updates: &[(&str, Value)]) -> Notification {
    let typed = |value: &Value| match value.as_u64() {
        Some(number) => TypedValue { uint: Some(number), ..TypedValue::default() },
        None => TypedValue { json_ietf: Some(value.to_string().into()), ..TypedValue::default() },
    };
    let update = updates.iter().map(|(at, value)| Update { path: Some(path(at)), val: Some(typed(value)) }).collect();
    Notification { prefix: Some(path(prefix)), update, delete: Vec::new() }
}

fn read(notifications: &[Notification]) -> Reading {
    let mut leaves = Leaves::default();
    notifications.iter().for_each(|notification| leaves.apply(notification, Time(5)));
    leaves.reading(Time(5), Time(6))
}

fn counters(reading: &Reading, port: &str) -> Value {
    json!(reading.ports[port].counters)
}

#[test]
fn every_field_has_a_row_in_the_counter_table() {
    for (path, field) in FIELDS {
        assert!(!matches!(field, Field::Counter(count) if count.counter(Some(7)).is_none()), "{path}");
    }
}

#[test]
fn values_are_found_however_a_switch_splits_and_spells_their_paths() {
    let queues = json!({"queue": [{"name": "UC3", "state": {"dropped-pkts": "4", "ecn-marked-pkts": "10"}}, {"name": "MC3", "state": {"dropped-pkts": "99", "ecn-marked-pkts": "1"}}]});
    let reading = read(&[
        notification(
            "interfaces interface=swp1 state",
            &[("counters in-fcs-errors", json!(3)), ("oper-status", json!("UP"))],
        ),
        notification(
            "oc-if:interfaces oc-if:interface oc-if:state oc-if:counters",
            &[("in-octets", json!(8)), ("name", json!("swp1"))],
        ),
        notification(
            "",
            &[("interfaces interface=swp1 ethernet", json!({"oc-eth:state": {"port-speed": "oc-eth:SPEED_400GB"}}))],
        ),
        notification(
            "qos interfaces interface=swp1",
            &[("output queues", queues), ("switch-priority=3 state counters in-pause-pkts", json!(6))],
        ),
        notification(
            "interfaces interface=swp1 subinterfaces subinterface=0 state",
            &[("counters in-errors", json!(50))],
        ),
        notification("interfaces interface=bond1 state", &[("counters in-fcs-errors", json!(3))]),
        notification(
            "lldp interfaces interface=swp1 neighbors neighbor=1 state",
            &[("system-name", json!("gpu01")), ("port-id", json!("0200.0000.00AB"))],
        ),
        Notification { update: vec![Update::default()], delete: vec![Path::default()], ..Notification::default() },
    ]);
    let expected = json!({"switch_fcs_errors": 3, "switch_rx_bytes": 8, "switch_ecn_marks": 11, "switch_lossless_drops_prio3": 4, "switch_rx_pfc_prio3": 6});
    assert_eq!((reading.ports.len(), counters(&reading, "swp1")), (1, expected));
    let port = &reading.ports["swp1"];
    assert_eq!(
        (port.state, port.mbps, &*port.neighbours[0].port_id),
        (PortState::Active, Some(400_000), "02:00:00:00:00:ab")
    );
}

#[test]
fn sonics_databases_give_ports_and_queues() {
    let of_port = json!({"SAI_PORT_STAT_PFC_3_TX_PKTS": "2", "SAI_PORT_STAT_PFC_3_ON2OFF_RX_PKTS": "9", "SAI_PORT_STAT_IF_IN_FEC_NOT_CORRECTABLE_FRAMES": "1"});
    let reading = read(&[
        notification("", &[("COUNTERS Ethernet*", json!({"Ethernet8": of_port}))]),
        notification(
            "",
            &[(
                "COUNTERS Ethernet* Pfcwd",
                json!({"Ethernet8:4": {"PFC_WD_QUEUE_STATS_DEADLOCK_DETECTED": "5", "SAI_QUEUE_STAT_DROPPED_PACKETS": "7"}}),
            )],
        ),
    ]);
    let expected = json!({"switch_tx_pfc_prio3": 2, "switch_fec_uncorrectable_blocks": 1, "switch_pfc_watchdog_events": 5, "switch_lossless_drops_prio4": 7});
    assert_eq!(counters(&reading, "Ethernet8"), expected);
}

#[test]
fn a_module_belongs_to_the_port_that_names_it() {
    let lane = |index: u8, power: Value| json!({"index": index, "state": {"input-power": {"instant": power}}});
    // The second is -2.5 as a float in base64.
    let module = json!({"state": {"serial-no": "S1"}, "physical-channels": {"channel": [lane(0, json!("-1.25")), lane(1, json!("wCAAAA=="))]}});
    let reading = read(&[
        notification(
            "interfaces interface=Ethernet3/1 state",
            &[("transceiver", json!("Xcvr3")), ("oper-status", json!("UP"))],
        ),
        notification("components component=Xcvr3", &[("transceiver", module)]),
    ]);
    let module = reading.ports["Ethernet3/1"].measurement.clone().unwrap().module.unwrap();
    assert_eq!((&*module.serial, module.rx_power.values), ("S1", vec![Some(-1.25), Some(-2.5)]));
}

#[test]
fn a_value_goes_when_it_is_deleted_or_no_longer_sent() {
    let mut leaves = Leaves::default();
    for (port, time) in [("swp1", 9), ("swp10", 9), ("swp2", 1)] {
        leaves.apply(
            &notification(&format!("interfaces interface={port}"), &[("state oper-status", json!("UP"))]),
            Time(time),
        );
    }
    leaves.apply(&Notification { delete: vec![path("interfaces interface=swp1")], ..Notification::default() }, Time(9));
    assert_eq!(Vec::from_iter(leaves.reading(Time(5), Time(10)).ports.into_keys()), ["swp10"]);
}

/// Serves one connection: it refuses every call but the first, and answers that in two frames.
fn subscribe(trusts_it: bool) -> (Result<Reading, String>, bool) {
    let [own, other] = ["switch", "other"].map(|name| rcgen::generate_simple_self_signed([name.to_owned()]).unwrap());
    let (file, listener) = (tempfile::NamedTempFile::new().unwrap(), TcpListener::bind("127.0.0.1:0").unwrap());
    std::fs::write(&file, if trusts_it { own.cert.pem() } else { other.cert.pem() }).unwrap();
    let target = targets::list(&[listener.local_addr().unwrap().to_string()], None, 0).unwrap();
    let (done, is_done) = mpsc::channel::<()>();
    let switch = std::thread::spawn(move || {
        let builder = ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
        let key = PrivatePkcs8KeyDer::from(own.signing_key.serialize_der());
        let config = builder
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(vec![own.cert.der().clone()], key.into());
        let mut stream =
            StreamOwned::new(ServerConnection::new(Arc::new(config.unwrap())).unwrap(), listener.accept().unwrap().0);
        let got_requests = stream.read_exact(&mut [0; 100]).is_ok();
        let refusal = header_block(&[(":status", "200"), ("grpc-status", "3")]);
        let mut bytes = Vec::from_iter(
            (1..PATHS.len() as u32).flat_map(|call| frame(HEADERS, END_HEADERS | END_STREAM, 2 * call + 1, &refusal)),
        );
        let update = Some(notification("interfaces interface=swp1 state", &[("counters in-errors", json!(4))]));
        message(&SubscribeResponse { update }.encode_to_vec())
            .chunks(40)
            .for_each(|part| bytes.extend(frame(DATA, 0, 1, part)));
        _ = stream.write_all(&bytes).and_then(|()| stream.flush());
        _ = is_done.recv();
        got_requests
    });
    let mut certificates = Certificates::default();
    certificates.gnmi_ca_file = Some(file.path().into());
    let subscription = Subscription::to_each(target, &certificates, Duration::from_secs(30)).unwrap().remove(0);
    let outcome = std::thread::scope(|scope| {
        scope.spawn(|| subscription.follow(&Time::default));
        let outcome = std::iter::repeat_with(|| subscription.reading(Time::default()))
            .inspect(|_| std::thread::yield_now())
            .flatten()
            .next();
        drop(done);
        outcome.unwrap()
    });
    assert!(subscription.reading(Time::default()).unwrap().is_err(), "a lost connection leaves no values");
    (outcome, switch.join().unwrap())
}

#[test]
fn one_path_is_enough_for_a_subscription() {
    assert_eq!(counters(&subscribe(true).0.unwrap(), "swp1"), json!({"switch_in_errors": 4}));
}

#[test]
fn a_switch_with_an_unknown_certificate_is_sent_nothing() {
    let (outcome, got_requests) = subscribe(false);
    assert!(outcome.unwrap_err().contains("certificate") && !got_requests);
}
