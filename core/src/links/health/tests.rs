//! Link health on a small site, with a sweeper at the switch's end of n1's link where a test adds one.

use crate::links::testing::Site;
use crate::links::*;
use crate::model::*;
use crate::telemetry::PortId;
use crate::wire::{Batch, Recorder};

fn judge(site: &Site, expectations: &Expectations, host: &str) -> LinkHealth {
    let fabric = expectations.applied_to(site.fabric(), &site.seen, site.now);
    let mut link = fabric.links[fabric.links_of_host(host)[0]].clone();
    if host == "n1" {
        for (end, device) in link.ends.iter_mut().zip(["adapter", "switch"]) {
            end.watchers.extend(Some(PortId::of("sweeper", device, 1)).filter(|id| site.seen.ports.contains_key(id)));
        }
    }
    health(&link, &site.seen, site.now, &Thresholds::default())
}

fn health_of(site: &Site, host: &str) -> LinkHealth {
    judge(site, &Expectations::default(), host)
}

#[derive(Default)]
struct Sweeper {
    recorder: Recorder,
    last: Option<Time>,
    boots: u32,
}

impl Sweeper {
    /// Reads one end of n1's link after `wait`, and gives its health.
    fn read(
        &mut self,
        site: &mut Site,
        wait: Millis,
        device: &str,
        state: PortState,
        totals: &[(&str, u64)],
    ) -> Health {
        site.pass(wait);
        let (time, since) = (site.now, self.last.replace(site.now));
        let counters = [("symbol_error", 0)]
            .iter()
            .chain(totals)
            .map(|(name, total)| (Counter::named(name).unwrap(), *total))
            .collect();
        let info = PortInfo { state, ..PortInfo::default() };
        let ports =
            self.recorder.record(&PortName::new(device, 1), &info, &counters, since, time).into_iter().collect();
        let host = HostInfo { interval_ms: 30 * SECOND, boot_id: Some(self.boots.to_string()), ..HostInfo::default() };
        site.seen.add_batch("sweeper", &Batch { time, since, ports, host: Some(host), ..Batch::default() });
        site.seen.forget_before(time - 2 * HEALTH_WINDOW);
        health_of(site, "n1").health
    }

    fn switch(&mut self, site: &mut Site, wait: Millis, state: PortState, falls: u64) -> Health {
        self.read(site, wait, "switch", state, &[("link_downed", falls)])
    }
}

fn swept_site() -> (Site, Sweeper) {
    let (mut site, mut sweeper) = (Site::new(2, 1), Sweeper::default());
    assert_eq!(sweeper.switch(&mut site, MINUTE, PortState::Active, 0), Health::Ok);
    (site, sweeper)
}

#[test]
fn fast_errors_degrade_at_once_and_clear_after_a_clean_hour() {
    let mut site = Site::new(3, 1);
    site.count("n1", 0, &[("symbol_error", 4200)]);
    site.count("n2", 0, &[("symbol_error", 3), ("port_xmit_wait", 900_000_000), ("port_xmit_discards", 500)]);
    site.count("n2", 0, &[("rx_prio3_pause_duration", 5_000_000), ("rx_corrected_bits_phy", 1 << 30)]);
    site.count("n3", 0, &[("rx_crc_errors_phy", 300)]);
    assert_eq!(health_of(&site, "n1").reasons, ["symbol_error rose by 4200 at n1 mlx5_0:1 (limit: 72 an hour)"]);
    let healths = ["n1", "n2", "n3"].map(|host| health_of(&site, host).health);
    assert_eq!(healths, [Health::Degraded, Health::Ok, Health::Degraded]);
    site.pass(61 * MINUTE);
    assert_eq!(health_of(&site, "n1").health, Health::Ok);
}

#[test]
fn what_one_reading_finds_after_a_long_gap_is_judged_as_a_rate() {
    for (errors, falls, wanted) in [(2000, 1, Health::Ok), (30_000, 0, Health::Degraded), (0, 200, Health::Degraded)] {
        let (mut site, mut sweeper) = (Site::new(2, 1), Sweeper::default());
        let mut read = |wait, errors, falls| {
            sweeper.read(
                &mut site,
                wait,
                "switch",
                PortState::Active,
                &[("symbol_error", errors), ("link_downed", falls)],
            )
        };
        read(MINUTE, 0, 0);
        assert_eq!(read(4 * DAY, errors, falls), wanted);
        assert_eq!(read(MINUTE, errors + 150, falls), Health::Degraded);
    }
}

