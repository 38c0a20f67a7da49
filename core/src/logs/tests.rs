use std::collections::BTreeSet;

use super::row::{RULES, Role, Row};
use super::*;

fn read(text: &str) -> LogFacts {
    let mut reader = Reader::default();
    reader.feed(text.as_bytes());
    reader.finish()
}

/// What an error states, as the `key=value` words of a row's sample.
fn stated(error: &LogError) -> BTreeSet<String> {
    let serde_json::Value::Object(fields) = serde_json::to_value(error).unwrap() else { unreachable!() };
    let is_fact = |key: &str| !["fault", "library", "meaning", "text", "line", "file", "repeats"].contains(&key);
    let facts = fields.iter().filter(|(key, _)| is_fact(key));
    facts.map(|(key, value)| format!("{key}={value}").replace('"', "").replace(' ', "_")).collect()
}

fn words(text: &str) -> BTreeSet<String> {
    text.split_whitespace().map(str::to_owned).collect()
}

fn assert_states(text: &str, expected: &[&str]) {
    let found: Vec<_> = read(text).errors.iter().map(stated).collect();
    assert_eq!(found, expected.iter().map(|facts| words(facts)).collect::<Vec<_>>(), "{text}");
}

fn openib(rank: u32, host: &str, peer: &str, status: u8) -> String {
    format!(
        "[[7,1],{rank}][btl_openib_component.c:3492:handle_wc] from {host} to: {peer} error polling LP CQ with status \
         SOME ERROR status number {status} for wr_id 40c5e00 opcode 0  vendor error 129 qp_idx 0\n"
    )
}

const RETRY: &str = "host=node-1.local rank=45 peer_host=node-2 wc_status=12 vendor_err=129";

fn is_silent(role: Role) -> bool {
    matches!(role, Role::Layout | Role::Context | Role::Harmless | Role::GpuBuffers | Role::LinkUp | Role::DriverStart)
}

/// How reading `text` differs from what `row` says of its sample.
fn misreading(row: &Row, text: &str) -> Option<String> {
    let found = read(text);
    let is_right = match (row.role, &found.errors[..]) {
        (role, []) if is_silent(role) => {
            let ranks: BTreeSet<_> = found.rank_hosts.iter().map(|(rank, host)| format!("{rank}={host}")).collect();
            ranks == words(row.sample.1)
        }
        (role, _) if is_silent(role) => false,
        (_, [error]) => {
            let is_own = error.signal.is_some() || (error.fault, &*error.meaning) == (row.fault, row.meaning);
            is_own && stated(error) == words(row.sample.1)
        }
        _ => false,
    };
    let errors: Vec<_> = found.errors.iter().map(|error| (&error.meaning, stated(error))).collect();
    (!is_right).then(|| format!("{text:?}\n    gave {errors:?}\n"))
}

#[test]
fn every_row_reads_its_sample() {
    let mut wrong = String::new();
    for rule in RULES.iter() {
        let sample = rule.row.sample.0;
        assert!(!sample.is_empty(), "no sample for {}", rule.row.pattern);
        if rule.pattern().find_at(sample.as_bytes(), 0).is_none() {
            wrong += &format!("{} does not match its sample\n", rule.row.pattern);
        }
        wrong.extend(misreading(rule.row, sample));
    }
    assert!(wrong.is_empty(), "{wrong}");
}

#[test]
fn mail_can_wrap_every_sample_between_any_two_words() {
    let mut wrong = String::new();
    let own_words = |text: &str| clean::pieces(format!("{} ", text.trim()).as_bytes())[0].text.trim_ascii().to_vec();
    // At the start of a line, nothing tells a host or a number with its colon from a launcher's label.
    let is_ambiguous = |head: &str, tail: &str| {
        let word = tail.split_whitespace().next().unwrap_or_default();
        own_words(head).is_empty() || !own_words(tail).starts_with(word.as_bytes())
    };
    for row in RULES.iter().map(|rule| rule.row).filter(|row| {
        row.beside.is_empty() && !row.role.is_generic() && row.fault != Fault::Unrecognised && !is_silent(row.role)
    }) {
        let sample = row.sample.0;
        let spaces = sample.match_indices(' ').filter(|(at, _)| !is_ambiguous(&sample[..*at], &sample[*at..]));
        let wrapped = spaces.map(|(at, _)| format!("> {}\n> {}", &sample[..at], &sample[at + 1..]));
        wrong.extend(wrapped.filter_map(|text| misreading(row, &text)).take(3));
    }
    assert!(wrong.is_empty(), "{wrong}");
}

