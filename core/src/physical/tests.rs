use serde_json::json;

use super::SymptomKind::*;
use super::*;
use crate::model::{DAY, HOUR, LinkLayer, Rate, Time};

fn raw(rate: f64) -> EndSignal<'static> {
    let ber = Ber { raw: Some(rate), bits: Some(1e14), ..Ber::default() };
    EndSignal {
        name: "near".into(),
        measurement: Measurement { ber, ..Measurement::default() },
        ..EndSignal::default()
    }
}

fn with_module<'a>(mut end: EndSignal<'a>, name: &str, medium: Medium, rx: f32, tx: f32) -> EndSignal<'a> {
    let levels = |value| Levels::new([Some(1.0), Some(value), Some(-40.0)], Some(-8.0), Some(5.0));
    end.measurement.module =
        Some(Module { medium, rx_power: levels(rx), tx_power: levels(tx), ..Module::default() }.checked());
    EndSignal { name: name.into(), ..end }
}

fn judged(generation: &str, ends: Vec<EndSignal>, peers: Option<Peers>) -> Option<CableFinding> {
    let rate = Rate::from_lanes(4, generation);
    LinkSignal { ends, rate: rate.as_ref(), layer: LinkLayer::InfiniBand, peers, raw_limit: None }.judge()
}

fn kinds(finding: Option<CableFinding>) -> Vec<SymptomKind> {
    finding.iter().flat_map(|it| &it.symptoms).map(|it| it.kind).collect()
}

#[test]
fn the_limit_follows_the_speed_and_the_cable_and_is_lenient_where_they_are_unknown() {
    let copper = |rate| with_module(raw(rate), "near", Medium::Copper, 0.0, 0.0);
    for (generation, end, expected) in [
        ("NDR", raw(1e-3), vec![RawBer]),
        ("NDR", raw(3e-6), vec![]),
        ("NDR", raw(6e-6), vec![NearLimit]),
        ("NDR", copper(3e-6), vec![RawBer]),
        ("EDR", raw(3e-8), vec![RawBer]),
        ("XDR", raw(3e-5), vec![]),
        ("FDR", raw(1e-3), vec![]),
    ] {
        assert_eq!(kinds(judged(generation, vec![end], None)), expected, "{generation}");
    }
}

#[test]
fn a_handful_of_errors_is_no_rate() {
    for (errors, expected) in [(3, vec![]), (300, vec![EffectiveBer])] {
        let ber = Counts { seconds: 60.0, effective: Some(errors), ..Counts::default() }.rates(2e11);
        let end = EndSignal { measurement: Measurement { ber, ..Measurement::default() }, ..EndSignal::default() };
        assert_eq!(kinds(judged("HDR", vec![end], None)), expected);
    }
}

#[test]
fn the_advice_follows_where_the_light_is_low() {
    use Medium::{ActiveOptical, Copper, Optical};
    for (medium, [near_rx, far_rx, far_tx], action, place) in [
        (Optical, [-9.0, 0.0, 0.0], Action::Clean, "near and far"),
        (Optical, [-9.0, -9.0, 0.0], Action::ReplaceFibre, "both ends"),
        (Optical, [-9.0, 0.0, -8.5], Action::ReplaceModule, "module at far"),
        (Optical, [0.0, 0.0, 0.0], Action::Reseat, "the one at far"),
        (ActiveOptical, [-9.0, 0.0, 0.0], Action::ReplaceCable, "fixed to it"),
        (Copper, [-9.0, 0.0, 0.0], Action::Reseat, "both ends"),
    ] {
        let ends = vec![
            with_module(raw(1e-4), "near", medium, near_rx, 0.0),
            with_module(raw(0.0), "far", medium, far_rx, far_tx),
        ];
        let advice = judged("NDR", ends, None).unwrap().advice;
        assert!(advice.action == action && advice.text.contains(place), "{advice:?}");
    }
}

#[test]
fn broken_readings_and_dark_lanes_are_absent_and_raise_nothing() {
    let levels = |value| Levels::new([Some(value); 4], Some(65530.0), Some(4.0));
    for value in [-999.999, 65496.0, f32::INFINITY, f32::NAN, -40.0] {
        let module =
            Module { serial: "N/A ".into(), rx_power: levels(value), tx_power: levels(value), ..Module::default() }
                .checked();
        assert_eq!((module.rx_power.lowest(), module.rx_power.low, &*module.serial), (None, None, ""));
        let measurement = Measurement { module: Some(module), ..Measurement::default() };
        assert_eq!(judged("NDR", vec![EndSignal { measurement, ..EndSignal::default() }], None), None);
    }
    assert_eq!(["15E-255", "5E-10", "N/A", "-1", "inf"].map(Ber::parse), [Some(0.0), Some(5e-10), None, None, None]);
}