#[test]
fn a_week_of_background_errors_and_clearings_is_healthy_until_a_fault_comes() {
    let (mut site, mut total) = (Site::new(1, 1), 0);
    for step in 0..7 * 24 * 6_u64 {
        // 36 an hour is a bit error rate of 5e-14 at this speed.
        total = if step % 400 == 399 { 0 } else { total + step * 7919 % 13 };
        if step % 97 == 0 {
            site.set_counters("n1", 0, &[("symbol_error", 0)]);
        }
        site.set_counters("n1", 0, &[("symbol_error", total)]);
        site.pass(10 * MINUTE);
        site.seen.forget_before(site.now - 2 * HEALTH_WINDOW);
        assert_eq!(health_of(&site, "n1").health, Health::Ok, "step {step}");
    }
    site.set_counters("n1", 0, &[("symbol_error", total + 200)]);
    assert_eq!(health_of(&site, "n1").health, Health::Degraded);
}

#[test]
fn a_stuck_counter_is_named_and_a_link_with_no_other_is_unobserved() {
    let mut site = Site::new(1, 1);
    let mut read = |totals: &[(&str, u64)]| {
        site.set_counters("n1", 0, totals);
        site.pass(2 * HOUR);
        let judged = health_of(&site, "n1");
        (judged.health, judged.has_saturated_counter, judged.reasons.len())
    };
    assert_eq!(read(&[("symbol_error", 65_535), ("port_rcv_errors", 0)]), (Health::Ok, true, 1));
    assert_eq!(read(&[("symbol_error", 65_535), ("port_rcv_errors", 65_535)]), (Health::Unobserved, true, 3));
    assert_eq!(read(&[("symbol_error", 0), ("port_rcv_errors", 0)]), (Health::Ok, false, 0));
}

#[test]
fn a_silent_agent_is_not_healthy() {
    let mut site = Site::new(2, 1);
    site.silence("n1");
    site.pass(MINUTE);
    assert_eq!((health_of(&site, "n1").health, health_of(&site, "n2").health), (Health::Unobserved, Health::Ok));
}

#[test]
fn one_pull_is_one_flap_however_many_saw_it() {
    let (mut site, mut sweeper) = swept_site();
    site.pull_cable("n1", 0);
    assert_eq!(sweeper.switch(&mut site, 10 * SECOND, PortState::Down, 1), Health::Down);
    site.change("n1", 0, |info| info.state = PortState::Active);
    sweeper.switch(&mut site, 10 * SECOND, PortState::Active, 1);
    assert_eq!(health_of(&site, "n1").reasons, ["it went down once in the last hour"]);
}

#[test]
fn an_orderly_reboot_is_no_fault_at_any_moment() {
    let mut site = Site::new(2, 1);
    site.pull_cable("n1", 0);
    site.silence("n1");
    site.pass(MINUTE);
    assert_eq!(health_of(&site, "n1").health, Health::Unobserved);
    site.reboot("n1", 3 * MINUTE);
    assert_eq!(health_of(&site, "n1").reasons, ["its host is restarting"]);
    site.change("n1", 0, |info| info.state = PortState::Active);
    assert_eq!(health_of(&site, "n1").health, Health::Ok);
}

#[test]
fn a_host_that_is_off_for_days_and_boots_is_no_fault_at_the_switch() {
    use PortState::{Active, Down, Init};
    let (mut site, mut sweeper) = swept_site();
    site.silence("n1");
    for (wait, state, falls) in
        [(MINUTE, Down, 1), (2 * DAY, Down, 1), (MINUTE, Init, 1), (MINUTE, Active, 1), (MINUTE, Down, 2)]
    {
        assert_eq!(sweeper.switch(&mut site, wait, state, falls), Health::Unobserved, "{state:?} {falls}");
    }
    site.reboot("n1", 10 * SECOND);
    assert_eq!(health_of(&site, "n1").health, Health::Unobserved, "the sweeper has yet to see it back");
    assert_eq!(sweeper.switch(&mut site, 10 * SECOND, Active, 2), Health::Ok);
    assert_eq!(sweeper.switch(&mut site, MINUTE, Active, 2), Health::Ok);
    assert_eq!(sweeper.switch(&mut site, MINUTE, Active, 3), Health::Degraded);
}

#[test]
fn a_dead_agent_or_a_restarted_sweeper_excuses_nothing() {
    let (mut site, mut sweeper) = swept_site();
    site.silence("n1");
    assert_eq!(sweeper.switch(&mut site, 20 * MINUTE, PortState::Active, 0), Health::Ok);
    sweeper.boots += 1;
    assert_eq!(sweeper.switch(&mut site, MINUTE, PortState::Active, 1), Health::Degraded);
    assert_eq!(sweeper.switch(&mut site, MINUTE, PortState::Down, 2), Health::Down);
}