#[test]
fn a_terminal_can_wrap_a_line_anywhere() {
    let line = openib(45, "node-1.local", "node-2", 12);
    let line = line.trim_end();
    for width in 40..line.len() {
        for step in [width, width - 1] {
            let starts = (0..line.len() - (width - step)).step_by(step);
            let rows: Vec<_> = starts.map(|at| &line[at..line.len().min(at + width)]).collect();
            assert_states(&format!("{}\nthe next line of the output\n", rows.join("\n")), &[RETRY]);
        }
    }
}

#[test]
fn mail_can_quote_between_any_two_words() {
    let line = openib(45, "node-1.local", "node-2", 12);
    for (space, _) in line.match_indices(' ') {
        for quote in ["\n> > ", " >> ", "\r\n>>> "] {
            assert_states(&format!("> > {}{quote}{}", &line[..space], &line[space + 1..]), &[RETRY]);
        }
    }
}

fn quoted(text: &str, mark: &str) -> String {
    text.lines().map(|line| format!("{mark}{line}\n")).collect()
}

#[test]
fn a_log_counts_once_however_often_a_mail_quotes_it() {
    let log = openib(1, "n1", "n2", 12).repeat(3) + &openib(2, "n3", "n2", 12);
    let (prose, chatter) = ("Any news?\n".repeat(12), quoted(&"step\n".repeat(12), "> "));
    let rewrapped = log.replace(" error polling", "\nerror polling");
    let threads = [
        ["", "> ", "> > ", ">>> "].map(|mark| quoted(&log, mark)).concat(),
        ["&gt; &gt; ", "&gt; ", ""].map(|mark| quoted(&log, mark)).concat(),
        [quoted(&log, "> "), quoted(&rewrapped, ">> "), quoted(&openib(2, "n3", "n2", 12), ">>> ")].concat(),
        format!("On Monday, Ann wrote:\n{}", quoted(&log, "> ")).repeat(4),
        format!("{}\nThe same here.\n", quoted(&log, "> ")).repeat(4),
        format!("{chatter}{}{chatter}{prose}", quoted(&log, "> ")).repeat(4),
        format!("{log}{prose}-----Original Message-----\n{prose}").repeat(4),
    ];
    for thread in threads {
        assert_eq!(
            Vec::from_iter(read(&thread).errors.iter().map(|error| error.rank)),
            [1, 1, 1, 2].map(Some),
            "{thread}"
        );
    }
}

#[test]
fn a_line_that_a_job_repeats_counts_each_time() {
    let line = openib(1, "n1", "n2", 12);
    let lost_its_marks = format!("> {}", line.replace(" error polling", "\nerror polling"));
    for each in [line.clone(), format!("> {line}>\n"), format!("{line}\n> plot(x)\n\n-----\n"), lost_its_marks] {
        assert_eq!(read(&each.repeat(9)).errors.len(), 9, "{each}");
    }
    assert_eq!(read(&(quoted(&line, "> ") + &line.repeat(5))).errors.len(), 5, "the fullest copy counts");
}

#[test]
fn the_steps_of_a_later_copy_are_no_progress() {
    let log = "step 1 done\nstep 2 done\nstep 3 done\nstep 4 done\nKeyError: 'a'\n";
    let errors = read(&(log.to_owned() + &quoted(log, "> "))).errors;
    assert_eq!(Vec::from_iter(errors.iter().map(|error| (error.place.line, error.outlived))), [(5, false)]);
}

#[test]
fn a_tag_can_split_a_line_anywhere_and_another_rank_come_between() {
    let line = openib(45, "node-1.local", "node-2", 12);
    for at in 1..line.len() - 1 {
        let (head, tail) = line.split_at(at);
        assert_states(&format!("[1,45]<stderr>:{head}[1,3]<stdout>:step 7\n[1,45]<stderr>:{tail}"), &[RETRY]);
    }
}

