use std::fs;

use fabricwatch_tests::{Client, Postgres, Process, Server, Sysfs, wait_until};
use serde_json::Value;
use tempfile::TempDir;

use crate::{command, refusal, replace, run};

const SERVE: &str = "fabricwatch serve --listen 127.0.0.1:0";

fn status(url: &str, token: &str, route: &str) -> u16 {
    Client::new(url, token).request("GET", &format!("/api/v1/{route}"), &[], b"").unwrap().0
}

/// The id and the secret that `token create --json` printed.
fn created(json: &str) -> [String; 2] {
    let created: Value = serde_json::from_str(json).unwrap();
    ["id", "token"].map(|key| created[key].as_str().unwrap().to_owned())
}

fn assert_shows_none(process: &Process, secrets: &[&str]) {
    let command_line = fs::read_to_string(format!("/proc/{}/cmdline", process.id())).unwrap();
    let shown = format!("{command_line}\n{}", process.output());
    assert!(command_line.contains("fabricwatch") && !process.output().is_empty());
    assert!(secrets.iter().all(|secret| !shown.contains(secret)), "{shown}");
}

#[test]
fn files_rotate_a_token_with_no_restart_and_no_trace() {
    let (dir, sysfs) = (TempDir::new().unwrap(), Sysfs::default());
    let (port, write) =
        (sysfs.add_adapter("mlx5_0", 1), |name: &str, text: &str| replace(&dir.path().join(name), text));
    let mut serve = command(SERVE);
    for role in ["ADMIN", "AGENT", "READ"] {
        write(role, &format!("\u{feff}s3cret-{role}\r\n"));
        serve.env(format!("FABRICWATCH_{role}_TOKEN_FILE"), role);
    }
    let mut server = Process::spawn(serve.current_dir(&dir));
    let url = server.wait_for_line("listening on ");
    write("node", "s3cret-AGENT\n");
    let mut agent = command(&format!("fabricwatch-agent --server {url} --hostname n01 --interval 100ms"));
    agent.args(["--state-dir", "state", "--sysfs"]).arg(sysfs.root()).arg("--dev").arg(sysfs.dev());
    let mut agent = Process::spawn(agent.current_dir(&dir).env("FABRICWATCH_TOKEN_FILE", "node"));
    let reports = |errors: u64| {
        port.set("counters/symbol_error", errors);
        let seen = || Client::new(&url, "s3cret-READ").port("n01", "mlx5_0");
        wait_until("a reading", || seen().is_some_and(|it| it["counters"]["symbol_error"] == errors));
    };
    reports(1);

    write("AGENT", "s3cret-next\ns3cret-AGENT\n");
    wait_until("the new token", || status(&url, "s3cret-next", "standing?host=n01") == 200);
    reports(2);
    for (text, fault) in [("s3cret and more", "line 1 is not a token"), ("s3cret-READ", "another role's token")] {
        write("AGENT", text);
        server.wait_for_line(fault);
        assert_eq!(status(&url, "s3cret-AGENT", "standing?host=n01"), 200);
    }
    write("AGENT", "s3cret-next\n");
    agent.wait_for_line("node must hold the server's agent token");
    write("node", "s3cret-next\n");
    reports(3);
    assert_eq!(status(&url, "s3cret-AGENT", "standing?host=n01"), 401);

    let list =
        |file| run(command(&format!("fabricwatch token list --server {url} --token-file {file}")).current_dir(&dir));
    let (listed, refused) = (list("ADMIN").unwrap(), list("READ").unwrap_err());
    assert!(listed.contains("FABRICWATCH_AGENT_TOKEN") && refused.contains("needs the admin role"));
    assert!(!format!("{listed}{refused}").contains("s3cret"));
    assert_shows_none(&server, &["s3cret"]);
    assert_shows_none(&agent, &["s3cret"]);
    assert!(!dir.path().join("fabricwatch.db.tokens").exists());
}

