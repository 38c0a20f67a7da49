use super::Severity::*;
use super::*;
use crate::logs::Reader;
use crate::model::{Suspect, Verdict};

macro_rules! fixture {
    ($name:literal) => {
        include_str!(concat!("../../fixtures/audit/", $name))
    };
}

const DB_CSV: &str = fixture!("ibdiagnet2.db_csv");
const CABLES: &str = fixture!("ibdiagnet2.cables");
const ERRORS: &str = fixture!("ibqueryerrors.txt");
const LINK_INFO: &str = fixture!("iblinkinfo.txt");
const IBSTAT: &str = fixture!("ibstat.txt");
const MLXLINK: &str = fixture!("mlxlink.txt");
const PRINTED: [&str; 8] = [
    ERRORS,
    LINK_INFO,
    IBSTAT,
    MLXLINK,
    fixture!("mlxlink.json"),
    fixture!("perfquery.txt"),
    fixture!("ethtool.hex"),
    fixture!("pages.hex"),
];

fn audit_of(files: &[(&str, &str)]) -> Audit {
    let mut inputs = Inputs::default();
    files.iter().for_each(|(name, text)| inputs.add(name, text.as_bytes()).unwrap());
    inputs.audit(&Thresholds::default()).unwrap()
}

fn audit(texts: &[&str]) -> Audit {
    let names = ["a", "b", "c", "d"];
    audit_of(&Vec::from_iter(names.into_iter().zip(texts.iter().copied())))
}

fn found(audit: &Audit) -> Vec<(&str, Severity)> {
    audit.findings.iter().map(|finding| (&*finding.ends[0].node, finding.severity)).collect()
}

#[track_caller]
fn assert_says(sentences: &[String], words: &str) {
    assert!(sentences.iter().any(|sentence| sentence.contains(words)), "{words:?} is not in {sentences:#?}");
}

/// The `db_csv` with another row of `PM_INFO` for a port: link downs, symbol errors, and the wide symbol errors.
fn with_counts(text: &str, (node, port): (u64, u32), counts: [u64; 3]) -> String {
    let port_guid = if node < 0xa0 { node + 1 } else { node };
    let [downs, narrow, wide] = counts;
    let row = format!("{node:#018x},{port_guid:#018x},{port},{downs},{narrow},{wide},0,0,0");
    text.replace("END_PM_INFO", &format!("{row}\nEND_PM_INFO"))
}

fn a_day_later(text: &str) -> String {
    text.replace("2026-01-05", "2026-01-06")
}

#[test]
fn restarts_a_few_old_errors_and_absurd_wide_counts_are_no_finding() {
    let audit = audit(&[DB_CSV, fixture!("ibdiagnet2.pm"), fixture!("ibdiagnet2.net_dump")]);
    assert_eq!((audit.links, audit.observed, found(&audit)), (6, 6, vec![("n01", Degraded)]));
    let finding = &audit.findings[0];
    assert_eq!(finding.name, "n01 mlx5_0:1 ↔ leaf1 port 1 (1/1/1)");
    assert_says(&finding.reasons, "symbol_error at n01 mlx5_0:1 is saturated at 65535 after 4 days");
    assert!(finding.advice.starts_with("Reseat both ends of the cable") && finding.advice.contains("perfquery -R"));
    assert_says(&finding.modules, "Acme DAC-2, serial C100");
    assert_says(&audit.minor, "n02 mlx5_0:1 is 30");
    assert_says(&audit.explained, "Link downs on 5 links");
    assert_says(&audit.unseen, "No bit error rates for 5 of 6 links");
    assert_eq!(audit.changes, []);
}

#[test]
fn the_counter_that_moved_holds_and_uptime_sets_its_rate() {
    for (port, counts, severity) in [
        ((0x30, 1), [0, 0, 9000], Some(Degraded)),
        ((0x30, 1), [0, 9000, 0], Some(Degraded)),
        ((0xa0, 3), [0, 9000, 9000], Some(AtRisk)),
        ((0xa0, 3), [0, 200, 200], None),
    ] {
        let audit = audit(&[&with_counts(DB_CSV, port, counts)]);
        assert_eq!(found(&audit).get(1).copied(), severity.map(|it| ("n03", it)), "{port:?} {counts:?}");
    }
}

#[test]
fn what_rises_while_ibdiagnet_runs_comes_first() {
    let text = with_counts(DB_CSV, (0x40, 1), [0, 50, 0]).replace(",1,0,0,0,0,0xffff", ",1,0,50,0,0,0xffff");
    let audit = audit(&[&text]);
    assert_eq!(found(&audit), [("n04", Degraded), ("n01", Degraded)]);
    assert_says(&audit.findings[0].reasons, "rose by 50 while ibdiagnet ran");
}

