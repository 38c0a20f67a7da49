//! A server and an agent, with a relay between them.

use std::fs;
use std::path::PathBuf;
use std::time::{SystemTime, UNIX_EPOCH};

use fabricwatch_core::model::Time;
use fabricwatch_tests::{Agent, Client, Fate, Port, Relay, Server, Sysfs, wait_until};
use serde_json::Value;

/// One node whose `symbol_error` counts up from zero.
pub struct Site {
    pub agent: Agent,
    pub server: Server,
    pub relay: Relay,
    pub port: Port,
    pub errors: u64,
    pub sysfs: Sysfs,
}

impl Site {
    pub fn start(flags: &[&str]) -> Site {
        Site::of(Server::start(&[]), |url, sysfs| Agent::start(url, "n01", sysfs, flags))
    }

    pub fn of(server: Server, start_agent: impl FnOnce(&str, &Sysfs) -> Agent) -> Site {
        let sysfs = Sysfs::default();
        let (relay, port) = (Relay::to(&server), sysfs.add_adapter("mlx5_0", 1));
        let agent = start_agent(&relay.url, &sysfs);
        await_baseline(&server.client(), "n01");
        Site { agent, server, relay, port, errors: 0, sysfs }
    }

    pub fn count_error(&mut self) {
        self.errors += 1;
        self.port.set("counters/symbol_error", self.errors);
    }

    /// Returns once the agent has written that change to its spool.
    pub fn spool_error(&mut self) {
        self.count_error();
        let change = format!(r#""symbol_error":[{},{}]"#, self.errors - 1, self.errors);
        wait_until("the change to be spooled", || self.spool_holds(&change));
    }

    pub fn spool_holds(&self, text: &str) -> bool {
        let files = fs::read_dir(self.agent.spool_dir()).unwrap().flatten();
        files.filter_map(|file| fs::read_to_string(file.path()).ok()).any(|content| content.contains(text))
    }

    pub fn restart_server(&mut self) {
        self.relay.set(Fate::Lost);
        self.server.restart();
        self.relay.follow(&self.server);
        self.relay.set(Fate::Delivered);
    }

    /// Returns the number of stored changes.
    pub fn assert_each_reading_once(&mut self) -> usize {
        self.relay.set(Fate::Delivered);
        self.count_error();
        assert_unbroken(&self.server.client(), "n01", &self.agent, self.errors)
    }

    pub fn source(&self, name: &str) -> Value {
        let sources = self.server.client().list("/hosts?host=n01")[0]["sources"].take();
        sources.as_array().unwrap().iter().find(|source| source["name"] == name).unwrap().clone()
    }
}

/// Each stored change of `symbol_error`, in order, once the one to `last` and all the backlog have arrived.
pub fn stored_changes(api: &Client, host: &str, agent: &Agent, last: u64) -> Vec<(u64, u64)> {
    let stored = || {
        let changes =
            api.list(&format!("/changes?host={host}")).into_iter().filter(|it| it["counter"] == "symbol_error");
        let mut pairs: Vec<_> = changes.map(|it| (it["from"].as_u64().unwrap(), it["to"].as_u64().unwrap())).collect();
        pairs.sort_unstable();
        pairs
    };
    wait_until("the last change", || stored().last().is_some_and(|change| change.1 == last));
    // Only the live segment stays once the backlog is delivered.
    wait_until("the backlog to be delivered", || segments(agent).len() == 1);
    stored()
}

/// A lost reading leaves a gap between the stored changes, and a doubled one an overlap. Returns their number.
pub fn assert_unbroken(api: &Client, host: &str, agent: &Agent, last: u64) -> usize {
    let pairs = stored_changes(api, host, agent, last);
    assert!(pairs[0].0 == 0 && pairs.windows(2).all(|two| two[0].1 == two[1].0), "{pairs:?}");
    pairs.len()
}

/// The files of its spool that hold batches, oldest first.
pub fn segments(agent: &Agent) -> Vec<PathBuf> {
    let files = fs::read_dir(agent.spool_dir()).unwrap().flatten().map(|file| file.path());
    let mut files: Vec<_> = files.filter(|path| path.extension().is_some_and(|it| it == "batches")).collect();
    files.sort();
    files
}

pub fn await_baseline(api: &Client, host: &str) {
    wait_until("the baseline", || {
        api.port(host, "mlx5_0").is_some_and(|port| port["counters"]["symbol_error"].is_u64())
    });
}

#[expect(clippy::disallowed_methods, reason = "the programs under test run on the real clock")]
pub fn now() -> Time {
    Time(SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_millis() as i64)
}

pub fn time_of(text: &Value) -> Time {
    serde_json::from_value(text.clone()).unwrap()
}

pub fn retry_exceeded(number: usize) -> String {
    format!(
        "[[1,1],0][btl_openib_component.c:3492:handle_wc] from n01 to: n02 error polling LP CQ with status \
         RETRY EXCEEDED ERROR status number 12 for wr_id {number:x} opcode 0  vendor error 129 qp_idx 0\n"
    )
}
