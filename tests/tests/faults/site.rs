//! A server and an agent, with a relay between them.

use std::fs;

use fabricwatch_tests::{Agent, Fate, Port, Relay, Server, Sysfs, wait_until};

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
        wait_until("the baseline", || {
            server.client().port("n01", "mlx5_0").is_some_and(|port| port["counters"]["symbol_error"] == 0)
        });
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

    /// A lost reading leaves a gap between the stored changes, and a doubled one an overlap. Returns their number.
    pub fn assert_each_reading_once(&mut self) -> usize {
        self.relay.set(Fate::Delivered);
        self.count_error();
        let api = self.server.client();
        let stored = || {
            let changes = api.list("/changes?host=n01").into_iter();
            let mut pairs: Vec<_> =
                changes.map(|it| (it["from"].as_u64().unwrap(), it["to"].as_u64().unwrap())).collect();
            pairs.sort_unstable();
            pairs
        };
        wait_until("the last change", || stored().last().is_some_and(|last| last.1 == self.errors));
        // Only the live segment stays once the backlog is delivered.
        let is_segment = |file: &fs::DirEntry| file.path().extension().is_some_and(|it| it == "batches");
        let segments = || fs::read_dir(self.agent.spool_dir()).unwrap().flatten().filter(is_segment).count();
        wait_until("the backlog to be delivered", || segments() == 1);
        let pairs = stored();
        assert!(pairs[0].0 == 0 && pairs.windows(2).all(|two| two[0].1 == two[1].0), "{pairs:?}");
        pairs.len()
    }
}