#[test]
fn link_downs_count_where_both_ends_saw_them_and_the_neighbours_did_not() {
    let flapping = with_counts(DB_CSV, (0x30, 1), [25, 0, 0]);
    assert_says(&audit(&[&flapping]).findings[1].reasons, "it went down 25 times in 4 days");
    let everywhere = (1..=5).fold(DB_CSV.to_owned(), |text, host| with_counts(&text, (host << 4, 1), [25, 0, 0]));
    assert_eq!(found(&audit(&[&everywhere])), []);
    let old = audit(&[&with_counts(DB_CSV, (0xa0, 3), [250, 0, 0])]);
    assert_eq!(found(&old), [("n01", Degraded)]);
    assert_says(&old.minor, "is 250, where the links beside it have 40");
    assert_eq!(found(&audit(&[&ERRORS.replace("Counter == 6]", "Counter == 200]")])).len(), 2);
}

#[test]
fn error_rates_and_light_are_judged_and_broken_readings_are_not() {
    let audit = audit(&[fixture!("ibdiagnet2.net_dump_ext"), CABLES]);
    assert_eq!(found(&audit), [("MF0;leaf1:MQM9700/U1", Degraded), ("n04", AtRisk)]);
    assert_eq!(audit.findings[0].raw_ber, Some(3e-4));
    assert_eq!(
        audit.findings[1].reasons,
        ["lane 1 at n04 mlx5_0:1 receives -9.0 dBm, and its module's alarm is at -6.0"]
    );
    assert!(audit.findings[1].advice.starts_with("Clean"));
    assert_says(&audit.unseen, "The received light on 1 of 6 links");
    let from_registers = self::audit(&[&DB_CSV.replace(",2,9,15,255,15,255", ",2,9,15,255,4,12")]);
    assert_says(
        &from_registers.findings.iter().flat_map(|it| it.reasons.clone()).collect::<Vec<_>>(),
        "symbol bit error rate at n05",
    );
}

#[test]
fn two_runs_give_their_changes_in_whichever_order_they_come() {
    let before = with_counts(DB_CSV, (0x30, 1), [0, 9000, 0]);
    let after = with_counts(&a_day_later(&before), (0x20, 1), [0, 2030, 0])
        .replace("C100", "C200")
        .replace("0x00000000000000a0,7,0x00000000000000b0,3\n", "")
        .replace(",7,0x0000005ec2e7c0de,0,2,2052,5,4", ",7,0x0000005ec2e7c0de,0,2,2052,2,1")
        .replace("b0,3,0x0000005ec2e7c0de,0,2,2052,5,4", "b0,3,0x0000005ec2e7c0de,0,2,2052,2,1")
        .replace("a0,4,0x0000005ec2e7c0de,0,2,2052", "a0,4,0x0000005ec2e7c0de,0,1,2052");
    for texts in [[&*before, &after], [&after, &before]] {
        let audit = audit(&texts);
        assert_eq!(
            found(&audit),
            [("MF0;leaf1:MQM9700/U1", Down), ("n02", Degraded), ("n01", Degraded), ("n04", Degraded)]
        );
        let kinds = Vec::from_iter(audit.changes.iter().map(|change| change.kind));
        assert_eq!(kinds, [ChangeKind::Gone, ChangeKind::Slower, ChangeKind::ModuleSwapped, ChangeKind::CountersRose]);
        assert_says(&audit.findings[1].reasons, "rose by 2000 in 24.0 h");
        assert_says(&audit.minor, "is 9000 after 4 days of uptime (limit: 14 an hour), and rose by only 0");
    }
    assert_says(
        &audit(&[CABLES, &a_day_later(DB_CSV).replace("CABLE_INFO", "OTHER")]).unseen,
        "modules were read 24.0 h before",
    );
}

#[test]
fn ibqueryerrors_is_judged_alone_with_cabling_and_against_an_earlier_report() {
    let alone = audit(&[ERRORS]);
    assert_eq!((found(&alone), alone.findings[0].ends.len()), (vec![("n03", Degraded)], 2));
    assert_says(&alone.unseen, "totals of unknown age");
    let cabled = audit(&[ERRORS, LINK_INFO]);
    assert_eq!((cabled.links, cabled.unobserved, found(&cabled)), (6, 0, vec![("n03", Degraded)]));
    let later = ERRORS.replace("port 2: [", "port 4: [PortRcvErrors == 500] [");
    for audit in [audit(&[LINK_INFO, ERRORS, &later]), audit(&[LINK_INFO, &(ERRORS.to_owned() + &later)])] {
        assert_eq!(found(&audit), [("n04", Degraded), ("n03", AtRisk)]);
        assert_says(&audit.findings[0].reasons, "rose by 500 between the runs");
    }
    let other_subnet = ERRORS.replace("0xa0", "0xc0").replace("0x51", "0x71").replace("0031", "0081");
    assert_eq!(audit(&[ERRORS, &other_subnet]).findings.len(), 2);
    assert_says(&audit(&[ERRORS.split("## Summary").next().unwrap()]).unseen, "may be cut short");
}