#[test]
fn a_link_is_judged_again_when_its_host_is_back_without_an_agent() {
    let (mut site, mut sweeper) = swept_site();
    site.silence("n1");
    sweeper.switch(&mut site, MINUTE, PortState::Active, 1);
    assert_eq!(sweeper.switch(&mut site, 20 * MINUTE, PortState::Active, 1), Health::Ok);
    assert_eq!(sweeper.switch(&mut site, MINUTE, PortState::Active, 2), Health::Degraded);
}

#[test]
fn with_no_agent_a_restart_is_known_by_the_adapters_counters() {
    for (sent_after, wanted) in [(70, Health::Ok), (9_000_070, Health::Degraded)] {
        let (mut site, mut sweeper) = swept_site();
        site.silence("n1");
        site.seen.reporters.remove("n1");
        sweeper.read(&mut site, MINUTE, "adapter", PortState::Active, &[("port_xmit_data", 9_000_000)]);
        assert_eq!(sweeper.switch(&mut site, MINUTE, PortState::Down, 1), Health::Down);
        sweeper.switch(&mut site, 9 * MINUTE, PortState::Active, 2);
        assert_eq!(
            sweeper.read(&mut site, MINUTE, "adapter", PortState::Active, &[("port_xmit_data", sent_after)]),
            wanted
        );
    }
}

/// Each leaf has a subnet of its own, and the second rail a small MTU.
fn roce_site() -> Site {
    Site::with_ports(9, 2, |host, rail, info| {
        (info.link_layer, info.mtu) = (LinkLayer::Ethernet, Some([9000, 1500][rail]));
        (info.subnets, info.firmware) = (vec![format!("10.{rail}.{}.0/24", host.div_ceil(3))], Some("28.1".into()));
    })
}

#[test]
fn an_odd_mtu_or_subnet_stands_out_and_a_design_does_not() {
    let mut site = roce_site();
    site.change("n2", 0, |info| info.mtu = Some(1500));
    site.change("n3", 0, |info| info.mtu = Some(4200));
    site.change("n4", 0, |info| info.subnets = vec!["10.9.0.0/16".into()]);
    let fabric = Expectations::default().applied_to(site.fabric(), &site.seen, site.now);
    assert_eq!(fabric.links.iter().filter(|link| !link.remarks.mismatches.is_empty()).count(), 2);
    assert_eq!(health_of(&site, "n2").reasons, ["its MTU is 1500 where its peers have 9000"]);
    assert_eq!(health_of(&site, "n4").reasons, ["its subnet is 10.9.0.0/16 where its peers have 10.0.2.0/24"]);
}

#[test]
fn a_narrow_or_slow_pcie_link_stands_out_and_a_faster_or_unknown_one_does_not() {
    let pcie = |width, megatransfers| Some(crate::model::Pcie { width, megatransfers });
    let mut site = Site::with_ports(15, 2, |_, rail, info| info.pcie = pcie([16, 8][rail], 16_000));
    site.change("n2", 0, |info| info.pcie = pcie(8, 16_000));
    site.change("n3", 0, |info| info.pcie = pcie(16, 2500));
    site.change("n4", 0, |info| info.pcie = pcie(16, 32_000));
    site.change("n5", 0, |info| info.pcie = None);
    let fabric = Expectations::default().applied_to(site.fabric(), &site.seen, site.now);
    assert_eq!(fabric.links.iter().filter(|link| !link.remarks.mismatches.is_empty()).count(), 2);
    assert_eq!(health_of(&site, "n2").reasons, ["its PCIe link is x8 at 16 GT/s where its peers have x16 at 16 GT/s"]);
    assert_eq!(
        health_of(&site, "n3").reasons,
        ["its PCIe link is x16 at 2.5 GT/s where its peers have x16 at 16 GT/s"]
    );
}

fn accept(site: &Site) -> Expectations {
    let fabric = Expectations::default().applied_to(site.fabric(), &site.seen, site.now);
    Expectations { baseline: Some(Baseline::of(&fabric, &site.seen, site.now)), ..Expectations::default() }
}

fn what_differs(site: &Site, expectations: &Expectations) -> Vec<String> {
    let fabric = expectations.applied_to(site.fabric(), &site.seen, site.now);
    let found = differences(expectations.baseline.as_ref(), &fabric, &site.seen, site.now);
    found.iter().map(|difference| format!("{:?} {}", difference.kind, difference.ends[0].node)).collect()
}