#[test]
fn second_lines_find_their_own_process() {
    let first =
        |pid| format!("[n1:{pid}:0:{pid}] a.c:1  Remote access on mlx5_0:1/IB (synd 0x13 vend 0x88 hw_synd 0/0)\n");
    let second = |pid, lid| format!("[n1:{pid}:0:{pid}] a.c:1  DCI QP 0x9 wqe[3]: SEND s-- [rqpn 0x1 rlid {lid}]\n");
    let facts = read(&[first(7), first(8), second(8, 80), second(7, 70)].concat());
    let peers: Vec<_> = facts.errors.iter().map(|error| (error.pid, error.peer_lid, error.place.line)).collect();
    assert_eq!(peers, [(Some(7), Some(70), 1), (Some(8), Some(80), 2)]);
}

#[test]
fn a_help_block_counts_only_without_its_completion_line() {
    let block = "The InfiniBand retry count between two\n  Local host: n1.local\n  Peer host: n2\n";
    let counted = |text: &str| read(text).errors.iter().map(LogError::is_qp_error).collect::<Vec<_>>();
    assert_eq!(counted(block), [true]);
    assert_eq!(counted(&format!("{block}{}", openib(0, "n1", "n2", 12))), [false, true]);
}

#[test]
fn a_time_is_kept_only_with_its_zone() {
    let time =
        |stamp: &str| read(&format!("{stamp} {}", openib(0, "a", "b", 12))).errors[0].time.map(|t| t.to_string());
    assert_eq!(time("2026-01-31T13:00:00.5+01:00").unwrap(), "2026-01-31T12:00:00.500Z");
    assert_eq!(time("[2026-01-31 12:00:00 +0000]").unwrap(), "2026-01-31T12:00:00.000Z");
    for stamp in ["2026-01-31 20:00:00 UTC+08:00", "[2026/01/31 20:00:00 GMT+8]", "2026-01-31_17:30:00.000+0530:"] {
        assert_eq!(time(stamp).unwrap(), "2026-01-31T12:00:00.000Z");
    }
    assert_eq!(time("2026-01-31 13:00:00"), None);
}

#[test]
fn the_first_of_each_kind_and_pair_survives_a_flood() {
    let flood = openib(0, "a", "b", 5).repeat(1500);
    let facts = read(&[flood, openib(1, "a", "c", 5), openib(2, "a", "b", 10), openib(2, "a", "b", 10)].concat());
    let last: Vec<_> = facts.errors[1000..].iter().map(|error| error.place.line).collect();
    assert_eq!((last, facts.errors_omitted), (vec![1501, 1502], 501));
}

#[test]
fn a_message_is_found_wherever_it_lies_in_an_endless_line() {
    for padding in (65_536 - 220..65_536).step_by(3) {
        assert_states(&format!("{} {}", ".".repeat(padding), openib(45, "node-1.local", "node-2", 12)), &[RETRY]);
    }
}

#[test]
fn chunks_and_excerpts_give_the_facts_of_the_whole() {
    let mut text = String::new();
    for (index, rule) in RULES.iter().enumerate() {
        text += &"iteration 17 residual 0.25\n".repeat(index * 37 % 400);
        text += &format!("{}\n", rule.row.sample.0);
    }
    let whole = read(&text);
    assert!(whole.errors.len() > RULES.len() / 2);

    for size in [1, 1000, 70_000] {
        let mut reader = Reader::default();
        text.as_bytes().chunks(size).for_each(|chunk| reader.feed(chunk));
        assert_eq!(reader.finish(), whole);
    }

    let (mut reader, mut kept) = (Reader::default(), 0);
    for piece in excerpts(text.as_bytes()).pieces {
        kept += piece.text.len();
        reader.start(Place { file: String::new(), line: piece.lines_before + 1 });
        reader.feed(&piece.text);
    }
    assert_eq!(reader.finish(), whole);
    assert!(kept < text.len() / 4, "{kept} of {}", text.len());
}

#[test]
fn a_launchers_label_names_the_rank_or_host() {
    let labels = [
        ("  7: ", "rank=7"),
        ("P1 7: ", "rank=7"),
        ("[7] ", "rank=7"),
        ("[1,7]<stderr>:", "rank=7"),
        ("[prterun-n0-41@1,7]<stdout>: ", "rank=7"),
        ("0: [default1]:[rank7]: ", "rank=7"),
        ("n1.example.org 7: ", "host=n1.example.org rank=7"),
        ("n1: ", "host=n1"),
        ("Mar  3 10:00:01 n1 kernel: [90012.100000] ", "host=n1 uptime=90012"),
    ];
    for (label, facts) in labels {
        assert_states(&format!("{label}double free or corruption (out)\n"), &[facts]);
    }
}