#[test]
fn a_folder_for_each_run_may_hold_a_tools_output_twice() {
    let long = fixture!("iblinkinfo-l.txt");
    let without = |text: &str| {
        String::from_iter(
            text.lines().filter(|line| !line.contains("n05") && !line.contains("0051")).map(|it| format!("{it}\n")),
        )
    };
    let audit =
        audit_of(&[("old/a", LINK_INFO), ("old/b", long), ("new/a", &without(LINK_INFO)), ("new/b", &without(long))]);
    assert_eq!((found(&audit), audit.changes.len()), (vec![("n05", Down)], 1));
}

#[test]
fn perfquery_finds_its_link_by_lid_and_both_widths_are_one_reading() {
    let audit = audit(&[LINK_INFO, fixture!("perfquery.txt")]);
    assert_eq!((found(&audit), audit.unobserved), (vec![("n02", Degraded)], 5));
    assert_eq!(
        audit.findings[0].reasons,
        ["symbol_error at n02 mlx5_0:1 is 9000 since an unknown time (limit: 14 an hour)"]
    );
}

#[test]
fn a_link_that_is_narrow_or_not_active_is_found_and_an_empty_port_is_not() {
    let edited = |old, new| {
        let edit = |line: &str| {
            if line.contains("n03") || line.contains("0031") { line.replace(old, new) } else { line.into() }
        };
        audit(&[&Vec::from_iter(LINK_INFO.lines().map(edit)).join("\n")])
    };
    assert_says(&edited("( 4X", "( 1X").findings[0].reasons, "100 Gb/s (1X NDR) where its peers run at 400");
    assert!(edited("Active/", "Initialize/").findings[0].advice.contains("subnet manager"));
    let clean = audit(&[LINK_INFO]);
    assert_eq!((found(&clean), clean.observed, clean.diagnosis().verdict), (vec![], 0, Verdict::Inconclusive));
    assert_says(&clean.unseen, "No link on 2 switch ports");
}

#[test]
fn ibstat_of_many_hosts_shows_the_port_that_differs() {
    let of_host = |host: u32| {
        let text = IBSTAT.replace("0x00", &format!("0x0{host}"));
        let text = match host {
            2 => text.replace("Rate: 400", "Rate: 200"),
            3 => text.replace("Active", "Down").replace("LinkUp", "Polling"),
            _ => text,
        };
        String::from_iter(text.lines().map(|line| format!("n{host}: {line}\n")))
    };
    let audit = audit(&[&String::from_iter((1..=6).map(of_host))]);
    let first_ports = Vec::from_iter(audit.findings.iter().map(|it| (&*it.name, it.severity)));
    assert_eq!(first_ports, [("n3 mlx5_0:1", Down), ("n2 mlx5_0:1", Degraded)]);
    assert_eq!(found(&self::audit(&[IBSTAT])), []);
}

#[test]
fn mlxlinks_text_and_json_say_the_same_and_a_prompt_names_the_port() {
    let (text, json) = (audit(&[MLXLINK]), audit(&[fixture!("mlxlink.json")]));
    assert_eq!((&text.findings, &text.ports), (&json.findings, &json.ports));
    let measurement = &text.ports[0].measurement;
    assert_eq!(
        (&measurement.histogram[..], measurement.module.as_ref().unwrap().tx_power.lowest()),
        (&[900_000, 400][..], None)
    );
    assert_eq!((text.findings[0].severity, text.findings[0].reasons.len()), (Degraded, 2));
    let prompted = format!("[root@n05 ~]# mlxlink -d mlx5_0 -m -c\n{MLXLINK}");
    assert_eq!(audit(&[LINK_INFO, &prompted]).findings[0].name, "n05 mlx5_0:1 ↔ leaf1 port 5");
    assert_eq!(audit(&[&MLXLINK.repeat(2)]).findings.len(), 2);
}

