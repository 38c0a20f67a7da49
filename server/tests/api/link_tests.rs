//! What the results of link tests do to links, incidents, cables and verdicts.

use fabricwatch_core::model::{DAY, HOUR, SECOND, Time};
use serde_json::{Value, json};

use crate::site::{Agent, Site, request_by, retry_exceeded};

const ROUTE: &str = "/api/v1/link-tests";

pub fn result(host: &str, outcome: &str, ended: Time) -> Value {
    json!({
        "host": host, "device": "mlx5_0", "port": 1, "began": ended - 4 * SECOND, "ended": ended, "outcome": outcome,
        "fault": (outcome == "fail").then_some("loss"), "reason": "<measured>", "mbps": 190_000.0, "peers_mbps": null,
        "partners": ["n9 mlx5_0:1"], "traffic_ms": 4000, "counters_read": true,
    })
}

struct Pair {
    site: Site,
    agents: [Agent; 2],
}

impl Pair {
    async fn new() -> Pair {
        let site = Site::new().await;
        let agents = [site.agent("n1").await, site.agent("n2").await];
        site.ok("POST", "/api/v1/topology", "host,device,switch,port\nn1,mlx5_0,tor1,1\nn2,mlx5_0,tor1,2\n").await;
        Pair { site, agents }
    }

    /// Each turn takes ten seconds.
    async fn run(&mut self, turns: usize) {
        for _ in 0..turns {
            for agent in &mut self.agents {
                self.site.report(agent, &[]).await;
            }
        }
    }

    async fn test_with(&mut self, host: &str, outcome: &str, adjust: impl FnOnce(&mut Value)) {
        self.run(1).await;
        let now = self.site.clock.now();
        let mut test = result(host, outcome, now);
        adjust(&mut test);
        let body = json!({"sent": now, "tests": [test]}).to_string();
        assert_eq!(self.site.send(request_by("agent", "POST", ROUTE), body).await.1, json!({"stored": 1}));
        self.run(1).await;
    }

    async fn test(&mut self, host: &str, outcome: &str) {
        self.test_with(host, outcome, |_| {}).await;
    }

    async fn link(&self, host: &str) -> Value {
        self.site.get(&format!("/api/v1/links?host={host}")).await["items"][0].clone()
    }

    async fn incidents(&self) -> Vec<Value> {
        self.site.get("/api/v1/incidents").await["items"].as_array().unwrap().clone()
    }
}

#[tokio::test]
async fn a_failure_degrades_its_link_and_keeps_an_incident_open_until_a_pass() {
    let mut pair = Pair::new().await;
    pair.test("n1", "not_run").await;
    pair.test("n1", "suspect").await;
    assert_eq!((&pair.link("n1").await["health"], pair.incidents().await.len()), (&json!("ok"), 0));

    pair.test("N1.example.org", "fail").await;
    pair.test("n1", "not_run").await;
    pair.site.restart().await;
    pair.run(12).await;
    assert_eq!([&pair.link("n1").await["health"], &pair.link("n2").await["health"]], ["degraded", "ok"]);
    let [incident] = &pair.incidents().await[..] else { panic!("one incident is expected") };
    let text = incident.to_string();
    assert!(text.contains("LinkTestFailed") && incident["exclude"] == "n1" && incident["ended"].is_null(), "{text}");
    let id = pair.link("n1").await["id"].clone();
    let page = pair.site.page(&format!("/links/{}", id.as_str().unwrap())).await;
    assert!(page.contains("The test failed") && !page.contains("<measured>"));
    let listed = pair.site.get(&format!("{ROUTE}?host=n1&outcome=fail")).await;
    assert_eq!((&listed["total"], &listed["items"][0]["link"]), (&json!(1), &id));
    assert_eq!(pair.site.get(&format!("{ROUTE}?link=n2%20mlx5_0:1")).await["total"], 0);

    pair.test("n1", "pass").await;
    pair.run(12).await;
    assert_eq!(pair.link("n1").await["health"], "ok");
    assert!(pair.incidents().await.iter().all(|incident| incident["state"] != "firing"));
}

#[tokio::test]
async fn a_failure_drains_its_host_and_only_a_later_pass_of_its_link_resumes_it() {
    let mut pair = Pair::new().await;
    pair.site.configure("[fence]\nmode = 'on'\nafter = '5s'\nresume_after_test = true").unwrap();
    let drains = async |pair: &Pair| {
        let listed = pair.site.get("/api/v1/drains").await;
        Vec::from_iter(listed["items"].as_array().unwrap().iter().map(|it| it["state"].as_str().unwrap().to_owned()))
    };
    pair.test("n2", "not_run").await;
    pair.test("n1", "pass").await;
    pair.test("n1", "fail").await;
    pair.run(1).await;
    let result = json!({"drains": [{"id": 1, "was": "ordered", "state": "drained", "note": ""}]});
    pair.site.ok("POST", "/api/v1/fence/orders", result.to_string()).await;
    for (host, outcome) in [("n1", "not_run"), ("n2", "pass"), ("n1", "fail")] {
        pair.test(host, outcome).await;
        assert_eq!(drains(&pair).await, ["drained"], "{host} {outcome}");
    }
    pair.test("n1", "pass").await;
    assert_eq!(drains(&pair).await, ["resuming"]);
}