#[test]
fn a_token_file_that_cannot_be_used_stops_the_start() {
    let dir = TempDir::new().unwrap();
    fs::write(dir.path().join("empty"), "# none yet\n").unwrap();
    for (file, cause) in [("absent", "No such file"), ("empty", "it holds no")] {
        for (line, variable) in [
            (SERVE, "FABRICWATCH_READ_TOKEN_FILE"),
            ("fabricwatch status --server http://127.0.0.1:0", "FABRICWATCH_TOKEN_FILE"),
            ("fabricwatch-agent --state-dir state --server http://127.0.0.1:0", "FABRICWATCH_TOKEN_FILE"),
            ("fabricwatch-agent sweep --state-dir state --server http://127.0.0.1:0", "FABRICWATCH_TOKEN_FILE"),
            ("fabricwatch-sim demo --server http://127.0.0.1:0", "FABRICWATCH_TOKEN_FILE"),
        ] {
            let said = refusal(command(line).current_dir(&dir).env(variable, file));
            assert!(said.contains(file) && said.contains(cause), "{line}: {said}");
        }
    }
}

#[test]
fn an_admin_who_is_locked_out_gets_in_through_the_database() {
    let dir = TempDir::new().unwrap();
    let token = |line: &str| run(command(&format!("fabricwatch token {line}")).current_dir(&dir));
    let mut server = Process::spawn(command(SERVE).current_dir(&dir));
    let url = server.wait_for_line("listening on ");
    assert!(token("list --database sqlite://mistyped.db").unwrap_err().contains("there is no database"));
    let [id, secret] = created(&token("create --role admin --json --database sqlite://fabricwatch.db").unwrap());
    wait_until("the new token", || status(&url, &secret, "tokens") == 200);
    token(&format!("revoke {id} --database sqlite://fabricwatch.db")).unwrap();
    wait_until("its end", || status(&url, &secret, "tokens") == 401);

    let file = fs::read_to_string(dir.path().join("fabricwatch.db.tokens")).unwrap();
    let made_up: Vec<&str> = file.lines().map(|line| line.split_once('=').unwrap().1).collect();
    assert_eq!(made_up.len(), 3);
    assert_shows_none(&server, &made_up);
    let listed = token(&format!("list --server {url} --token-file fabricwatch.db.tokens")).unwrap();
    assert_eq!(listed.matches("first start").count(), 3);
}

#[test]
fn a_revocation_reaches_every_server_and_ends_logins() {
    let postgres = Postgres::start();
    let [one, other] = [(); 2].map(|()| Server::start(&["--database", &postgres.url()]));
    let token = |line: &str| run(&mut command(&format!("fabricwatch token {line} --server {}", one.url))).unwrap();
    let [id, secret] = created(&token("create --role read --name grafana --json"));
    wait_until("the other server to know it", || status(&other.url, &secret, "jobs") == 200);

    let browser: ureq::Agent =
        ureq::Agent::config_builder().http_status_as_error(false).proxy(None).max_redirects(0).build().into();
    let login = browser.post(format!("{}/login", other.url)).send_form([("token", &secret)]).unwrap();
    let cookie = login.headers()["set-cookie"].to_str().unwrap().split(';').next().unwrap();
    let pages = || [&one, &other].map(|it| browser.get(&it.url).header("Cookie", cookie).call().unwrap().status());
    assert_eq!(pages(), [200; 2]);

    assert!(token("list").contains("grafana"));
    token(&format!("revoke {id}"));
    assert_eq!(pages(), [401; 2]);
    assert_eq!(status(&one.url, &secret, "jobs"), 401);
    wait_until("the other server to refuse it", || status(&other.url, &secret, "jobs") == 401);
    assert!(!token("list").contains("grafana") && one.process.output().contains(&id));
    for server in [&one, &other] {
        assert_shows_none(&server.process, &[&secret, cookie.split_once('=').unwrap().1]);
    }
}