#[test]
fn a_later_report_of_the_same_module_gives_the_rate_since() {
    let cleaned = MLXLINK.replace("600.0", "720.0").replace("-9.8", "1.0");
    let audit = audit(&[MLXLINK, &cleaned]);
    assert_eq!((audit.links, found(&audit), audit.ports[0].measurement.ber.raw), (1, vec![], Some(0.0)));
}

#[test]
fn a_modules_memory_reads_the_same_in_each_form() {
    let pages = fixture!("pages.hex");
    let paged = |(at, line): (usize, &str)| format!("0{}{line}\n", if at < 16 { 0 } else { 3 });
    let by_address = String::from_iter(pages.lines().filter(|line| !line.starts_with('#')).enumerate().map(paged));
    for text in [fixture!("ethtool.hex"), pages, &by_address] {
        let audit = audit(&[text]);
        assert_eq!(audit.ports[0].text, "Acme, serial M600; an optical module; 41 °C; receives -17.0 to 0.0 dBm");
        assert_eq!((found(&audit), audit.observed), (vec![("a", AtRisk)], 0));
    }
}

fn captured(text: &str) -> String {
    let text = text.replace('\n', "\r\n").replace("Active", "\x1b[32mActive\x1b[0m");
    format!("\u{feff}=~=~= PuTTY log =~=~=\r\nWelcome to the cluster.\r\n$ sudo it\r\n{text}$ exit\r\n")
}

#[test]
fn a_terminals_capture_in_utf16_reads_as_the_clean_file() {
    for text in PRINTED.into_iter().chain([DB_CSV, CABLES]) {
        let mut inputs = Inputs::default();
        inputs.add("a", &Vec::from_iter(captured(text).encode_utf16().flat_map(u16::to_le_bytes))).unwrap();
        assert_eq!(inputs.audit(&Thresholds::default()), Some(audit(&[text])), "{text}");
    }
    let resaved = DB_CSV.replace("18446744073709551576", "1.84467E+19").replace('"', "").replace('\n', ",,\r\n");
    assert_eq!(audit(&[&resaved]), audit(&[DB_CSV]));
}

