use serde_json::{Value, json};

use super::*;

const BEGAN: i64 = 1_800_000_000_000;
const STEP: i64 = 500;

/// As PyTorch's pickler writes plain data, with protocol 2.
fn pickled(value: &Value) -> Vec<u8> {
    fn text(text: &str) -> Vec<u8> {
        [&b"X"[..], &(text.len() as u32).to_le_bytes(), text.as_bytes()].concat()
    }
    fn write(value: &Value) -> Vec<u8> {
        match value {
            Value::Null => b"N".to_vec(),
            Value::Bool(is) => vec![if *is { 0x88 } else { 0x89 }],
            Value::Number(number) => [&[0x8a, 8][..], &number.as_i64().unwrap().to_le_bytes()].concat(),
            Value::String(string) => text(string),
            Value::Array(items) => [b"](".to_vec(), items.iter().flat_map(write).collect(), b"e".to_vec()].concat(),
            Value::Object(fields) => {
                let fields = fields.iter().flat_map(|(key, value)| [text(key), write(value)].concat());
                [b"}(".to_vec(), fields.collect(), b"u".to_vec()].concat()
            }
        }
    }
    [&[0x80, 2][..], &write(value), b"."].concat()
}

fn entry(sequence: i64, millis: i64, operation: &str, is_completed: bool) -> Value {
    let frames = [
        ("all_reduce", "/env/site-packages/torch/distributed/distributed_c10d.py", 9),
        (operation, "/home/a/fit.py", 40),
    ];
    json!({
        "record_id": sequence - 1, "process_group": ["0", "default_pg"], "collective_seq_id": sequence,
        "profiling_name": format!("nccl:{operation}"), "input_sizes": [[64, 2]], "input_dtypes": ["Float"],
        "state": if is_completed { "completed" } else { "scheduled" }, "retired": is_completed, "timeout_ms": 600_000,
        "time_created_ns": (BEGAN + millis) * 1_000_000,
        "frames": frames.map(|(name, filename, line)| json!({"name": name, "filename": filename, "line": line})),
    })
}

/// Twenty collectives, to each of which the rank comes `delay` late.
fn working(delay: impl Fn(i64) -> i64) -> Vec<Value> {
    (1..=20).map(|sequence| entry(sequence, sequence * STEP + delay(sequence), "all_reduce", true)).collect()
}

fn then_waiting(operation: &str) -> Vec<Value> {
    [working(|_| 0), vec![entry(21, 21 * STEP, operation, false)]].concat()
}

/// The line-up of `size` ranks, which is the same from pickles and from JSON. A rank with no entries leaves no dump.
fn lined_up(size: u32, entries_of: impl Fn(u32) -> Vec<Value>) -> LineUp {
    let [from_pickles, from_json] = [pickled, |dump: &Value| dump.to_string().into_bytes()].map(|encode| {
        let mut dumps = Dumps::default();
        for (rank, entries) in (0..size).map(|rank| (rank, entries_of(rank))).filter(|(_, it)| !it.is_empty()) {
            let config =
                json!({"0": {"name": "0", "desc": "default_pg", "ranks": format!("{:?}", Vec::from_iter(0..size))}});
            let (bytes, name) =
                (encode(&json!({"entries": entries, "pg_config": config})), format!("a1/trace_rank_{rank}"));
            assert!(is_dump(&bytes));
            dumps.add(&name, read(&name, None, &bytes[..], &mut Vec::new()));
        }
        dumps.line_up().unwrap()
    });
    assert_eq!(from_pickles, from_json);
    from_pickles
}

fn culprits(line_up: &LineUp) -> Vec<(Lapse, String)> {
    line_up.culprits.iter().map(|it| (it.lapse, it.ranks.to_string())).collect()
}

fn refusal(bytes: &[u8]) -> String {
    read("trace_0", None, bytes, &mut Vec::new()).err().expect("a refusal")
}

#[test]
fn each_kind_of_culprit_is_found_at_any_rank_with_its_own_line() {
    let kinds = [
        (Lapse::NeverArrived, working(|_| 0)),
        (Lapse::OtherCollective, then_waiting("broadcast")),
        (Lapse::Silent, vec![]),
    ];
    for ((lapse, own), culprit) in kinds.iter().flat_map(|kind| [0, 3, 5].map(|rank| (kind, rank))) {
        let found = lined_up(6, |rank| if rank == culprit { own.clone() } else { then_waiting("all_reduce") });
        assert_eq!((culprits(&found), found.is_stuck), (vec![(*lapse, culprit.to_string())], true));
        assert_eq!(found.waits[0].name(), "all_reduce #21");
        let line = found.culprits[0].site.as_ref().map(|site| (site.source.as_deref(), site.line));
        assert_eq!(line, (*lapse != Lapse::Silent).then_some((Some("/home/a/fit.py"), Some(40))));
    }
}

#[test]
fn no_rank_is_blamed_when_all_wait_when_all_are_done_or_when_many_dumps_were_not_collected() {
    let all_wait = lined_up(6, |_| then_waiting("all_reduce"));
    assert_eq!((culprits(&all_wait), all_wait.is_stuck), (vec![], true));
    let done = lined_up(6, |rank| working(|sequence| (sequence + i64::from(rank)) % 5));
    assert_eq!((culprits(&done), done.is_stuck, done.stragglers.len()), (vec![], false, 0));
    let half = lined_up(16, |rank| if rank < 8 { then_waiting("all_reduce") } else { vec![] });
    assert_eq!((culprits(&half), half.unreported.to_string()), (vec![], "8-15".to_owned()));
}

