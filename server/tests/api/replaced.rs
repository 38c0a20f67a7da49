//! Hosts that come back under new names, as cloud nodes do.

use fabricwatch_core::model::{DAY, Guid, HOUR, MINUTE, PortState, Time};
use serde_json::Value;

use crate::site::{Agent, INTERVAL, START, Site, retry_exceeded};

const HOSTS: u64 = 12;

struct Pool {
    site: Site,
    agents: Vec<Agent>,
    keeps_guids: bool,
}

impl Pool {
    async fn new(keeps_guids: bool) -> Pool {
        Pool { site: Site::new().await, agents: Vec::new(), keeps_guids }
    }

    async fn step(&mut self, time: Time) {
        self.site.clock.set(time);
        for agent in &mut self.agents {
            let batch = agent.read(time, &[]);
            self.site.upload(agent, &[batch]).await;
        }
        self.site.pass(0).await;
    }

    /// The hosts of the day before report until its end, and those of this day from then on.
    async fn begin_day(&mut self, day: u64, hosts: u64) {
        let morning = START + day as i64 * DAY;
        self.step(morning).await;
        let agent = |number| {
            let mut agent = Agent::new(&format!("cloud-{day}-{number}"));
            agent.info.guid = Some(Guid(0x1000 + number + if self.keeps_guids { 0 } else { 100 * day }));
            agent
        };
        self.agents = (0..hosts).map(agent).collect();
        for time in [morning + MINUTE, morning + 4 * HOUR, morning + 4 * HOUR + INTERVAL] {
            self.step(time).await;
        }
    }

    async fn totals(&self) -> [Value; 2] {
        [self.site.get("/api/v1/hosts").await["total"].clone(), self.site.get("/api/v1/links").await["total"].clone()]
    }
}

#[tokio::test]
async fn replaced_hosts_leave_the_lists_and_keep_their_history() {
    for keeps_guids in [true, false] {
        let mut pool = Pool::new(keeps_guids).await;
        pool.begin_day(0, HOSTS).await;
        let started = pool.site.clock.now();
        pool.site.report(&mut pool.agents[1], &[("link_downed", 1), ("symbol_error", 4321)]).await;
        pool.site.report(&mut pool.agents[0], &[("local_ack_timeout_err", 7)]).await;
        pool.site.end_job("7", "cloud-0-[0-1]", started, &retry_exceeded("cloud-0-0", "cloud-0-1")).await;
        pool.step(started + MINUTE).await;
        let before = pool.site.get("/api/v1/jobs/7/diagnosis").await;
        assert_eq!(before["verdict"], "fabric");
        let links = pool.site.get("/api/v1/links?host=cloud-0-1").await;
        let link = links["items"][0]["id"].as_str().unwrap().to_owned();
        for day in 1..4 {
            pool.begin_day(day, HOSTS).await;
            assert_eq!(pool.totals().await, [HOSTS; 2], "day {day}, keeps GUIDs: {keeps_guids}");
        }
        for stage in ["running", "restarted", "restarted from a checkpoint"] {
            assert_eq!(pool.totals().await, [HOSTS; 2], "{stage}");
            let after = pool.site.get("/api/v1/jobs/7/diagnosis").await;
            assert_eq!((&after["verdict"], &after["suspects"]), (&before["verdict"], &before["suspects"]), "{stage}");
            assert!(pool.site.page("/jobs/7").await.contains("cloud-0-1"), "{stage}");
            for path in ["/hosts/cloud-0-1".into(), format!("/links/{link}")] {
                let page = pool.site.page(&format!("{path}?range=7d")).await;
                assert!(page.contains("4,321"), "{stage}, keeps GUIDs: {keeps_guids}, {path}: {page}");
            }
            if stage == "restarted" {
                pool.site.app.checkpoint().await.unwrap();
            }
            pool.site.restart().await;
        }
    }
}

#[tokio::test]
async fn a_host_that_nothing_replaced_stays_silent_and_keeps_its_alert() {
    for keeps_guids in [true, false] {
        let mut pool = Pool::new(keeps_guids).await;
        pool.begin_day(0, HOSTS).await;
        let mut dying = Agent::new("login1");
        pool.site.report(&mut dying, &[]).await;
        dying.info.state = PortState::Down;
        pool.site.report(&mut dying, &[("link_downed", 1)]).await;
        for day in 1..4 {
            pool.begin_day(day, HOSTS - 1).await;
        }
        let hosts = pool.site.get("/api/v1/hosts").await;
        let silent = Vec::from_iter(hosts["items"].as_array().unwrap().iter().filter(|it| it["reporting"] == false));
        assert_eq!(silent.len(), 2, "one of the pool is missing too: {hosts:#}");
        assert!(silent.iter().any(|host| host["host"] == "login1"), "{hosts:#}");
        let incidents = pool.site.get("/api/v1/incidents").await;
        let is_open = |it: &Value| it["hosts"] == "login1" && it["resolved"].is_null();
        assert!(incidents["items"].as_array().unwrap().iter().any(is_open), "{incidents:#}");
    }
}

#[tokio::test]
async fn a_replaced_host_that_reports_again_is_back() {
    let mut pool = Pool::new(false).await;
    pool.begin_day(0, HOSTS).await;
    pool.site.report(&mut pool.agents[1], &[("symbol_error", 4321)]).await;
    pool.begin_day(1, HOSTS).await;
    let mut back = Agent::new("cloud-0-1");
    (back.info.guid, back.seq) = (Some(Guid(0x1001)), 100);
    pool.agents.push(back);
    for minutes in [1, 2] {
        pool.step(START + DAY + 5 * HOUR + minutes * MINUTE).await;
    }
    for _ in 0..2 {
        assert_eq!(pool.totals().await, [HOSTS + 1; 2]);
        assert!(pool.site.page("/hosts/cloud-0-1?range=7d").await.contains("4,321"));
        pool.site.app.checkpoint().await.unwrap();
        pool.site.restart().await;
    }
}
