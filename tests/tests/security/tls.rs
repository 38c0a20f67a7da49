use std::fs;
use std::path::Path;
use std::process::Command;

use fabricwatch_tests::{Agent, Process, Server, Sysfs, wait_until};

use crate::authority::{Authority, CURRENT};
use crate::{command, refusal, replace, run};

const LOOPBACK: &str = "IP:127.0.0.1";

fn links(server: &Server, authority: &Authority) -> Result<String, String> {
    run(command(&format!("fabricwatch links --json --server {}", server.url))
        .env("FABRICWATCH_CA_FILE", authority.file()))
}

fn copy(from: &str, to: impl AsRef<Path>) {
    replace(to.as_ref(), fs::read(from).unwrap());
}

#[test]
fn each_program_works_with_a_private_ca() {
    let (authority, sysfs) = (Authority::new("site"), Sysfs::default());
    let server = Server::start(&authority.issue("head", LOOPBACK, CURRENT).flags());
    assert!(server.url.starts_with("https://"));
    sysfs.add_adapter("mlx5_0", 1);
    let _agent = Agent::start(&server.url, "n01", &sysfs, &["--ca-file", &authority.file()]);
    wait_until("the agent's port", || links(&server, &authority).unwrap().contains("n01"));
    let load = format!("fabricwatch-sim load --nodes 1 --ports 1 --interval 100ms --server {}", server.url);
    let _simulator = Process::spawn(command(&load).args(["--ca-file", &authority.file()]));
    wait_until("the simulator's port", || links(&server, &authority).unwrap().matches("\"ends\"").count() > 1);
}

#[test]
fn each_program_says_why_a_handshake_failed() {
    let (authority, stranger, namesake) = (Authority::new("site"), Authority::new("other"), Authority::new("site"));
    let good = Server::start(&authority.issue("head", LOOPBACK, CURRENT).flags());
    let misnamed = Server::start(&authority.issue("other", "DNS:elsewhere.invalid", CURRENT).flags());
    let (plain, self_signed) = (Server::start(&["--plain-http"]), Server::start(&authority.pair("ca").flags()));
    // Our own server would not start with this one.
    let old = authority.issue("old", LOOPBACK, [2020, 2021]);
    let words = ["s_server", "-www", "-accept", "127.0.0.1:0", "-cert", &old.certificate, "-key", &old.key];
    let mut expired = Process::spawn(Command::new("openssl").args(words));
    for (url, trusted, advice) in [
        (good.url.clone(), &stranger, "give its CA with --ca-file"),
        (good.url.clone(), &namesake, "another CA with the same name"),
        (misnamed.url.clone(), &authority, "must be in the certificate's subjectAltName"),
        (self_signed.url.clone(), &authority, "CA:FALSE"),
        (format!("https://{}", expired.wait_for_line("ACCEPT ")), &authority, "renew the server's certificate"),
        (plain.url.replace("http:", "https:"), &authority, "does not speak TLS"),
        (good.url.replace("https:", "http:"), &authority, "speaks TLS: use https://"),
    ] {
        let (sysfs, trust) = (Sysfs::default(), ["--ca-file", &trusted.file()]);
        Agent::start(&url, "n01", &sysfs, &trust).process.wait_for_line(advice);
        for line in ["fabricwatch status", "fabricwatch-sim load --nodes 1 --interval 100ms", "fabricwatch-sim demo"] {
            Process::spawn(command(line).args(["--server", &url]).args(trust)).wait_for_line(advice);
        }
    }
}

#[test]
fn a_new_pair_is_served_without_a_restart_and_a_bad_one_is_not() {
    let (first, second, sysfs) = (Authority::new("first"), Authority::new("second"), Sysfs::default());
    let (served, next) = (first.issue("head", LOOPBACK, CURRENT), second.issue("head", LOOPBACK, CURRENT));
    let mut server = Server::start(&served.flags());
    for (certificate, fault) in [
        (&next.key, "is not a whole certificate"),
        (&second.issue("old", LOOPBACK, [2020, 2021]).certificate, "has expired"),
        (&second.issue("early", LOOPBACK, [2119, 2120]).certificate, "is not valid yet"),
        (&next.certificate, "is not the key of the first certificate"),
    ] {
        copy(certificate, &served.certificate);
        server.process.wait_for_line(fault);
        links(&server, &first).unwrap();
    }
    copy(&next.key, &served.key);
    server.process.wait_for_line("reloaded the certificate");
    assert!(links(&server, &first).unwrap_err().contains("no trusted CA"));

    let trusted = first.path("trusted");
    copy(&first.file(), &trusted);
    sysfs.add_adapter("mlx5_0", 1);
    let mut agent = Agent::start(&server.url, "n01", &sysfs, &["--ca-file", trusted.to_str().unwrap()]);
    agent.process.wait_for_line("no trusted CA");
    replace(&trusted, [first.file(), second.file()].map(|file| fs::read(file).unwrap()).concat());
    wait_until("the agent to trust the new CA", || links(&server, &second).unwrap().contains("n01"));
}

#[test]
fn bad_files_are_refused_at_the_start() {
    let authority = Authority::new("site");
    authority.issue("head", LOOPBACK, CURRENT);
    authority.issue("old", LOOPBACK, [2020, 2021]);
    let serve = "fabricwatch serve --listen 127.0.0.1:0";
    let client = "--server https://127.0.0.1:0 --ca-file head.key";
    for (line, cause) in [
        (format!("{serve} --tls-cert head.crt"), "--tls-key"),
        (format!("{serve} --tls-cert head.crt --tls-key head.key --plain-http"), "not both"),
        (format!("{serve} --tls-name head:9470"), "with no port"),
        (format!("{serve} --tls-cert absent.crt --tls-key head.key"), "cannot read absent.crt"),
        (format!("{serve} --tls-cert head.crt --tls-key head.crt"), "holds no private key"),
        (format!("{serve} --tls-cert head.crt --tls-key old.key"), "old.key is not the key"),
        (format!("{serve} --tls-cert old.crt --tls-key old.key"), "has expired"),
        (format!("fabricwatch status {client}"), "holds no certificate"),
        (format!("fabricwatch-agent --state-dir state {client}"), "holds no certificate"),
        (format!("fabricwatch-agent sweep --state-dir state {client}"), "holds no certificate"),
        (format!("fabricwatch-sim demo {client}"), "holds no certificate"),
    ] {
        let said = refusal(command(&line).current_dir(authority.path("")));
        assert!(said.contains(cause), "{line}: {said}");
    }
}