#[test]
fn a_steady_rise_gives_the_days_left_and_a_step_or_a_daily_swing_does_not() {
    let history = |exponent: fn(f64) -> f64| {
        Vec::from_iter((0..=240).map(|hour| (Time(hour * HOUR), 10_f64.powf(exponent(hour as f64 / 24.0)))))
    };
    let rising = history(|day| -9.0 + 0.25 * day + 0.1 * (day * std::f64::consts::TAU).sin());
    let finding = judged("NDR", vec![EndSignal { history: &rising, ..raw(rising[240].1) }], None).unwrap();
    assert!((finding.days_left.unwrap() - 6.0).abs() < 0.5 && !finding.is_degraded(), "{finding:?}");
    assert!(finding.describe().contains("in about 6 days"), "{finding:?}");

    let others: [fn(f64) -> f64; 3] = [
        |day| -7.0 + (day * std::f64::consts::TAU).sin(),
        |day| if day < 6.0 { -9.0 } else { -7.0 },
        |day| -6.0 - 0.2 * day,
    ];
    for history in others.map(history) {
        (24..=240).for_each(|hours| assert_eq!(Decline::of(&history[..hours], 1e-5), None, "after {hours} h"));
    }
    assert_eq!(Decline::of(&rising[..(DAY / HOUR) as usize], 1e-5), None);
}

#[test]
fn a_rate_that_stands_out_or_came_back_worse_is_a_risk_unless_it_is_far_from_the_limit() {
    let peers = Peers::of((0..40).map(|port| 1e-10 * f64::from(1 + port % 7)));
    assert_eq!([1e-6, 5e-8].map(|rate| kinds(judged("NDR", vec![raw(rate)], peers))), [vec![UnlikePeers], vec![]]);
    assert_eq!(Peers::of([1e-10; 7]), None);
    let after_flap =
        |before, rate| kinds(judged("NDR", vec![EndSignal { before_flap: Some(before), ..raw(rate) }], None));
    assert_eq!(
        [after_flap(1e-10, 2e-8), after_flap(5e-9, 2e-8), after_flap(1e-13, 1e-10)],
        [vec![WorseAfterFlap], vec![], vec![]]
    );
}

#[test]
fn a_long_straight_tail_of_the_histogram_predicts_loss() {
    let falling_by = |factor: f64| Vec::from_iter((0..16).map(|bin| (1e13 / factor.powi(bin)) as u64));
    assert!(Prediction::of(&falling_by(3.0)).unwrap().frame_loss > Prediction::LIMIT);
    assert!(Prediction::of(&falling_by(100.0)).unwrap().frame_loss < 1e-25);
    assert_eq!(Prediction::of(&[9_000_000, 500, 20, 900, 15, 700, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0]), None);
}

#[test]
fn both_layouts_of_a_modules_memory_are_read_without_touching_its_latched_flags() {
    let [light, bias, limits] = [&[0x27, 0x10, 0, 1][..], &[0x0f, 0xa0], &[0x7b, 0x87, 0x03, 0xe8]];
    let sff: &[(u8, u8, &[u8])] =
        &[(0, 0, &[0x11]), (0, 22, &[41, 128]), (0, 34, light), (0, 42, bias), (0, 196, b"SN77  "), (3, 176, limits)];
    let cmis: &[(u8, u8, &[u8])] = &[
        (0, 0, &[0x19]),
        (0, 14, &[41, 128]),
        (17, 186, light),
        (17, 170, bias),
        (1, 160, &[8]),
        (0, 166, b"SN77  "),
        (2, 192, limits),
    ];
    for (written, milliamps, latched) in [(sff, 8.0, 3..=21), (cmis, 16.0, 8..=11)] {
        let mut pages = [[0; 256]; 18];
        written.iter().for_each(|(page, at, bytes)| {
            pages[usize::from(*page)][usize::from(*at)..][..bytes.len()].copy_from_slice(bytes)
        });
        let module = eeprom::read(&mut |page, offset, length| {
            let mut asked = offset..=offset + (length - 1);
            assert!(!asked.any(|at| latched.contains(&at) || page == 17 && (134..=153).contains(&at)));
            Some(pages[usize::from(page)][usize::from(offset)..][..length.into()].to_vec())
        });
        let module = module.unwrap();
        assert_eq!(
            (&*module.serial, module.medium, module.temperature.highest()),
            ("SN77", Medium::Optical, Some((1, 41.5)))
        );
        assert_eq!((Vec::from_iter(module.rx_power.lanes()), module.rx_power.low), (vec![(1, 0.0)], Some(-10.0)));
        assert_eq!(module.bias.highest().map(|(_, it)| it.round()), Some(milliamps));
    }
    assert!(eeprom::read(&mut |_, _, length| Some(vec![3; length.into()])).unwrap_err().contains("0x03"));
}