#[tokio::test]
async fn a_pass_with_traffic_and_counters_clears_a_replaced_cable() {
    let mut pair = Pair::new().await;
    let state = async |pair: &Pair| pair.site.get("/api/v1/cables").await["items"][0]["replaced"]["state"].clone();
    pair.test("n1", "pass").await;
    pair.site.ok("POST", "/api/v1/cables/n1%20mlx5_0:1/replacement", "").await;
    assert_eq!(state(&pair).await, "not_enough_traffic");
    for (field, value) in [("counters_read", json!(false)), ("mbps", json!(0.5)), ("outcome", json!("not_run"))] {
        pair.test_with("n1", "pass", |test| test[field] = value).await;
        assert_eq!(state(&pair).await, "not_enough_traffic", "{field}");
    }
    pair.test("n1", "fail").await;
    assert_eq!(state(&pair).await, "errors_again");
    pair.test("n1", "pass").await;
    assert_eq!(state(&pair).await, "clean");
}

#[tokio::test]
async fn a_failure_after_a_job_names_the_link_unless_the_program_was_at_fault() {
    let mut pair = Pair::new().await;
    let started = pair.site.clock.now();
    pair.test("n1", "pass").await;
    pair.run(6).await;
    pair.site.end_job("7", "n[1-2]", started, &retry_exceeded("n1", "n2")).await;
    let crash = "Traceback (most recent call last):\n  File \"a.py\", line 1, in <module>\nKeyError: 'x'\n";
    pair.site.end_job("8", "n[1-2]", started, crash).await;
    pair.run(12).await;
    assert_eq!(pair.site.get("/api/v1/jobs/7/diagnosis").await["verdict"], "inconclusive");
    pair.test("n2", "fail").await;
    pair.run(12).await;
    let diagnosis = pair.site.get("/api/v1/jobs/7/diagnosis").await;
    assert_eq!(
        [&diagnosis["verdict"], &diagnosis["suspects"][0]["ends"][0]["node"]],
        ["fabric", "n2"],
        "{diagnosis:#}"
    );
    let stance = |words: &str| {
        let mut evidence = diagnosis["evidence"].as_array().unwrap().iter();
        evidence.find(|it| it["text"].as_str().unwrap().contains(words)).unwrap()["stance"].clone()
    };
    assert_eq!([stance("failed: <measured>"), stance("passed: <measured>")], ["for", "context"]);
    assert_eq!(pair.site.get("/api/v1/jobs/8/diagnosis").await["verdict"], "application");
}

#[tokio::test]
async fn times_are_corrected_or_refused_and_a_repeat_counts_once() {
    let Pair { site, .. } = Pair::new().await;
    let (now, ahead) = (site.clock.now(), site.clock.now() + HOUR);
    for _ in 0..2 {
        site.ok("POST", ROUTE, json!({"sent": ahead, "tests": [result("n1", "pass", ahead)]}).to_string()).await;
    }
    let future = json!({"sent": now, "tests": [result("n2", "pass", now), result("n1", "pass", ahead)]});
    assert_eq!(site.send(request_by("agent", "POST", ROUTE), future.to_string()).await.0, 400);
    let listed = site.get(ROUTE).await;
    assert_eq!((&listed["total"], &listed["items"][0]["ended"]), (&json!(1), &json!(now)));
}

#[tokio::test]
async fn retention_keeps_the_last_conclusive_test_of_each_port() {
    let mut pair = Pair::new().await;
    for (host, outcome) in [("n1", "pass"), ("n1", "fail"), ("n1", "not_run"), ("n2", "fail"), ("n2", "pass")] {
        pair.test(host, outcome).await;
    }
    pair.site.clock.set(pair.site.clock.now() + 200 * DAY);
    pair.run(1).await;
    pair.site.app.retain().await.unwrap();
    let listed = pair.site.get(ROUTE).await;
    let kept = listed["items"].as_array().unwrap().iter().map(|test| json!([test["host"], test["outcome"]]));
    assert_eq!(Vec::from_iter(kept), [json!(["n2", "pass"]), json!(["n1", "fail"])]);
}