#[test]
fn the_dump_of_an_earlier_job_is_left_out() {
    let earlier = || (1..=30).map(|sequence| entry(sequence, sequence - 2 * HOUR, "broadcast", true)).collect();
    let found = lined_up(6, |rank| if rank == 4 { earlier() } else { then_waiting("all_reduce") });
    assert_eq!(culprits(&found), [(Lapse::Silent, "4".to_owned())]);
    assert!(found.missing[0].contains("rank 4 are from an earlier job"), "{:?}", found.missing);
}

#[test]
fn a_straggler_is_found_with_its_delay_and_has_a_row_of_its_own() {
    let found = lined_up(256, |rank| working(|sequence| if rank == 77 && sequence > 8 { 400 } else { 0 }));
    let [straggler] = &found.stragglers[..] else { panic!("{:?}", found.stragglers) };
    assert_eq!((straggler.rank, straggler.late, straggler.delay_ms, straggler.may_be_clock), (77, 12, 400, false));
    let rows = found.lateness.unwrap().rows;
    let late = Vec::from_iter(rows.iter().filter(|row| row.cells.contains('L')).map(|row| row.ranks.to_string()));
    assert_eq!((late, rows.iter().map(|row| row.ranks.len()).sum()), (vec!["77".to_owned()], 256));
    assert!(rows.len() <= 26);
}

#[test]
fn one_long_pause_ranks_that_take_turns_and_a_hosts_clock_make_no_straggler() {
    let delays: [fn(i64, i64) -> i64; 4] = [
        |rank, sequence| if (rank, sequence) == (0, 10) { 450 } else { 0 },
        |rank, sequence| if sequence % 4 == rank % 4 { 400 } else { 0 },
        |rank, _| if rank >= 6 { 300 } else { 0 },
        |rank, _| if rank == 2 { 3000 } else { 0 },
    ];
    for (number, delay) in delays.into_iter().enumerate() {
        assert_eq!(
            lined_up(8, |rank| working(|sequence| delay(rank.into(), sequence))).stragglers,
            [],
            "case {number}"
        );
    }
}

#[test]
fn a_pickle_that_would_run_code_is_refused_and_so_is_every_cut_one() {
    for program in [&b"\x80\x02cos\nsystem\nX\x02\0\0\0id\x85R."[..], b"\x80\x04\x8c\x02os\x8c\x06system\x93."] {
        assert!(refusal(program).contains("more than plain data"));
    }
    let whole = pickled(&json!({"entries": [entry(1, 0, "all_reduce", true)]}));
    (2..whole.len()).for_each(|length| assert_eq!(refusal(&whole[..length]), "it is cut short"));
}

#[test]
fn a_pickle_that_holds_itself_is_read_and_one_past_a_limit_is_refused() {
    let holds_itself = b"\x80\x02}q\x00X\x07\0\0\0entries]q\x01(h\x00h\x01es.";
    assert!(read("trace_0", None, &holds_itself[..], &mut Vec::new()).is_ok());
    let repeated = [&b"\x80\x02}X\x07\0\0\0entries](}q\x00"[..], &b"h\x00".repeat(MAX_ENTRIES), b"es."].concat();
    assert!(refusal(&repeated).contains("more than 100000 entries"));
    assert!(refusal(&[&[0x80, 2][..], &b"N".repeat(pickle::MAX_VALUES + 1)].concat()).contains("values"));
}

#[test]
fn a_rank_is_read_from_the_end_of_a_name() {
    let ranks = ["run7/nccl_trace_rank_12", "rank3.json", "7.pkl.gz", "v2.1/trace", "trace_9999999"].map(rank_of);
    assert_eq!(ranks, [Some(12), Some(3), Some(7), None, None]);
}

#[test]
fn a_host_that_left_no_dumps_is_suspected() {
    let found = lined_up(32, |rank| if rank / 8 == 2 { vec![] } else { then_waiting("all_reduce") });
    assert_eq!(culprits(&found), [(Lapse::Silent, "16-23".to_owned())]);
}

#[test]
fn gloos_last_collective_is_no_wait_although_it_is_not_yet_retired() {
    let of_gloo =
        |entries: Vec<Value>| serde_json::from_str(&json!(entries).to_string().replace("nccl:", "gloo:")).unwrap();
    let last = |is_retired| [working(|_| 0), vec![entry(21, 21 * STEP, "all_reduce", is_retired)]].concat();
    for unretired in 1..=4 {
        let found = lined_up(4, |rank| of_gloo(last(rank >= unretired)));
        assert_eq!((culprits(&found), found.is_stuck), (vec![], false));
    }
}

#[test]
fn a_rank_that_writes_checkpoints_is_no_straggler_and_one_that_is_late_for_each_step_is() {
    for (every, expected) in [(200, 0), (20, 1)] {
        let time = |rank, sequence: i64| sequence * 50 + (sequence - i64::from(rank != 0)) / every * every * 50;
        let found = lined_up(4, |rank| (1..=1000).map(|it| entry(it, time(rank, it), "all_reduce", true)).collect());
        assert_eq!(found.stragglers.len(), expected);
    }
}
