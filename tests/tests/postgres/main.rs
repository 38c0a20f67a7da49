//! Real servers and agents on one PostgreSQL, while any of them is killed.

mod frozen;
mod partitions;
mod series_store;

use std::sync::atomic::{AtomicBool, Ordering};
use std::{fs, thread};

use fabricwatch_tests::{
    Agent, Client, Port, Postgres, Process, Server, Sysfs, Webhook, listen, program, wait_for, wait_until,
};
use serde_json::{Value, json};

/// One host whose `symbol_error` counts up from zero.
struct Node {
    agent: Agent,
    name: &'static str,
    port: Port,
    errors: u64,
    _sysfs: Sysfs,
}

impl Node {
    fn start(name: &'static str, guid: u16, servers: &[&Server]) -> Node {
        let sysfs = Sysfs::default();
        let port = sysfs.add_adapter("mlx5_0", guid);
        let others: Vec<&str> = servers[1..].iter().flat_map(|server| ["--server", &server.url]).collect();
        let agent = Agent::start(&servers[0].url, name, &sysfs, &others);
        for server in servers {
            wait_until("the baseline", || server.client().port(name, "mlx5_0").is_some());
        }
        Node { agent, name, port, errors: 0, _sysfs: sysfs }
    }

    fn count_error(&mut self) {
        self.errors += 1;
        self.port.set("counters/symbol_error", self.errors);
    }

    /// A lost reading leaves a gap between the stored changes, and a doubled one an overlap.
    fn assert_each_reading_once(&self, server: &Server) -> usize {
        let api = server.client();
        let pairs = wait_for("an unbroken chain of changes", || {
            let changes = api.list(&format!("/changes?host={}", self.name));
            let mut pairs: Vec<_> = changes.iter().map(|it| (it["from"].as_u64(), it["to"].as_u64())).collect();
            pairs.sort_unstable();
            let is_whole = pairs.first()?.0 == Some(0) && pairs.last()?.1 == Some(self.errors);
            (is_whole && pairs.windows(2).all(|two| two[0].1 == two[1].0)).then_some(pairs)
        });
        wait_until("the cache", || api.port(self.name, "mlx5_0").unwrap()["counters"]["symbol_error"] == self.errors);
        pairs.len()
    }
}

fn serve(postgres: &Postgres, flags: &[&str]) -> Server {
    Server::start(&[&["--database", &postgres.url()], flags].concat())
}

fn status(server: &Server, path: &str) -> u16 {
    server.client().request("GET", path, &[], b"").unwrap().0
}

fn holds_lease(server: &Server) -> bool {
    server.client().request("GET", "/metrics", &[], b"").unwrap().1.contains("lease_held 1")
}

fn put_job(server: &Server, id: &str) {
    let (started, ended) = ("2024-01-01T00:00:00Z", "2024-01-01T01:00:00Z");
    let job = json!({"name": "Sölver", "nodes": "n01", "started": started, "ended": ended, "exit_code": 1});
    server.client().put(&format!("/jobs/{id}"), &job);
}

/// Whether it succeeded, and its output.
fn run(arguments: &[&str]) -> (bool, String) {
    let mut process = Process::spawn(program("fabricwatch").args(arguments));
    let outcome = (process.wait().success(), process.output());
    assert!(!outcome.1.contains(Postgres::PASSWORD), "{}", outcome.1);
    outcome
}

fn kill_one_of_two(is_the_holder: bool, flags: &[&str]) {
    let (postgres, webhook) = (Postgres::start(), Webhook::start(0));
    let flags = [&["--webhook", &*webhook.url], flags].concat();
    let holder = serve(&postgres, &flags);
    wait_until("the lease", || holds_lease(&holder));
    let other = serve(&postgres, &flags);
    let mut nodes =
        [("n01", 1), ("n02", 2), ("n03", 3)].map(|(name, guid)| Node::start(name, guid, &[&holder, &other]));
    assert!(!holds_lease(&other));
    let (mut victim, survivor) = if is_the_holder { (holder, other) } else { (other, holder) };
    let notified = |host: &str| webhook.payloads().iter().filter(|it| it["alerts"].to_string().contains(host)).count();
    let take_link_down = |node: &Node| {
        node.port.set("state", "1: DOWN");
        node.port.set("phys_state", "2: Polling");
    };
    take_link_down(&nodes[0]);
    let waiting = || postgres.query("SELECT COUNT(*) FROM outbox WHERE delivered IS NULL");
    wait_until("the first alert", || notified("n01") > 0 && waiting() == "0");
    // Links that go down within 2 s of each other are one incident, with one notification.
    let is_apart = "SELECT started < EXTRACT(EPOCH FROM clock_timestamp()) * 1000 - 4000 FROM alerts";
    wait_until("the first fault to age", || postgres.query(is_apart) == "t");
    // This fault is stored and not yet notified when the server dies.
    take_link_down(&nodes[1]);
    for round in 0..30 {
        nodes[2].count_error();
        // This spreads the readings around the kill; nothing depends on how long it takes.
        thread::sleep(std::time::Duration::from_millis(40));
        if round == 10 {
            victim.process.kill();
        }
    }
    nodes[2].assert_each_reading_once(&survivor);
    wait_until("the second alert", || holds_lease(&survivor) && notified("n02") > 0 && waiting() == "0");
    victim.restart();
    nodes[2].assert_each_reading_once(&victim);
    assert_eq!((notified("n01"), notified("n02")), (1, 1), "{:#}", json!(webhook.payloads()));
}

