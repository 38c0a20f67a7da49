//! Findings become incidents, with no server or database.

use super::affected::RecentJobs;
use super::finding::Finding;
use super::lifecycle::{Change, IncidentPlanner};
use super::{Alert, Incident, Rule, Rules, Severity};
use crate::links::Fabric;
use crate::model::{HOUR, MINUTE, Span, Time};
use crate::model::{Job, JobSummary, JobUpdate};

const NOW: Time = Time(1_800_000_000_000);

fn of_link(rule: Rule, host: &str, time: Time) -> Finding {
    let mut finding = Finding::new(rule, host, Span::at(time), format!("{rule:?} at {host}")).on_host(host);
    finding.scope.links.insert(host.into(), host.into());
    finding.scope.switches.insert(format!("leaf of {host}"));
    finding
}

fn plan(firing: &[Incident], findings: Vec<Finding>, now: Time) -> Vec<Change> {
    let (rules, fabric, jobs) = (&Rules::default(), &Fabric::default(), &RecentJobs::default());
    IncidentPlanner {
        now,
        is_catching_up: false,
        rules,
        fabric,
        links: Default::default(),
        jobs,
        silences: &Default::default(),
    }
    .plan(firing, findings)
}

fn opened(findings: Vec<Finding>) -> Vec<Alert> {
    let alert = |change| if let Change::Open { alert, .. } = change { alert } else { panic!("nothing was open") };
    plan(&[], findings, NOW).into_iter().map(alert).collect()
}

#[test]
fn a_burst_joins_the_link_that_went_down_under_it_and_a_slow_link_joins_nothing() {
    let burst = |host| Finding::new(Rule::QpErrorBurst, host, Span::at(NOW), "burst".into()).on_host(host);
    let findings =
        vec![burst("n1"), burst("n2"), of_link(Rule::LinkDown, "n1", NOW), of_link(Rule::LinkSlow, "n2", NOW)];
    let alerts = opened(findings);
    let names = Vec::from_iter(alerts.iter().map(|alert| (alert.label("alertname"), alert.label("host"))));
    assert_eq!(names, [("LinkDown", "n1"), ("LinkSlow", "n2"), ("QpErrorBurst", "n2")]);
}

#[test]
fn many_findings_at_once_are_one_incident() {
    let alerts = opened((0..9).map(|host| of_link(Rule::LinkDamaged, &format!("n{host}"), NOW)).collect());
    assert_eq!(Vec::from_iter(alerts.iter().map(Alert::summary)), ["9 links have errors"]);
}

#[test]
fn a_graver_fault_escalates_an_incident_and_keeps_its_identity_until_it_is_quiet() {
    let alert = opened(vec![of_link(Rule::LinkDamaged, "n1", NOW)]).remove(0);
    let firing = [Incident { id: 1, alert, started: NOW, last_seen: NOW, ended: None, acknowledged: None }];
    let changes = plan(&firing, vec![of_link(Rule::LinkDown, "n1", NOW + MINUTE)], NOW + MINUTE);
    let [Change::Update { alert, .. }] = &changes[..] else { panic!("{} changes", changes.len()) };
    assert_eq!((alert.severity(), alert.fingerprint()), (Some(Severity::Critical), firing[0].alert.fingerprint()));
    assert!(matches!(plan(&firing, Vec::new(), NOW + 2 * HOUR)[..], [Change::Resolve { id: 1 }]));
}

#[test]
fn a_burst_names_the_job_on_its_own_host_where_two_clusters_share_an_id() {
    let listed = |cluster: &str, host: &str| {
        let run = JobUpdate { nodes: host.parse().unwrap(), started: NOW - HOUR, ..JobUpdate::default() };
        let job = Job { cluster: cluster.into(), id: "7".into(), attempt: 1, run };
        JobSummary { job, overruled: None, verdict: None, confidence: None, summary: None, activity: None }
    };
    let mut burst = Finding::new(Rule::QpErrorBurst, "n1", Span::at(NOW), "burst".into()).on_host("n1");
    burst.scope.jobs.insert(super::AffectedJob { id: "7".into(), ..Default::default() });
    RecentJobs::new(vec![listed("other", "m1"), listed("own", "n1")]).attach(&mut burst, NOW);
    assert_eq!(Vec::from_iter(burst.scope.jobs.iter().map(|job| &*job.cluster)), ["own"]);
}