#[test]
fn each_difference_is_shown_until_it_is_accepted() {
    let mut site = roce_site();
    let uplink = site.cabling.cables.pop().unwrap();
    let before = accept(&site);
    assert_eq!(what_differs(&site, &before), [""; 0]);
    site.cabling.cables.last_mut().unwrap().missing_since = Some(site.now);
    site.cabling.cables.push(uplink);
    site.cabling.cables[0].ends[1].port = 25;
    site.change("n2", 0, |info| info.rate = Rate::from_lanes(2, "HDR"));
    site.change("n3", 0, |info| info.mtu = Some(1500));
    site.change("n4", 0, |info| info.firmware = Some("27.0".into()));
    let wanted = ["Missing leaf3", "Moved n1", "Slower n2", "Setting n3", "Firmware n4", "New leaf3"];
    assert_eq!(what_differs(&site, &before), wanted);
    let after = accept(&site);
    assert_eq!(what_differs(&site, &after), [""; 0]);
    assert_eq!(["n2", "n3"].map(|host| judge(&site, &after, host).health), [Health::Ok; 2]);

    site.change("n2", 0, |info| info.rate = Rate::from_lanes(1, "HDR"));
    site.cabling.cables.iter_mut().filter_map(|cable| cable.missing_since.as_mut()).for_each(|since| *since = site.now);
    assert_eq!(what_differs(&site, &after), ["Missing leaf3", "Slower n2"]);
}

#[test]
fn a_baseline_finds_what_peers_cannot_and_outlives_a_first_import() {
    let mut site = Site::new(2, 1);
    let cables = std::mem::take(&mut site.cabling.cables);
    let accepted = accept(&site);
    site.cabling.cables = cables;
    ["n1", "n2"].iter().for_each(|host| site.change(host, 0, |info| info.rate = Rate::from_lanes(4, "EDR")));
    assert_eq!(health_of(&site, "n1").health, Health::Ok);
    assert_eq!(what_differs(&site, &accepted), ["Slower n1", "Slower n2", "New leaf1", "New leaf1"]);
    assert_eq!(judge(&site, &accepted, "n1").health, Health::Degraded);
}

#[test]
fn a_burst_on_ndr_is_heavy_and_a_trickle_or_a_few_errors_are_not() {
    let after = |readings: usize, pause: Millis, rises: &[(&str, u64)]| {
        let mut site = Site::with_ports(1, 1, |_, _, info| info.rate = Rate::from_lanes(4, "NDR"));
        site.cabling.cables.clear();
        for _ in 0..readings {
            site.pass(pause);
            site.count("n1", 0, rises);
        }
        let judged = health_of(&site, "n1");
        (judged.health, judged.severity >= 8.0)
    };
    assert_eq!(after(4, 5 * SECOND, &[("symbol_error", 25), ("link_error_recovery", 1)]), (Health::Degraded, true));
    assert_eq!(after(4, 10 * MINUTE, &[("symbol_error", 25)]), (Health::Degraded, false));
    assert_eq!(after(4, 5 * SECOND, &[("link_error_recovery", 1)]), (Health::Degraded, false));
    assert_eq!(after(1, MINUTE, &[("symbol_error", 40)]), (Health::Degraded, false));
    assert_eq!(after(1, MINUTE, &[("local_link_integrity_errors", 1)]), (Health::Degraded, false));
    assert_eq!(after(1, MINUTE, &[("symbol_error", 10), ("link_error_recovery", 1)]), (Health::Ok, false));
    assert_eq!(after(30, 6 * MINUTE, &[("symbol_error", 1)]), (Health::Ok, false));
}

#[test]
fn a_port_with_no_error_counter_of_its_wire_is_unobserved() {
    for (layer, counter, wanted) in [
        (LinkLayer::InfiniBand, "port_xmit_data", Health::Unobserved),
        (LinkLayer::InfiniBand, "symbol_error", Health::Ok),
        (LinkLayer::Ethernet, "symbol_error", Health::Unobserved),
        (LinkLayer::Ethernet, "rx_crc_errors", Health::Ok),
    ] {
        let mut site = Site::with_ports(1, 1, |_, _, info| info.link_layer = layer);
        site.set_counters("n1", 0, &[(counter, 0)]);
        assert_eq!(health_of(&site, "n1").health, wanted, "{layer:?} {counter}");
    }
}

#[test]
fn a_restart_that_lost_its_spool_excuses_only_the_time_of_a_boot() {
    for (is_lost, downtime, flaps) in [(false, 30 * MINUTE, 0), (true, 30 * MINUTE, 1), (true, MINUTE, 0)] {
        let (mut site, mut sweeper) = swept_site();
        site.silence("n1");
        sweeper.switch(&mut site, 5 * SECOND, PortState::Active, 1);
        if is_lost {
            site.lose_spool("n1");
        }
        site.reboot("n1", downtime);
        assert_eq!(health_of(&site, "n1").flaps, flaps, "{is_lost} {downtime}");
    }
}