#[test]
fn mlxlinks_rates_are_of_the_time_between_two_readings_and_absent_across_a_clear_or_a_flap() {
    let report = |minutes: u32, errors: u64, downs: u32| {
        let counters = json!({
            "Time Since Last Clear [Min]": minutes.to_string(), "Link Down Counter": downs.to_string(), "Raw Physical BER": "2E-12",
            "Raw Physical Errors Per Lane": {"values": ["0", errors.to_string(), "0", "0"]}, "Symbol Errors": "0", "Symbol BER": "15E-255",
        });
        let link = json!({"State": "Active", "Speed": "IB-NDR", "Width": "4x", "FEC": "Ethernet_Consortium_LL_50G_RS_FEC_PLR -(272,257+1)"});
        let module = json!({"Cable Type": "Passive copper cable", "Vendor Serial Number": "C1", "Temperature [C]": "N/A", "Transfer Distance [m]": "1.5"});
        let output =
            json!({"Operational Info": link, "Physical Counters and BER Info": counters, "Module Info": module});
        mlxlink::read_json(&format!("$ mlxlink --json\r\n{}\r\n$ ", json!({"result": {"output": output}}))).unwrap()
    };
    let earlier = report(90_000, 1000, 2);
    let Measurement { ber, fec, module, .. } = report(90_010, 255_001_000, 2).since(Some(&earlier));
    assert_eq!(
        (scientific(ber.raw.unwrap()), scientific(ber.raw_by_lane[1]), ber.symbol),
        ("1e-6".into(), "4e-6".into(), Some(0.0))
    );
    assert_eq!((fec, module.map(|it| (it.medium, it.length))), (Fec::WithPlr, Some((Medium::Copper, Some(1.5)))));
    for later in [report(5, 2000, 2), report(90_010, 900, 2), report(90_010, 2000, 3)] {
        assert_eq!(later.since(Some(&earlier)).ber, Ber::default());
    }
    assert_eq!(
        mlxlink::read_json(r#"{"status": {"code": 1, "message": "no such device"}}"#),
        Err("mlxlink failed: no such device".into())
    );
}

#[test]
fn a_dark_lane_counts_only_if_the_link_needs_it() {
    let levels = |values: [f32; 4]| Levels::new(values.map(Some), Some(-8.0), Some(6.0));
    let (lit, one_dark, one_lit, dark) = ([1.0; 4], [1.0, -40.0, 1.0, 1.0], [1.0, -40.0, -40.0, -40.0], [-40.0; 4]);
    for (received, sent, width, lanes) in [
        (one_dark, lit, Some(4), [Some(2), None]),
        (lit, one_dark, None, [None, Some(2)]),
        (one_dark, lit, Some(2), [None; 2]),
        (one_lit, lit, None, [None; 2]),
        (one_lit, one_lit, Some(4), [None; 2]),
        (dark, lit, Some(4), [None; 2]),
    ] {
        let module = Module { rx_power: levels(received), tx_power: levels(sent), ..Module::default() };
        assert_eq!(module.dark_lanes(width), lanes, "{received:?} {sent:?} {width:?}");
    }
}

#[test]
fn a_rise_that_has_stopped_or_turned_is_no_forecast() {
    use crate::model::{HOUR, Time};
    for (last_day, has_paused) in [(1.0, false), (0.0, true), (-0.3, true)] {
        let exponent = |hour: f64| -10.0 + hour.min(96.0) / 24.0 + last_day * (hour - 96.0).max(0.0) / 24.0;
        let history = Vec::from_iter((0..=120).map(|hour| (Time(hour * HOUR), 10_f64.powf(exponent(hour as f64)))));
        assert_eq!(Decline::of(&history, 1e-4).map(|it| it.has_paused), Some(has_paused), "{last_day}");
    }
}
