use super::DrainState::*;
use super::*;
use crate::alerts::{Alert, Incident, Rule};
use crate::model::{HOUR, Span};

const NOW: Time = Time(1_800_000_000_000);

fn incident(id: i64, rule: Rule, hosts: &[&str], minutes_ago: i64) -> Incident {
    let (mut alert, started) = (Alert::default(), NOW - minutes_ago * MINUTE);
    alert.scope.exclude = hosts.iter().map(ToString::to_string).collect();
    alert.scope.signs.onsets.insert(rule, Span::at(started));
    alert.annotations.insert("summary".into(), "Link n1 ↔ \"leaf\"\nis down".into());
    Incident { id, alert, started, last_seen: NOW, ended: None, acknowledged: None }
}

fn turn(mode: Mode, incidents: &[Incident], drains: &mut Vec<Drain>, now: Time) -> Vec<DrainState> {
    let faults = Vec::from_iter(incidents.iter().map(|incident| Fault { incident, is_excused: false }));
    for drain in plan(&Settings { mode, most_out: 3, ..Settings::default() }, &faults, drains, now) {
        match drains.iter_mut().find(|held| held.id == drain.id) {
            Some(held) => *held = drain,
            None => drains.push(Drain { id: drains.len() as i64 + 1, ..drain }),
        }
    }
    drains.iter().map(|drain| drain.state).collect()
}

fn apart(count: i64) -> Vec<Incident> {
    (1..=count).map(|id| incident(id, Rule::LinkDown, &[&format!("n{id}")], 100 - 10 * id)).collect()
}

#[test]
fn the_caps_hold_and_a_dry_run_shows_the_same() {
    let (incidents, mut drains) = (apart(4), Vec::new());
    assert_eq!(turn(Mode::Off, &incidents, &mut drains, NOW), []);
    assert_eq!(turn(Mode::DryRun, &incidents, &mut drains, NOW), [WouldDrain, WouldDrain, Held, Held]);
    assert_eq!(turn(Mode::On, &incidents, &mut drains, NOW), [Ordered, Ordered, Held, Held]);
    assert_eq!(turn(Mode::On, &incidents, &mut drains, NOW + HOUR), [Ordered, Ordered, Ordered, Held]);
    assert_eq!(drains[3].note, "The cap of 3 out at once is reached.");
    assert_eq!(drains[0].reason, "fabricwatch incident 1: Link n1 to leaf is down");
}

#[test]
fn a_wide_fault_a_young_one_or_a_jobs_verdict_drains_nobody() {
    let mut of_switch = incident(1, Rule::LinkDown, &["n1"], 5);
    of_switch.alert.scope.signs.failed_switch = Some("leaf1".into());
    let together = (1..=4).map(|id| incident(id, Rule::LinkDamaged, &[&format!("n{id}")], 5)).collect();
    for incidents in [
        vec![of_switch, incident(2, Rule::LinkDown, &["n2"], 5)],
        together,
        vec![incident(1, Rule::LinkDown, &["n1", "n2"], 5)],
        vec![incident(1, Rule::LinkDown, &["n1"], 0)],
        vec![incident(1, Rule::JobFailed, &["n1"], 5)],
    ] {
        assert!(turn(Mode::On, &incidents, &mut Vec::new(), NOW).iter().all(|state| *state == Held), "{incidents:?}");
    }
}

#[test]
fn an_incident_drains_once_and_what_waits_ends_with_it() {
    let (incidents, mut drains) = (apart(3), Vec::new());
    turn(Mode::On, &incidents, &mut drains, NOW);
    drains[0].state = Resumed;
    assert_eq!(turn(Mode::On, &incidents, &mut drains, NOW), [Resumed, Ordered, Held]);
    assert_eq!(turn(Mode::On, &[], &mut drains, NOW), [Resumed, Resuming, Dropped]);
}

#[test]
fn only_our_own_drain_is_resumed_and_another_reason_stays() {
    let drain = |state| Drain { state, ordered: Some(NOW), ..Drain::new("n1", Some(1), "down", NOW) };
    let node = |reason: &str| Node { name: "n1".into(), is_out: !reason.is_empty(), reason: reason.into() };
    let (ours, theirs) = (node("fabricwatch incident 1: down"), node("bad DIMM"));
    assert_eq!(step(&drain(Ordered), Some(&node(""))), Step::Drain);
    assert_eq!(step(&drain(Resuming), Some(&ours)), Step::Resume);
    assert!(matches!(step(&drain(Ordered), Some(&ours)), Step::Report(Drained, _)));
    assert!(matches!(step(&drain(Drained), Some(&node(""))), Step::Report(Resumed, _)));
    for state in [Ordered, Drained, Resuming] {
        assert!(matches!(step(&drain(state), Some(&theirs)), Step::Report(LeftAlone, _)));
    }
}

#[test]
fn a_second_incident_of_a_drained_host_does_not_undo_its_resume() {
    let mut incidents = vec![incident(1, Rule::LinkDamaged, &["n1"], 9), incident(2, Rule::LinkSlow, &["n1"], 5)];
    let mut drains = Vec::new();
    assert_eq!(turn(Mode::On, &incidents, &mut drains, NOW), [Ordered]);
    drains[0].state = Resumed;
    assert_eq!(turn(Mode::On, &incidents, &mut drains, NOW), [Resumed]);
    incidents.push(incident(3, Rule::LinkDown, &["n1"], -5));
    assert_eq!(turn(Mode::On, &incidents, &mut drains, NOW + 9 * MINUTE), [Resumed, Ordered]);
}

#[test]
fn a_node_that_was_out_for_another_reason_is_drained_if_it_returns_with_its_fault() {
    let (incidents, mut drains) = (apart(1), Vec::new());
    turn(Mode::On, &incidents, &mut drains, NOW);
    for (reason, expected) in [("BIOS", LeftAlone), ("BIOS", LeftAlone), ("", Ordered)] {
        assert!(drains[0].is_followed());
        let node = Node { name: "n1".into(), is_out: !reason.is_empty(), reason: reason.into() };
        let Step::Report(state, note) = step(&drains[0], Some(&node)) else { panic!("it acts on {node:?}") };
        drains[0] = drains[0].moved(state, note, NOW);
        assert_eq!(turn(Mode::On, &incidents, &mut drains, NOW), [expected]);
    }
}

#[test]
fn each_host_of_a_small_incident_waits_for_an_admin() {
    assert_eq!(
        turn(Mode::On, &[incident(1, Rule::LinkFlapping, &["n1", "n2"], 5)], &mut Vec::new(), NOW),
        [Held, Held]
    );
}