#[test]
fn killing_the_lease_holder_loses_and_doubles_nothing() {
    kill_one_of_two(true, &[]);
}

#[test]
fn killing_the_other_server_loses_and_doubles_nothing() {
    kill_one_of_two(false, &[]);
}

#[test]
fn a_letter_whose_sender_dies_before_the_answer_is_sent_by_another() {
    static HAS_ARRIVED: AtomicBool = AtomicBool::new(false);
    static IS_DEAD: AtomicBool = AtomicBool::new(false);
    let url = listen(|_| {
        HAS_ARRIVED.store(true, Ordering::SeqCst);
        wait_until("the kill", || IS_DEAD.load(Ordering::SeqCst));
        Some((200, String::new()))
    });
    let postgres = Postgres::start();
    let mut sender = serve(&postgres, &["--webhook", &url]);
    let node = Node::start("n01", 1, &[&sender]);
    node.port.set("state", "1: DOWN");
    node.port.set("phys_state", "2: Polling");
    wait_until("the attempt", || HAS_ARRIVED.load(Ordering::SeqCst));
    sender.process.kill();
    IS_DEAD.store(true, Ordering::SeqCst);
    let _heir = serve(&postgres, &["--webhook", &url]);
    wait_until("the delivery", || postgres.query("SELECT attempts FROM outbox WHERE delivered IS NOT NULL") == "2");
}