#[test]
fn other_files_are_refused_with_their_cause() {
    let refusal = |text: &str| Inputs::default().add("a", text.as_bytes()).unwrap_err();
    assert_eq!(
        [" \n", "Dear admin,", fixture!("ibdiagnet2.log")].map(refusal),
        [Refusal::Empty, Refusal::Unknown, Refusal::Unneeded]
    );
    for (text, cause) in [
        (&fixture!("mlxlink.json")[..200], "JSON is malformed"),
        (r#"{"result": null, "status": {"message": "no such device"}}"#, "no such device"),
        (&fixture!("pages.hex").replacen("00: 11", "00: 03", 1), "identifier 0x03"),
        ("START_NODES\nEND_NODES\n", "no link and no port"),
        (&ERRORS.repeat(1001), "more than 1000 reports"),
        (&(IBSTAT.to_owned() + &"\n".repeat(1_000_000)), "more than 1000000 lines"),
    ] {
        assert!(refusal(text).to_string().contains(cause), "{}", refusal(text));
    }
}

/// Whether the files were audited, and the diagnosis.
fn diagnose(texts: &[&str]) -> (bool, crate::verdict::Diagnosis) {
    let (mut tools, mut reader) = (AmongLogs::new(1 << 20), Reader::default());
    for text in texts {
        if tools.feed(text.as_bytes()) {
            reader.feed(text.as_bytes());
        }
        tools.end_file("a");
    }
    let (tools, mut diagnosis) = (tools.finish(), crate::verdict::log::alone(&reader.finish()));
    if let Some(audit) = tools.instead_of(&diagnosis) {
        return (true, audit.diagnosis());
    }
    tools.add_to(&mut diagnosis);
    (false, diagnosis)
}

#[test]
fn diagnose_audits_a_tools_output_and_leaves_a_jobs_log_to_the_log_reader() {
    for text in PRINTED.into_iter().chain([DB_CSV]) {
        assert!(diagnose(&[text]).0 && diagnose(&[&captured(text)]).0, "{text}");
    }
    let (_, diagnosis) = diagnose(&[ERRORS]);
    assert_eq!(diagnosis.verdict, Verdict::Fabric);
    assert_eq!(diagnosis.suspects, [Suspect::Link { ends: audit(&[ERRORS]).findings[0].ends.clone() }]);
    let (is_audited, healthy) = diagnose(&[&format!("Starting job 7\n{IBSTAT}")]);
    assert_eq!((is_audited, healthy.verdict), (false, Verdict::NoFaultFound));
    let crash = "Traceback (most recent call last):\n  File \"train.py\", line 3, in <module>\nKeyError: 'x'\n";
    for texts in [&[&*format!("{IBSTAT}{crash}")][..], &[&format!("{ERRORS}{crash}")], &[crash, DB_CSV]] {
        let (is_audited, diagnosis) = diagnose(texts);
        assert_eq!((is_audited, diagnosis.verdict), (false, Verdict::Application));
    }
    let clean = "## Summary: 7 nodes checked, 0 bad nodes found\n##  21 ports checked, 0 ports have errors\n";
    let empty_ports = Vec::from_iter(LINK_INFO.lines().filter(|line| !line.contains("Active"))).join("\n");
    assert_eq!(
        [clean, &empty_ports].map(|text| diagnose(&[text]).1.verdict),
        [Verdict::NoFaultFound, Verdict::Inconclusive]
    );
    assert_eq!(diagnose(&["step 1\nstep 2\n", ERRORS]).1.verdict, Verdict::Inconclusive);
    assert_eq!(diagnose(&[fixture!("ibdiagnet2.log")]).1.verdict, Verdict::Inconclusive);
}

#[test]
fn cleared_counters_clear_no_link() {
    let before = with_counts(DB_CSV, (0x30, 1), [0, 9000, 0]).replace("2026-01-05", "2025-12-20");
    let erring = audit(&[&before, &with_counts(DB_CSV, (0x30, 1), [0, 3000, 0]).replace(",345600", ",3456000")]);
    assert_says(&erring.findings.iter().flat_map(|it| it.reasons.clone()).collect::<Vec<_>>(), "n03 mlx5_0:1");
    let cleared = audit(&[&with_counts(DB_CSV, (0x30, 1), [0, 9000, 0]), &a_day_later(DB_CSV)]);
    assert_says(&cleared.minor, "n03 mlx5_0:1 was 9000 in the earlier run, and has been cleared since");
    assert_says(&cleared.unseen, "Counters fell on 1 of 6 links");
    let reversed = audit(&[&ERRORS.replace("Counter == 6]", "Counter == 60]"), ERRORS]);
    assert_eq!(reversed.changes, []);
    assert_says(&reversed.unseen, "or the runs are in the wrong order");
}

#[test]
fn a_restart_does_not_explain_far_more_link_downs_than_the_neighbours_have() {
    let after = with_counts(&a_day_later(DB_CSV), (0xa0, 3), [110, 0, 0]);
    let audit = audit(&[DB_CSV, &after]);
    assert!(found(&audit).contains(&("n03", Degraded)), "{audit:#?}");
}

#[test]
fn a_cut_second_run_says_whose_counters_are_old_and_clears_nothing() {
    let later = a_day_later(DB_CSV);
    let rows = later.find("START_PM_INFO").unwrap();
    let cut = later[rows..].match_indices('\n').nth(3).unwrap().0;
    let audit = audit(&[DB_CSV, &later[..=rows + cut]]);
    assert_says(&audit.unseen, "The last run did not read the counters of 6 links");
    assert!(audit.summary().ends_with("The files do not show everything."));
}

#[test]
fn a_switch_that_is_gone_is_one_finding() {
    // All that is left is the other switch, to which one host has been moved.
    let is_lost = |line: &&str| {
        ["a0", "10", "20", "30", "40"].iter().any(|node| line.contains(&format!("0x00000000000000{node}")))
    };
    let later = Vec::from_iter(a_day_later(DB_CSV).lines().filter(|line| !is_lost(line))).join("\n");
    let later = later.replace("END_LINKS", "0x00000000000000b0,3,0x0000000000000050,1\nEND_LINKS");
    let audit = audit(&[DB_CSV, &later]);
    let down = Vec::from_iter(audit.findings.iter().filter(|it| it.severity == Down && it.name.contains("leaf1")));
    assert_eq!((down.len(), &*audit.findings[0].name), (1, "switch leaf1"), "{audit:#?}");
}

#[test]
fn diagnose_takes_a_tools_own_warnings_and_suppressed_counters_for_gaps() {
    let warned = format!("ibwarn: [7] _do_madrpc: recv failed: Connection timed out\n{ERRORS}");
    assert_eq!(diagnose(&[&warned]).1.verdict, diagnose(&[ERRORS]).1.verdict);
    let clean = "## Summary: 4 nodes checked, 0 bad nodes found\n##          18 ports checked, 0 ports have errors beyond threshold\n## Suppressed:";
    assert_eq!(diagnose(&[&format!("{clean}\n")]).1.verdict, Verdict::NoFaultFound);
    assert_eq!(diagnose(&[&format!("{clean} SymbolErrorCounter\n")]).1.verdict, Verdict::Inconclusive);
}
