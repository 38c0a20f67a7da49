//! Failures whose log alone cannot settle the cause, each with one right answer.

mod bonds;
mod busy;
mod history;
mod links;
mod pace;
mod processes;
mod ranks;

use super::{Case, Diagnosis, diagnose};
use crate::links::Thresholds;
use crate::links::testing::Site;
use crate::logs::Reader;
use crate::model::Confidence::{High, Low, Medium};
use crate::model::Verdict::*;
use crate::model::*;

const START: Time = Time(1_800_000_010_000);
const GAVE_UP: &[(&str, u64)] = &[("local_ack_timeout_err", 7), ("req_transport_retries_exceeded", 1)];
const LINK_ERRORS: &[(&str, u64)] = &[("symbol_error", 5000), ("port_rcv_errors", 300)];

fn openib(host: &str, peer: &str, status: u8) -> String {
    let words = match status {
        2 => "LOCAL QP OPERATION ERROR",
        5 => "WORK REQUEST FLUSHED ERROR",
        9 => "INVALID REQUEST ERROR",
        10 => "REMOTE ACCESS ERROR",
        _ => "RETRY EXCEEDED ERROR",
    };
    format!(
        "[[1,1],0][btl_openib_component.c:3492:handle_wc] from {host} to: {peer} error polling LP CQ with status \
         {words} status number {status} for wr_id 1 opcode 0  vendor error 129 qp_idx 0\n"
    )
}

fn ucx_retry(host: &str, device: &str, peer: &str) -> String {
    let prefix = format!("[{host}:41 :0:41] ib_mlx5_log.c:171  ");
    format!(
        "{prefix}Transport retry count exceeded on {device}:1/IB (synd 0x15 vend 0x81 hw_synd 0/0)\n\
         {prefix}RC QP 0x1f wqe[4]: SEND s-e [inl len 20] [rqpn 0x32 {peer} sl=0 port=1 src_path_bits=0]\n"
    )
}

fn job(site: &Site, nodes: &str, started: Time) -> JobUpdate {
    let (name, user, nodes) = ("solver".into(), "user1".into(), nodes.parse().unwrap());
    JobUpdate { name, user, nodes, started, ended: Some(site.now + 1), exit_code: Some(1), ..JobUpdate::default() }
}

fn judge(site: &Site, job: &JobUpdate, log: &str) -> Diagnosis {
    judge_with(site, job, log, &[])
}

fn judge_with(site: &Site, job: &JobUpdate, log: &str, history: &[PastJob]) -> Diagnosis {
    let mut reader = Reader::default();
    reader.feed(log.as_bytes());
    let (facts, fabric, thresholds) = (&reader.finish(), &site.fabric(), &Thresholds::default());
    diagnose(&Case {
        id: "7",
        history: &history.to_vec(),
        last_review: None,
        link_tests: &Default::default(),
        servers_lost_at: &[],
        missing_traffic: None,
        job,
        now: site.now,
        has_log: !log.is_empty(),
        has_all_hosts: true,
        log: facts,
        fabric,
        seen: &site.seen,
        flows: &site.flows,
        thresholds,
    })
}

fn fail(site: &Site, log: &str) -> Diagnosis {
    judge(site, &job(site, "n[1-6]", START), log)
}

#[track_caller]
fn assert_says(diagnosis: &Diagnosis, verdict: Verdict, confidence: Confidence, suspect: &str) {
    let first = diagnosis.suspects.first().map(Suspect::to_string).unwrap_or_default();
    assert_eq!((diagnosis.verdict, diagnosis.confidence, &*first), (verdict, confidence, suspect), "{diagnosis:#?}");
}

fn evidence(diagnosis: &Diagnosis) -> String {
    diagnosis.evidence.iter().map(|evidence| evidence.text.as_str()).collect()
}