#[test]
fn a_host_takes_no_word_from_a_longer_line_above() {
    let above = format!("{} and then some more words", ".".repeat(100));
    assert_states(&format!("{above}\nn1:7:9 [0] a.cc:1 NCCL WARN Call to ibv_create_qp failed\n"), &["host=n1 pid=7"]);
}

#[test]
fn an_address_that_became_a_markdown_link_reads_as_itself() {
    let line = "Got completion from peer [192.0.2.1](http://192.0.2.1/)<33057> with status=9 opcode=0";
    assert_states(line, &["peer_addr=192.0.2.1 wc_status=9"]);
}

#[test]
fn a_marked_break_can_split_any_word() {
    let line = openib(3, "node17", "node22", 12);
    for mark in ['\\', '='] {
        for at in line.find("node17").unwrap()..line.find("error polling").unwrap() {
            let wrapped = format!("{}{mark}\n{}", &line[..at], &line[at..]);
            assert_states(&wrapped, &["host=node17 rank=3 peer_host=node22 wc_status=12 vendor_err=129"]);
        }
    }
}

#[test]
fn quoted_printable_mail_changes_no_number() {
    let line = "n1:7:9 [0] net_ib.cc:1 NCCL WARN NET/IB : Got completion from peer 192.0.2.4<7> with status=3D12 opc=\n\
                ode=3D0 len=3D0 vendor err 129 (Recv)";
    assert_states(line, &["host=n1 pid=7 peer_addr=192.0.2.4 wc_status=12 vendor_err=129"]);
}

#[test]
fn a_masked_pid_or_host_leaves_the_other_facts() {
    assert_states(
        "mpirun noticed that process rank 2 with PID #### on node <host> exited on signal 9",
        &["rank=2 signal=9"],
    );
}

#[test]
fn a_driver_that_gives_only_its_address_is_read() {
    assert_states("0000:04:00.0:poll_health:151:(pid 0): device's health compromised", &["device=0000:04:00.0"]);
}

#[test]
fn what_only_looks_like_a_crash_is_none() {
    let fault = |text| read(text).errors[0].fault;
    assert_eq!(
        fault("Assertion failed in file ../netmod/dapl/dapl_init_rc.c at line 15: 0"),
        super::Fault::Consequence
    );
    assert_eq!(fault("LustreError: 11-0: scratch-OST0004-osc: operation ost_write failed"), super::Fault::Notice);
}

#[test]
fn json_and_cut_records_state_what_the_plain_line_does() {
    let line = openib(45, "node-1.local", "node-2", 12);
    let docker = |text: &str| format!("{}\n", serde_json::json!({"log": text, "stream": "stderr"}));
    let logged = serde_json::json!({"level": "error", "msg": format!("stopping\n{line}")}).to_string() + "\n";
    for text in [docker(&line), docker(&logged), format!("n0: {logged}"), line.replace(' ', "\u{a0}")] {
        assert_states(&text, &[RETRY]);
    }
    for at in 1..line.len() - 1 {
        let (head, tail) = line.split_at(at);
        assert_states(&(docker(head) + &docker(tail)), &[RETRY]);
        assert_states(&format!("2026-01-31T12:00:00 stderr P {head}\n2026-01-31T12:00:00 stderr F {tail}"), &[RETRY]);
    }
}

#[test]
fn a_rows_step_declares_the_variables_and_tools_that_it_names() {
    let variable = regex::Regex::new(r"\b[A-Z][A-Z0-9]*_[A-Z0-9_]*[A-Z0-9]\b").unwrap();
    for step in RULES.iter().flat_map(|rule| rule.row.advice.steps) {
        assert!(variable.find_iter(step.text).all(|name| step.settings.contains(&name.as_str())), "{step:?}");
        let whole = format!("{} {:?}", step.text, step.action);
        let tools = [("srun ", Tool::Srun), ("nvidia-smi", Tool::NvidiaSmi)];
        assert_eq!(step.tool, tools.into_iter().find(|(name, _)| whole.contains(name)).map(|it| it.1), "{step:?}");
    }
}
