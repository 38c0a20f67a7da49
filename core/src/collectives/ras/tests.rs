use serde_json::json;

use super::*;

/// Four ranks on two hosts. A rank with no count did not answer.
fn in_json(counts: [Option<u64>; 4]) -> Report {
    let member = |rank: usize| {
        let (host, status) = (format!("192.0.2.{}", 1 + rank / 2), json!({"unresponsive": counts[rank].is_none()}));
        let launched = json!({"AllReduce": counts[rank].unwrap_or(0), "Broadcast": 2});
        json!({"rank": rank, "host": host, "pid": 500 + rank, "nvml_dev": rank % 2, "status": status, "collective_counts": launched})
    };
    let [ranks, missing] =
        [true, false].map(|has| Vec::from_iter((0..4).filter(|it| counts[*it].is_some() == has).map(member)));
    let all =
        json!([{"hash": "0x51", "secondary_hash": "0x1:0x2", "size": 4, "ranks": ranks, "missing_ranks": missing}]);
    let text = format!(
        "$ ncclras -f json\n{{\n \"nccl_version\": \"2.30.7\",\n \"cuda_runtime_version\": 13000, \"communicators\": {all}}}\n$ "
    );
    assert!(is_json(text.as_bytes()));
    assert!(read_json(&text.as_bytes()[..text.len() - 40]).is_err());
    read_json(text.as_bytes()).unwrap().pop().unwrap()
}

fn in_text(details: &str) -> Vec<Report> {
    let head = "Job summary\nNodes Processes GPUs Processes GPUs\n2 8 1 16 16\nGroup Comms Nodes Ranks Ranks Ranks Status Errors\n\
                0 1 2 8 16 16 RUNNING MISMATCH\n";
    let mut reader = TextReader::default();
    [head, details].concat().lines().for_each(|line| reader.read(line));
    reader.finish()
}

fn culprits(reports: &[Report]) -> Vec<(Lapse, String, String, Option<u32>)> {
    line_up(reports)
        .unwrap()
        .culprits
        .into_iter()
        .map(|it| (it.lapse, it.ranks.to_string(), it.hosts.concat(), it.pid))
        .collect()
}

#[test]
fn a_lower_count_is_a_culprit_only_while_the_counts_stand_still() {
    let stuck = in_json([Some(70), Some(70), Some(70), Some(69)]);
    let expected = [(Lapse::NeverArrived, "3".into(), "192.0.2.2".into(), Some(503))];
    assert_eq!(culprits(&[stuck.clone(), stuck.clone()]), expected);
    assert_eq!(line_up(&[stuck.clone(), stuck.clone()]).unwrap().waits[0].name(), "AllReduce #70");
    assert_eq!(culprits(&[in_json([Some(60), Some(59), Some(60), Some(60)]), stuck.clone()]), []);
    assert!(line_up(&[stuck]).unwrap().missing[0].contains("second RAS report"));
}

#[test]
fn a_rank_that_does_not_answer_comes_before_one_that_lags() {
    let report = in_json([Some(69), None, Some(70), Some(70)]);
    assert_eq!(
        culprits(&[report]),
        [
            (Lapse::Unresponsive, "1".into(), "192.0.2.1".into(), Some(501)),
            (Lapse::NeverArrived, "0".into(), "192.0.2.1".into(), Some(500))
        ]
    );
}

#[test]
fn text_names_the_rank_that_lags_and_the_one_that_is_missing() {
    let lagging = "#0-0 (5a1f) MISMATCH\nCommunicator ranks have different AllGather operation counts\n\
                   15 ranks have launched up to operation 412\n\
                   Rank 11 has launched up to operation 411 -- GPU 3 managed by process 9003 on node 192.0.2.8\n";
    assert_eq!(culprits(&in_text(lagging)), [(Lapse::NeverArrived, "11".into(), "192.0.2.8".into(), Some(9003))]);
    assert_eq!(line_up(&in_text(lagging)).unwrap().waiting.to_string(), "0-10,12-15");

    let dead = "DEAD\nProcess 9005 on node 192.0.2.8 managing GPU 5\n#0-0 (5a1f) INCOMPLETE\nThe missing rank: 13\n";
    assert_eq!(culprits(&in_text(dead)), [(Lapse::Unresponsive, "13".into(), "192.0.2.8".into(), Some(9005))]);
}

#[test]
fn ranks_that_differ_only_in_status_are_not_lagging() {
    let ending = "#0-0 (5a1f) MISMATCH\nCommunicator ranks have different status\n14 ranks have status RUNNING\n\
                  2 ranks have status FINALIZE\nRank 4 -- GPU 4 managed by process 9 on node 192.0.2.7\n";
    assert!(!line_up(&in_text(ending)).unwrap().is_stuck);
}