#[test]
fn servers_and_agents_outlast_a_crash_of_the_database() {
    let postgres = Postgres::start();
    let servers = [serve(&postgres, &[]), serve(&postgres, &[])];
    let mut node = Node::start("n01", 1, &[&servers[0], &servers[1]]);
    postgres.crash();
    for server in &servers {
        assert_eq!(["/healthz", "/readyz", "/api/v1/jobs"].map(|path| status(server, path)), [200, 503, 503]);
        node.count_error();
        let change = format!(r#""symbol_error":[{},{}]"#, node.errors - 1, node.errors);
        wait_until("the change to be spooled", || {
            let mut files = fs::read_dir(node.agent.spool_dir()).unwrap().flatten();
            files.any(|file| fs::read_to_string(file.path()).is_ok_and(|content| content.contains(&change)))
        });
    }
    wait_until("the agent's refusal", || node.agent.process.output().contains("503"));
    postgres.resume();
    for server in &servers {
        wait_until("readiness", || status(server, "/readyz") == 200);
        assert_eq!(node.assert_each_reading_once(server), 2);
        assert!(!server.process.output().contains(Postgres::PASSWORD));
    }
    wait_until("the lease", || servers.iter().any(holds_lease));
}

#[test]
fn servers_that_start_together_agree_on_the_tokens() {
    let (postgres, dir) = (Postgres::start(), tempfile::tempdir().unwrap());
    let mut command = program("fabricwatch");
    fs::write(dir.path().join("url"), postgres.url() + "\n").unwrap();
    command.current_dir(&dir).args(["serve", "--listen", "127.0.0.1:0", "--database-file", "url"]);
    let mut servers = [(); 3].map(|()| Process::spawn(&mut command));
    let urls = servers.each_mut().map(|server| server.wait_for_line("listening on "));
    let tokens = fs::read_to_string(dir.path().join("fabricwatch.tokens")).unwrap();
    let token = tokens.lines().find_map(|line| line.strip_prefix("FABRICWATCH_READ_TOKEN=")).unwrap();
    for url in urls {
        assert_eq!(Client::new(&url, token).get("/jobs")["total"], 0);
    }
    assert_eq!(postgres.query("SELECT COUNT(*) FROM tokens"), "3");
}

#[test]
fn a_newer_schema_and_an_absent_database_are_refused_with_the_cause() {
    let postgres = Postgres::start();
    drop(serve(&postgres, &[]));
    postgres.query("INSERT INTO _sqlx_migrations VALUES (9999, 'later', now(), true, '', 0)");
    let refusal = || run(&["serve", "--listen", "127.0.0.1:0", "--database", &postgres.url()]);
    assert!(matches!(refusal(), (false, text) if text.contains("newer fabricwatch")));
    postgres.crash();
    assert!(matches!(refusal(), (false, text) if text.contains("cannot open the database")));
}

#[test]
fn a_copy_answers_as_the_original_does_and_takes_more() {
    let (postgres, dir) = (Postgres::start(), tempfile::tempdir().unwrap());
    let sqlite = format!("sqlite://{}/site.db", dir.path().display());
    let mut original = Server::start(&["--database", &sqlite]);
    let mut node = Node::start("n01", 1, &[&original]);
    node.count_error();
    node.assert_each_reading_once(&original);
    node.agent.process.kill();
    put_job(&original, "7");
    original.client().post("/jobs/7/log", "solver\0: Segmentation fault (core dumped)\n");
    wait_until("the diagnosis", || original.client().list("/jobs")[0]["verdict"] == "application");
    original.process.terminate();

    let copy = || run(&["copy-database", &sqlite, &postgres.url()]);
    let (is_copied, output) = copy();
    assert!(is_copied, "{output}");
    assert!(matches!(copy(), (false, text) if text.contains("not empty")));
    original.restart();
    let copied = serve(&postgres, &[]);
    let answers = |server: &Server| -> Vec<Value> {
        let api = server.client();
        let lists = ["/changes", "/events", "/jobs/7", "/jobs/7/diagnosis"].map(|route| api.get(route));
        lists.into_iter().chain([api.port("n01", "mlx5_0").unwrap()["counters"].take()]).collect()
    };
    assert_eq!(answers(&copied), answers(&original));
    put_job(&copied, "8");
    assert_eq!(copied.client().list("/jobs?program=S%C3%B6lver").len(), 2);
}

#[test]
fn a_server_that_is_stopped_gives_up_the_lease() {
    let postgres = Postgres::start();
    let mut server = serve(&postgres, &[]);
    wait_until("the lease", || holds_lease(&server));
    server.process.terminate();
    assert_eq!(postgres.query("SELECT COUNT(*) FROM leases"), "0");
}

#[test]
fn a_nul_in_users_text_never_reaches_the_database() {
    let postgres = Postgres::start();
    let server = serve(&postgres, &[]);
    let now = "2024-01-01T00:00:00Z";
    let batch = json!({"seq": 1, "time": now, "kernel_lines": [{"time": now, "text": "mlx5_core: a\0b"}]});
    let upload = json!({"version": 1, "stream": "s", "host": "n01", "sent": now, "oldest_seq": 0, "batches": [batch]});
    let answer = server.client().request("POST", fabricwatch_core::wire::PATH, &[], upload.to_string().as_bytes());
    assert!(matches!(answer, Ok((200, _))), "{answer:?}");
    assert_eq!(postgres.query("SELECT text FROM kernel_lines"), "mlx5_core: a\u{fffd}b");
    assert_eq!(["/api/v1/jobs/a%00", "/api/v1/jobs?user=a%00"].map(|path| status(&server, path)), [400, 400]);
}

/// Returns it with the URL that leads through it. It listens only on a socket in the cluster's folder.
fn pgbouncer(postgres: &Postgres, port: u16, settings: &str) -> (Process, String) {
    let (folder, file) = (postgres.folder().display(), postgres.folder().join(format!("{port}.ini")));
    // It refuses to run as root.
    let user = if rustix::process::geteuid().is_root() { "user = nobody" } else { "" };
    let own = format!("unix_socket_dir = {folder}\nlisten_port = {port}\nauth_type = any\n{user}\n{settings}");
    fs::write(&file, format!("[databases]\npostgres = host={folder} user=fabricwatch\n[pgbouncer]\n{own}\n")).unwrap();
    let path = format!("{}:/usr/sbin", std::env::var("PATH").unwrap());
    let mut process = Process::spawn(std::process::Command::new("pgbouncer").env("PATH", path).arg(file));
    process.wait_for_line("process up");
    (process, format!("{}&port={port}", postgres.url()))
}

#[test]
fn pgbouncer_works_in_session_mode_and_a_wrong_setting_is_named() {
    const IGNORE: &str = "ignore_startup_parameters = extra_float_digits";
    let postgres = Postgres::start();
    let (_pooler, url) = pgbouncer(&postgres, 6001, &format!("pool_mode = session\n{IGNORE}"));
    let server = Server::start(&["--database", &url]);
    let mut node = Node::start("n01", 1, &[&server]);
    node.count_error();
    assert_eq!(node.assert_each_reading_once(&server), 1);

    let transaction_mode = format!("pool_mode = transaction\n{IGNORE}");
    for (port, settings, advice) in
        [(6002, "ignore_startup_parameters =", IGNORE), (6003, &transaction_mode, "pool_mode = session")]
    {
        let (_pooler, url) = pgbouncer(&postgres, port, settings);
        let (has_worked, said) = run(&["token", "list", "--database", &url]);
        // Later releases of PgBouncer may take the parameter as they are.
        assert!(said.contains(advice) || (has_worked && advice == IGNORE), "{said}");
    }
}
