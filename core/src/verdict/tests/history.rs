//! What other jobs and other pairs say.

use super::*;

fn past(name: &str, hosts: &str, failure: Option<(FailureKind, [&str; 2])>) -> PastJob {
    let failure = failure.map(|(kind, parties)| FailureRecord {
        kind,
        parties: parties.map(String::from).into(),
        status: Some(WcStatus(2)),
        crossed: vec![],
        is_explained: false,
    });
    let user = if name.starts_with("solver") { "user1".into() } else { format!("owner of {name}") };
    PastJob { name: name.into(), user, hosts: hosts.parse().unwrap(), ended: START - HOUR, failure }
}

fn refused(name: &str, parties: [&str; 2]) -> PastJob {
    past(name, &parties.join(","), Some((FailureKind::Refused, parties)))
}

fn fail_after(site: &Site, history: &[PastJob], log: &str) -> Diagnosis {
    judge_with(site, &job(site, "n[1-6]", START), log, history)
}

#[test]
fn a_failure_that_follows_the_program_is_certain_only_where_others_pass() {
    let (site, log) = (Site::new(6, 1), openib("n3", "n6", 2));
    let mut history = vec![refused("solver", ["n1", "n4"]), refused("solver", ["n2", "n5"])];
    assert_says(&fail_after(&site, &history, &log), Application, Medium, "program solver");
    history.push(past("chem", "n[1-6]", None));
    assert_says(&fail_after(&site, &history, &log), Application, High, "program solver");
}

#[test]
fn many_programs_failing_at_one_host_blame_it_whatever_the_log_says() {
    let (site, log) = (Site::new(6, 1), openib("n4", "n5", 2));
    let failures = [("chem", "n1"), ("cfd", "n2"), ("qcd", "n3")].map(|(name, host)| refused(name, [host, "n5"]));
    let passes = |hosts: &str| ["chem", "cfd", "qcd", "md"].map(|name| past(name, hosts, None));
    assert_says(&fail_after(&site, &[&passes("n[1-4]")[..], &failures].concat(), &log), Node, High, "host n5");

    let among_passes: Vec<PastJob> =
        failures.iter().flat_map(|failure| [&[failure.clone()][..], &passes("n[1-6]")].concat()).collect();
    assert_eq!(fail_after(&site, &among_passes, &log).verdict, Application);
    let one_program = [&passes("n[1-4]")[..], &["n1", "n2", "n3"].map(|host| refused("chem", [host, "n5"]))].concat();
    assert_eq!(fail_after(&site, &one_program, &log).verdict, Application);
}

#[test]
fn failures_confined_to_one_firmware_say_so() {
    let old = |host: usize| host.is_multiple_of(10);
    let site =
        Site::with_ports(60, 1, |host, _, port| port.firmware = Some(if old(host) { "20.1" } else { "20.39" }.into()));
    let history = |hosts: [&str; 4]| {
        ["chem", "cfd", "qcd", "md"]
            .into_iter()
            .zip(hosts)
            .zip(["n1", "n2", "n3", "n4"])
            .map(|((name, host), other)| refused(name, [host, other]))
            .collect::<Vec<_>>()
    };
    let log = openib("n50", "n5", 2);
    assert_says(
        &fail_after(&site, &history(["n10", "n20", "n30", "n40"]), &log),
        Node,
        Medium,
        "setting adapter firmware 20.1",
    );
    assert_eq!(fail_after(&site, &history(["n10", "n21", "n31", "n41"]), &log).verdict, Application);
}

#[test]
fn many_links_of_one_switch_are_folded_into_it() {
    let mut site = Site::new(6, 1);
    site.pull_cable("n4", 0);
    site.pull_cable("n5", 0);
    assert_says(&fail(&site, &openib("n1", "n4", 12)), Fabric, High, "link n4 mlx5_0:1 ↔ leaf2 port 1");
    site.pull_cable("n6", 0);
    assert_says(&fail(&site, &openib("n1", "n4", 12)), Fabric, High, "switch leaf2");
}

#[test]
fn a_cleared_network_comes_with_the_links_examined() {
    let diagnosis = fail(&Site::new(6, 1), &openib("n1", "n4", 10));
    let states = |state| diagnosis.links_examined.iter().filter(|link| link.state == state).count();
    assert_eq!((states(ExaminedState::Clean), states(ExaminedState::Unobserved)), (2, 4));
}

#[test]
fn a_second_programs_invalid_request_at_one_host_leaves_it_open() {
    let (site, log) = (Site::new(6, 1), openib("n4", "n5", 9));
    let mut earlier = refused("chem", ["n1", "n5"]);
    earlier.failure.as_mut().unwrap().status = Some(WcStatus::REMOTE_INVALID_REQUEST);
    assert_eq!(fail_after(&site, &[], &log).verdict, Application);
    assert_says(&fail_after(&site, &[earlier], &log), Inconclusive, Medium, "host n5");
}

#[test]
fn only_different_users_failures_blame_a_host_and_logs_alone_drain_none() {
    let (site, log) = (Site::new(6, 1), openib("n4", "n5", 2));
    let after = |jobs: [(&str, &str); 3]| {
        let failures = jobs.map(|(user, name)| PastJob { user: user.into(), ..refused(name, ["n1", "n5"]) });
        let passes = vec![past("md", "n[1-4]", None); 20];
        fail_after(&site, &[&passes[..], &failures].concat(), &log)
    };
    assert_eq!(after(["solver_run1", "solver_run2", "solver_run3"].map(|name| ("user1", name))).verdict, Application);
    assert_eq!(after(["chem", "cfd", "qcd"].map(|name| ("ann", name))).verdict, Application);
    let blamed = after(["ann", "bob", "eve"].map(|user| (user, "train")));
    assert_eq!((blamed.verdict, blamed.is_witnessed()), (Node, false));
    assert!(!format!("{:?}", blamed.next_steps).contains("DRAIN"), "{:?}", blamed.next_steps);
}
