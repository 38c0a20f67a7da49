use super::*;
use crate::model::{PortState, Rate};
use crate::physical::{Fec, Medium};
use crate::topology::NodeKind;

const QUALITY: &str = include_str!("../../../fuzz/seeds/ufm/quality.csv");
const COUNTERS: &str = include_str!("../../../fuzz/seeds/ufm/counters.txt");
const SAMPLED: Option<Time> = Some(Time(1_800_000_000_000));

fn named(values: &CounterMap<u64>) -> Vec<(&'static str, u64)> {
    values.iter().map(|(counter, value)| (counter.name(), *value)).collect()
}

#[test]
fn link_quality_gives_counts_rates_and_modules() {
    let [adapter, switch] = &parse(QUALITY).unwrap()[..] else { panic!("two ports") };
    assert_eq!((adapter.socket, adapter.port_guid, adapter.time), ((Guid(0xa00), 1), Some(Guid(0xa01)), SAMPLED));
    assert_eq!((adapter.info.state, &adapter.info.rate), (PortState::Active, &Rate::from_lanes(2, "NDR")));
    let lanes = [("phy_raw_errors_lane0", 100), ("phy_raw_errors_lane1", 20)];
    assert_eq!(
        named(&adapter.counters),
        [("link_downed", 1), ("phy_corrected_bits", 120), lanes[0], lanes[1], ("phy_effective_errors", 3)]
    );
    assert_eq!(named(&adapter.wide), [("symbol_error", 4), ("link_downed", 2)]);
    let Measurement { ber, fec, module: Some(module), .. } = &adapter.measurement else { panic!("a module") };
    assert_eq!((ber.raw, ber.effective, *fec), (Some(2e-8), Some(0.0), Fec::WithPlr));
    assert_eq!((module.describe().as_str(), module.medium), ("Acme X-400, serial SN77", Medium::Optical));
    assert_eq!((&module.temperature.values[..], module.temperature.high), (&[Some(61.0)][..], Some(80.0)));
    assert_eq!((&module.rx_power.values[..], module.rx_power.low), (&[Some(1.5), None][..], Some(-8.0)));
    assert_eq!((&switch.measurement, &switch.info.rate), (&Measurement::default(), &adapter.info.rate));
}

#[test]
fn light_is_left_out_unless_its_unit_is_known() {
    let light = |cell: &str| {
        let port = parse(&format!("node_guid,port_num,Cable_SN,rx_power_lane_0\n0x1,1,S1,{cell}\n")).unwrap().remove(0);
        port.measurement.module.unwrap().rx_power.values.first().copied().flatten()
    };
    assert_eq!(
        ["1.2", "-1.5", "2 dBm", "1.0 mW", "-999.999 mW"].map(light),
        [None, Some(-1.5), Some(2.0), Some(0.0), None]
    );
}

#[test]
fn prometheus_text_gives_a_row_for_each_port() {
    let [adapter, switch] = &parse(COUNTERS).unwrap()[..] else { panic!("two ports") };
    assert_eq!(
        (adapter.socket, adapter.time, adapter.description.as_str()),
        ((Guid(0xa00), 1), SAMPLED, "n1 \"x\" {y}")
    );
    assert_eq!(named(&adapter.counters), [("symbol_error", 26), ("port_xmit_data", 15_000_000_000)]);
    assert_eq!(named(&adapter.wide), [("symbol_error", 0)]);
    assert_eq!(named(&switch.counters), [("port_xmit_data", 12)]);
}

#[test]
fn other_spellings_and_line_ends_read_the_same() {
    let plain =
        parse("timestamp,node_guid,port_num,PortXmitDataExtended,LinkDownedCounter\n1800000000000000,0x1f,3,72,2\n");
    let drifted = "\u{feff}\r\nts, Node_GUID ,Port_Number,Infiniband_MBOut_u_Gb,Infiniband_LinkDowned_u_Errors,\r\n\r\n1800000000,1F,3,288,0x2,\r\n";
    assert_eq!(plain.as_ref().unwrap()[0].counters.len(), 2);
    assert_eq!(parse(drifted), plain);
}

#[test]
fn a_cut_or_shifted_row_is_left_out_and_other_text_is_refused_by_name() {
    let heading = "node_guid,port_num,node_description,PortRcvErrors,PortXmitWait\n";
    let ports = parse(&format!("{heading}0x1,1,a,5,6\n0x1,2,a,7,5,6\n0x1,0,a,5,6\n0x1,3,a,5")).unwrap();
    assert_eq!(Vec::from_iter(ports.iter().map(|port| port.socket.1)), [1]);
    for (text, error) in [
        (heading, UfmError::NoPorts),
        ("", UfmError::NoPorts),
        ("{\"values\": []}", UfmError::OtherFormat),
        ("<html>", UfmError::OtherFormat),
        ("host,port\nn1,1\n", UfmError::NotTelemetry),
        ("node_load1{cpu=\"0\"} 3\n", UfmError::NotTelemetry),
    ] {
        assert_eq!(parse(text), Err(error), "{text}");
    }
}

#[test]
fn link_partners_give_a_cable_only_if_it_is_known_in_full() {
    let [cable] = &cables(parse(QUALITY).unwrap().iter())[..] else { panic!("one cable") };
    assert_eq!(
        cable.ends.each_ref().map(|end| (end.kind, end.node.0, end.port)),
        [(NodeKind::Adapter, 0xa01, 1), (NodeKind::Switch, 0xb00, 9)]
    );
    for lacking in ["port_guid", "node_description", "Link_width_active"] {
        assert_eq!(cables(parse(&QUALITY.replace(lacking, "other")).unwrap().iter()), [], "{lacking}");
    }
}
