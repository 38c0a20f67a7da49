//! The server's own CA, and the tokens that name it.

use std::fs;
use std::path::Path;
use std::process::Command;

use fabricwatch_core::model::{CaPin, token_file};
use fabricwatch_tests::{ADMIN_TOKEN, AGENT_TOKEN, Agent, Postgres, Process, Server, Sysfs, wait_until};
use tempfile::TempDir;

use crate::authority::{Authority, CURRENT};
use crate::network::{ADDRESS, Network};
use crate::{command, replace, run};

fn generated(dir: &TempDir, role: &str) -> String {
    token_file::tokens(&fs::read_to_string(dir.path().join("fabricwatch.db.tokens")).unwrap(), role).unwrap().remove(0)
}

/// As the server tells it to an admin who chose the tokens.
fn pin_of(server: &mut Server) -> String {
    server.process.wait_for_line("a token that ends in ")
}

fn https(server: &Server) -> String {
    server.url.replace("http:", "https:")
}

fn links(url: &str, token: &str) -> Result<String, String> {
    run(command(&format!("fabricwatch links --json --server {url}")).env("FABRICWATCH_TOKEN", token))
}

fn in_folder(network: &Network, dir: &TempDir, line: &str, token: &str) -> Command {
    let mut command = network.command(line);
    command.current_dir(dir).env("FABRICWATCH_TOKEN", token);
    command
}

fn agent_flags(sysfs: &Sysfs) -> String {
    format!("--hostname n01 --state-dir state --sysfs {} --dev {}", sysfs.root().display(), sysfs.dev().display())
}

#[test]
fn beyond_loopback_every_program_needs_only_the_token() {
    let Some(network) = Network::new() else { return };
    let (dir, sysfs, url) = (TempDir::new().unwrap(), Sysfs::default(), format!("https://{ADDRESS}:9470"));
    let mut server = Process::spawn(network.command("fabricwatch serve --listen 0.0.0.0:9470").current_dir(&dir));
    assert_eq!(server.wait_for_line("listening on "), "https://0.0.0.0:9470");
    let as_role = |role, line: &str| in_folder(&network, &dir, line, &generated(&dir, role));
    let links = || run(&mut as_role("read", &format!("fabricwatch links --json --server {url}"))).unwrap();

    sysfs.add_adapter("mlx5_0", 1);
    let node = format!("--server {url} {}", agent_flags(&sysfs));
    let _agent = Process::spawn(&mut as_role("agent", &format!("fabricwatch-agent {node} --interval 100ms")));
    wait_until("the agent's port", || links().contains("n01"));
    let load = format!("fabricwatch-sim load --nodes 1 --ports 1 --interval 100ms --for 1s --server {url}");
    run(&mut as_role("agent", &load)).unwrap();
    wait_until("the simulator's port", || links().matches("\"ends\"").count() > 1);
    let doctor = as_role("agent", &format!("fabricwatch-agent doctor {node}")).output().unwrap();
    assert!(String::from_utf8_lossy(&doctor.stdout).contains("answers in"), "{doctor:?}");

    for place in [format!("--server {url}"), "--database sqlite://fabricwatch.db".into()] {
        let token = run(&mut as_role("admin", &format!("fabricwatch token create --role read {place}"))).unwrap();
        let status = format!("fabricwatch status --server {url}");
        wait_until("the new token", || run(&mut in_folder(&network, &dir, &status, &token)).is_ok());
    }
    run(&mut as_role("read", "fabricwatch status --server http://127.0.0.1:9470")).expect("loopback stays plain");

    let bare = CaPin::set(&generated(&dir, "read"), None);
    let status =
        |flags| run(&mut in_folder(&network, &dir, &format!("fabricwatch status --server {url} {flags}"), &bare));
    assert!(status("").unwrap_err().contains("use a token that ends in the server's CA pin"));
    status("--ca-file fabricwatch.db.ca.crt").unwrap();
    assert!(!server.output().contains(&bare) && !server.output().contains("PRIVATE KEY"));
}

#[test]
fn an_agent_on_plain_http_is_told_what_to_do_and_keeps_its_readings() {
    let Some(network) = Network::new() else { return };
    let (dir, sysfs) = (TempDir::new().unwrap(), Sysfs::default());
    let port = sysfs.add_adapter("mlx5_0", 1);
    let serve = |flags| {
        let line = format!("fabricwatch serve --listen 0.0.0.0:9470 {flags}");
        let mut server = Process::spawn(network.command(&line).current_dir(&dir));
        server.wait_for_line("listening on ");
        server
    };
    let agent = |scheme: &str| {
        let line =
            format!("fabricwatch-agent --server {scheme}://{ADDRESS}:9470 --interval 100ms {}", agent_flags(&sysfs));
        Process::spawn(&mut in_folder(&network, &dir, &line, &generated(&dir, "agent")))
    };
    let links = || run(&mut in_folder(&network, &dir, "fabricwatch links --json", &generated(&dir, "read"))).unwrap();

    let mut server = serve("--plain-http");
    server.wait_for_line("serving plain HTTP");
    let mut old = agent("http");
    wait_until("the agent's port", || links().contains("n01"));
    server.terminate();
    let mut server = serve("");
    old.wait_for_line("426 Upgrade Required: this port speaks TLS: use https://, with a token that ends in");
    server.wait_for_line(&format!("refused plain HTTP from {ADDRESS}"));
    port.set("counters/symbol_error", 54_321);
    let is_spooled = |file: fs::DirEntry| fs::read_to_string(file.path()).is_ok_and(|text| text.contains(",54321]"));
    wait_until("the reading", || dir.path().join("state/spool").read_dir().unwrap().flatten().any(is_spooled));
    old.terminate();
    // Only the spool knows of the errors now.
    port.set("counters/symbol_error", 0);

    let mut half_updated = agent("http");
    half_updated.wait_for_line("so it is not sent over plain HTTP: use https://");
    half_updated.terminate();
    for program in ["fabricwatch status", "fabricwatch-sim demo"] {
        let line = format!("{program} --server http://{ADDRESS}:9470");
        let refusal = run(&mut in_folder(&network, &dir, &line, &generated(&dir, "admin"))).unwrap_err();
        assert!(refusal.contains("not sent over plain HTTP"), "{refusal}");
    }
    let _new = agent("https");
    wait_until("the errors", || links().contains("\"degraded\""));
}

