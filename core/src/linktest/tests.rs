use super::*;
use crate::model::LinkTestOutcome::{Fail, NotRun, Pass, Suspect};
use crate::model::*;

/// About 190 Gb/s for two seconds.
const FULL: u64 = 725_000;

fn port(host: usize, device: &str) -> TestPort {
    let (rate, pci_address) = (Rate::from_lanes(4, "HDR"), Some("0000:3b:00.0".into()));
    let info = PortInfo {
        state: PortState::Active,
        link_layer: LinkLayer::InfiniBand,
        rate,
        pci_address,
        ..PortInfo::default()
    };
    TestPort { host: format!("n{host}"), name: PortName::new(device, 1), info, obstacle: None }
}

fn rail(hosts: usize) -> Plan {
    Plan::new((0..hosts).map(|host| port(host, "mlx5_0")).collect())
}

fn side(messages: u64, rises: &[(&str, u64)]) -> PortResult {
    let named = |(name, value): (&str, u64)| (Counter::named(name).unwrap(), value);
    let after: CounterMap<u64> = [("symbol_error", 0)].iter().chain(rises).copied().map(named).collect();
    let mut counted = Counted::default();
    counted.add(&after.iter().map(|(counter, _)| (counter, 0)).collect(), &after, LinkLayer::InfiniBand);
    PortResult { sent: Sent::Messages(messages), counted }
}

/// `measure` is given the sending port and its partner.
fn run(plan: &Plan, measure: impl Fn(usize, usize) -> PortResult) -> Vec<LinkTest> {
    let result = |[a, b]: Pair| PairResult { pair: [a, b], seconds: 2, sides: [measure(a, b), measure(b, a)] };
    let mut results: Vec<_> = plan.rounds().concat().into_iter().map(result).collect();
    results.extend(plan.follow_up(&results).into_iter().map(result));
    judge(plan, &results, Span::at(Time(0)))
}

fn outcomes(tests: &[LinkTest]) -> Vec<LinkTestOutcome> {
    tests.iter().map(|test| test.outcome).collect()
}

#[test]
fn each_port_meets_two_partners_and_one_at_a_time() {
    for hosts in 3..12 {
        let plan = rail(hosts);
        for round in plan.rounds() {
            assert_eq!(std::collections::BTreeSet::from_iter(round.concat()).len(), 2 * round.len());
        }
        let tests = run(&plan, |_, _| side(FULL, &[]));
        assert!(tests.iter().all(|it| (it.outcome, it.partners.len(), it.traffic_ms) == (Pass, 2, 4000)), "{tests:#?}");
    }
}

#[test]
fn a_link_that_is_bad_in_one_direction_is_named_wherever_it_is() {
    let faults = [
        (side(FULL / 2, &[]), LinkTestFault::Slow),
        (side(FULL, &[("packet_seq_err", FULL / 10)]), LinkTestFault::Loss),
        (PortResult { sent: Sent::Unanswered, ..side(0, &[]) }, LinkTestFault::Loss),
    ];
    for (hosts, bad) in (3..9).flat_map(|hosts| (0..hosts).map(move |bad| (hosts, bad))) {
        for (measured, fault) in &faults {
            let tests = run(&rail(hosts), |_, to| if to == bad { measured.clone() } else { side(FULL, &[]) });
            assert_eq!(outcomes(&tests), Vec::from_iter((0..hosts).map(|host| if host == bad { Fail } else { Pass })));
            assert_eq!(tests[bad].fault, Some(*fault));
        }
    }
}

#[test]
fn a_good_link_between_two_bad_ones_passes() {
    let tests = run(&rail(8), |_, to| side(if [1, 3].contains(&to) { FULL / 4 } else { FULL }, &[]));
    assert_eq!(outcomes(&tests), [Pass, Fail, Pass, Fail, Pass, Pass, Pass, Pass]);
}

#[test]
fn of_two_hosts_only_counters_name_one() {
    assert_eq!(outcomes(&run(&rail(2), |_, _| side(FULL, &[]))), [Pass, Pass]);
    assert_eq!(outcomes(&run(&rail(2), |_, _| side(FULL / 20, &[]))), [Suspect, Suspect]);
    let errors = |messages| run(&rail(2), |from, _| side(messages, &[("symbol_error", 500 * from as u64)]));
    assert_eq!(outcomes(&errors(FULL / 20)), [NotRun, Fail]);
    assert_eq!(outcomes(&errors(FULL)), [Pass, Fail]);
    // Two rounds and the follow-up.
    assert_eq!(errors(FULL)[1].reason, "symbol_error rose by 1500 under load");
}

#[test]
fn a_fault_between_switches_names_no_link() {
    let across = |bad: PortResult| {
        outcomes(&run(&rail(6), |from, to| if from / 3 == to / 3 { side(FULL, &[]) } else { bad.clone() }))
    };
    assert_eq!(across(side(FULL / 3, &[])), [Pass; 6]);
    assert_eq!(across(side(0, &[])), [Suspect, Pass, Suspect, Suspect, Pass, Suspect]);
}

#[test]
fn a_silent_partner_fails_nobody() {
    let measure = |from, to| match (from, to) {
        (1, _) => PortResult::not_run("linktest stopped answering"),
        (_, 1) => PortResult { sent: Sent::Unanswered, ..side(0, &[]) },
        _ => side(FULL, &[]),
    };
    assert_eq!(outcomes(&run(&rail(3), measure)), [Pass, NotRun, Pass]);
    let tests = run(&rail(2), measure);
    assert_eq!((outcomes(&tests), &*tests[0].reason), (vec![NotRun; 2], "on n1, linktest stopped answering"));
}

#[test]
fn a_saturated_counter_is_no_pass() {
    let mut saturated = side(FULL, &[]);
    saturated.counted.saturated = Some("symbol_error".into());
    let tests = run(&rail(3), |from, _| if from == 0 { saturated.clone() } else { side(FULL, &[]) });
    assert_eq!(outcomes(&tests), [NotRun, Pass, Pass]);
}

#[test]
fn rails_go_by_name_and_a_slower_speed_is_no_fault() {
    let mut ports = vec![port(0, "mlx5_0"), port(0, "mlx5_1"), port(1, "mlx5_1"), port(2, "mlx5_0"), port(2, "mlx5_1")];
    ports[2].info.rate = Rate::from_lanes(2, "HDR");
    let tests = run(&Plan::new(ports), |from, to| side(if from == 2 || to == 2 { FULL / 2 } else { FULL }, &[]));
    assert_eq!(outcomes(&tests), [Pass; 5]);
    assert_eq!(tests[2].partners, ["n0 mlx5_1:1", "n2 mlx5_1:1"]);
    assert_eq!(Plan::new(vec![port(0, "rxe1"), port(1, "rxe2")]).rounds(), [[[0, 1]], [[1, 0]]]);
}

#[test]
fn a_port_that_is_down_is_reported_only_on_a_rail_in_use() {
    let mut ports = Vec::from_iter((0..3).flat_map(|host| [port(host, "mlx5_0"), port(host, "mlx5_1")]));
    [0, 1, 3, 5].into_iter().for_each(|at| ports[at].info.state = PortState::Down);
    assert_eq!(outcomes(&run(&Plan::new(ports), |_, _| side(FULL, &[]))), [NotRun, Pass, Pass]);
}
