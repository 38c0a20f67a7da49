use super::*;

fn named(name: &str) -> Counter {
    Counter::named(name).unwrap()
}

#[test]
fn each_name_has_one_row() {
    for counter in Counter::all() {
        assert_eq!(Counter::named(counter.name()), Some(counter));
    }
}

#[test]
fn a_decrease_is_a_wrap_only_at_the_top_of_a_counter_that_wraps() {
    let top = u64::from(u32::MAX);
    assert_eq!(named("local_ack_timeout_err").rise(Change(top - 2, 4)), 7);
    assert_eq!(named("local_ack_timeout_err").rise(Change(top / 2, 4)), 4);
    assert_eq!(named("symbol_error").rise(Change(65_535, 3)), 3);
}

#[test]
fn only_the_exact_maximum_is_saturation() {
    assert!(named("link_downed").is_saturated(255));
    assert!(named("port_xmit_data").is_saturated(u64::from(u32::MAX)));
    assert!(!named("port_xmit_data").is_saturated(230_442_669_431_839));
    assert!(!named("local_ack_timeout_err").is_saturated(u64::from(u32::MAX)));
}

#[test]
fn data_words_are_four_bytes() {
    assert_eq!(named("port_rcv_data").in_base_units(10), 40);
    assert_eq!(named("rx_bytes").in_base_units(10), 10);
}

fn top(counter: Counter) -> u64 {
    let (Width::Stops(bits) | Width::Wraps(bits)) = counter.spec().width;
    max_value(bits)
}

#[test]
fn each_row_has_a_unit_that_fits_its_signal() {
    for Spec { name, unit, signal, meaning, .. } in Counter::all().map(Counter::spec) {
        let fitting = match signal {
            Signal::SentData | Signal::ReceivedData => [Unit::Bytes, Unit::Words],
            Signal::SendWait => [Unit::Ticks; 2],
            Signal::PauseTime | Signal::PausingTime | Signal::StormPaused | Signal::StormPausing => {
                [Unit::Microseconds; 2]
            }
            _ => [Unit::Events, Unit::Packets],
        };
        assert!(fitting.contains(unit), "{name}");
        assert!(!meaning.is_empty() && !meaning.ends_with('.'), "{name}: a meaning goes inside sentences");
    }
}

#[test]
fn a_part_means_what_its_whole_does() {
    for part in Counter::all() {
        if let Some(whole) = part.spec().part_of.map(named) {
            assert_eq!((whole.signal(), whole.spec().part_of), (part.signal(), None), "{part}");
        }
    }
}

#[test]
fn totals_are_read_before_their_flushes() {
    assert!(named("req_cqe_error") < named("req_cqe_flush_error"));
    assert!(named("resp_cqe_error") < named("resp_cqe_flush_error"));
}

#[test]
fn waiting_and_unready_receivers_are_never_link_errors() {
    let is_innocent = |name: &str| {
        ["rnr", "wait", "cnp", "ecn", "buffer", "pause", "pfc", "xoff", "corrected"]
            .iter()
            .any(|word| name.contains(word))
    };
    for counter in Counter::all().filter(|counter| is_innocent(&counter.name().to_lowercase())) {
        assert_eq!(counter.signal().is_link_error(), counter.name() == "excessive_buffer_overrun_errors", "{counter}");
    }
}

#[test]
fn settings_gauges_and_switches_are_not_counters() {
    for name in ["lifespan", "active_qps", "clear_diag", "SwLinkUp,32"] {
        assert_eq!(Counter::named(name), None);
    }
}

#[test]
fn every_counter_is_followed_over_its_top_and_through_resets() {
    for counter in Counter::all() {
        let top = top(counter);
        for step in [1, 2, 7, top / 32 + 1] {
            assert_eq!(counter.rise(Change(top - step, top)), step, "{counter}");
            assert_eq!(counter.rise(Change(top / 2 + step, step)), step, "{counter}: a reset");
            let wraps = matches!(counter.spec().width, Width::Wraps(_));
            assert_eq!(counter.rise(Change(top, step - 1)), if wraps { step } else { step - 1 }, "{counter}");
            assert_eq!(counter.is_saturated(top), !wraps, "{counter}");
        }
    }
}

#[test]
fn no_two_readings_give_a_spike() {
    for counter in Counter::all() {
        let top = top(counter);
        let values = [0, 1, top / 16, top / 2, top - top / 17, top - 1, top, top.saturating_add(1), u64::MAX];
        for (from, to) in values.into_iter().flat_map(|from| values.map(|to| (from, to))) {
            assert!(counter.rise(Change(from, to)) <= to.max(top / 8), "{counter}: {from} to {to}");
        }
    }
}