#[test]
fn no_token_reaches_another_server_and_a_token_file_moves_an_agent_to_a_new_ca() {
    // Both know the same secrets, so only the pin tells them apart.
    let (mut first, mut second, sysfs) = (Server::start(&[]), Server::start(&[]), Sysfs::default());
    let (folder, wrong) = (TempDir::new().unwrap(), pin_of(&mut first));
    let file = folder.path().join("token");
    replace(&file, format!("{AGENT_TOKEN}{wrong}"));
    sysfs.add_adapter("mlx5_0", 1);
    let mut agent = Agent::start(&https(&second), "n01", &sysfs, &["--token-file", file.to_str().unwrap()]);
    let advice = "does not have the CA that the token names";
    agent.process.wait_for_line(advice);
    for line in ["fabricwatch status", "fabricwatch-sim demo"] {
        let mut client = command(&format!("{line} --server {}", https(&second)));
        Process::spawn(client.env("FABRICWATCH_TOKEN", format!("{ADMIN_TOKEN}{wrong}"))).wait_for_line(advice);
    }
    let metrics = second.client().request("GET", "/metrics", &[], b"").unwrap().1;
    assert!(!metrics.contains("route=\"/api"), "no request arrived");

    replace(&file, format!("{AGENT_TOKEN}{wrong}\n{AGENT_TOKEN}{}\n", pin_of(&mut second)));
    wait_until("the agent's port", || second.client().port("n01", "mlx5_0").is_some());
}

#[test]
fn a_token_with_a_pin_also_works_where_a_trusted_ca_signed_the_certificate() {
    let authority = Authority::new("site");
    let token = format!("{ADMIN_TOKEN}{}", pin_of(&mut Server::start(&[])));
    for (name, is_right) in [("IP:127.0.0.1", true), ("DNS:elsewhere.invalid", false)] {
        let server = Server::start(&authority.issue(&name[..2], name, CURRENT).flags());
        let mut status = command(&format!("fabricwatch status --server {} --ca-file {}", server.url, authority.file()));
        assert_eq!(run(status.env("FABRICWATCH_TOKEN", &token)).is_ok(), is_right, "{name}");
    }
}

#[test]
fn openssl_verifies_the_server_by_its_ca_file_whose_fingerprint_is_the_pin() {
    let dir = TempDir::new().unwrap();
    let (tokens, ca) = (dir.path().join("site.tokens"), dir.path().join("site.ca.crt"));
    let flags =
        ["--token-file", tokens.to_str().unwrap(), "--external-url", "https://watch.example", "--tls-name", "head-ib"];
    let mut server = Server::start(&flags);
    let openssl = |line: &str, file: &Path| run(Command::new("openssl").args(line.split(' ')).arg(file));
    let connect = format!("s_client -connect {} -verify_return_error -x509_strict", &server.url["http://".len()..]);
    for name in ["-verify_ip 127.0.0.1", "-verify_hostname watch.example", "-tls1_2 -verify_hostname head-ib"] {
        openssl(&format!("{connect} {name} -CAfile"), &ca).unwrap();
    }
    openssl(&format!("{connect} -servername bank.example -verify_hostname bank.example -CAfile"), &ca).unwrap_err();
    let fingerprint = openssl("x509 -noout -fingerprint -sha256 -in", &ca).unwrap().replace(':', "").to_lowercase();
    assert_eq!(pin_of(&mut server), format!(".ca-{}", fingerprint.split_once('=').unwrap().1.trim()));
}

#[test]
fn the_ca_outlives_a_restart_a_copy_and_a_backup_and_servers_share_it() {
    let (dir, postgres) = (TempDir::new().unwrap(), Postgres::start());
    let sqlite = |name: &str| format!("sqlite://{}/{name}", dir.path().display());
    let mut server = Server::start(&["--database", &sqlite("first.db")]);
    let token = format!("{ADMIN_TOKEN}{}", pin_of(&mut server));
    server.restart();
    links(&https(&server), &token).unwrap();
    let back_up =
        |database: &str, to| run(command("fabricwatch backup --database").args([database, to]).current_dir(&dir));
    back_up(&sqlite("first.db"), "second.db").unwrap();
    run(command("fabricwatch copy-database").args([sqlite("second.db"), postgres.url()])).unwrap();
    back_up(&postgres.url(), "third.db").unwrap();
    for database in [postgres.url(), sqlite("third.db")] {
        links(&https(&Server::start(&["--database", &database])), &token).unwrap();
    }

    postgres.query("DELETE FROM certificate_authority");
    let mut serve = command("fabricwatch serve --listen 127.0.0.1:0 --database");
    serve.arg(postgres.url()).current_dir(&dir);
    let mut together = [(); 3].map(|()| Process::spawn(&mut serve));
    let pins = together.each_mut().map(|server| server.wait_for_line("a token that ends in "));
    assert!(pins.iter().all(|pin| *pin == pins[0] && !token.ends_with(pin)), "{pins:?}");
}
