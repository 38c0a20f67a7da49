//! The words and constants of libibverbs and of the kernel's verbs layer, in the line of any program.
//!
//! Each row matches from the start of a line, so it gives way on a line of which a library's own row has read a part.

use crate::logs::Library;
use crate::logs::row::{FAILURE_WORDS, Family, async_event, completion, harmless};

/// The start of a line, with the host if it is there in NCCL's, UCX's or Open MPI's way.
macro_rules! start {
    () => {
        r"^({host}:{pid}:\d+\x20\[\d+\]|(\[[\d.]+\]\x20)?\[{host}:{pid}\x20?[:\]])?"
    };
}

/// `$words` anywhere in a line, with the first adapter that the line names.
macro_rules! in_line {
    ($($words:expr),+) => {
        concat!(start!(), r"(.*?\b{adapter}\b.*?(", $($words),+, r")|.*?(", $($words),+, r")(.*?\b{adapter}\b)?)")
    };
}

/// The same for words that other software prints too, which count only on a line that is about RDMA.
macro_rules! in_rdma_line {
    ($($words:expr),+) => {
        concat!(
            start!(), r"(.*?\b{adapter}\b.*?(", $($words),+, r")|.*?(", $($words),+, r").*?\b{adapter}\b",
            r"|.*?", rdma_word!(), r".*?(", $($words),+, r")|.*?(", $($words),+, r").*?", rdma_word!(), ")"
        )
    };
}

macro_rules! rdma_word {
    () => {
        r"(?i:rdma|ibv_|verbs|infiniband|\broce|wr_id|vendor.err|work.(completion|request)|async.event|\b(wc|cqe?|qp|hca)\b)"
    };
}

macro_rules! everyday_event {
    () => {
        r"\b(?<event_words>(port|CQ|SRQ|(QP|device)\x20fatal|QP\x20(request|access))\x20error)\b"
    };
}

const RDMA_WORDS: &[&str] = &[
    "rdma", "RDMA", "Rdma", "ibv_", "erbs", "ERBS", "nfini", "oce", "RoCE", "wr_id", "endor", "ork ", "sync", "wc",
    "WC", "cq", "CQ", "qp", "QP", "hca", "HCA", "mlx", "mthca", "hfi1", "qib", "bnxt", "ionic", "rxe", "siw", "efa",
    "ibp",
];

pub static FAMILY: Family = Family {
    library: Library::Other,
    prefix: "",
    rows: &[
        // Source code, a format string, a count of zero, a compiler's warning, or the end of a wrapped message.
        harmless()
            .on(
                &["%s", "%d", "IBV_", "IB_", "=", ": 0", "warning:"],
                concat!(
                    r#""[^"\n]*%[sd]|\bcase\x20IBV?_|[=!]=\x20?(\w+::)?IBV?_(WC|EVENT)_|IBV?_(WC|EVENT)_\w+(\]?\x20?=|;)|^\x20?(IBV?_\w+,|\(IBV?_\w+\))"#,
                    r"|IBV?_(WC|EVENT)_[^\n]*[;,{|&]\x20?$|^\x20?(/?\*\x20|//|if\x20\(|\{\x20\w)[^\n]*IBV?_",
                    r"|(rror|exceeded|_ERR|_FATAL)\x20?[:=]\x20?0\b|\.\w+:\d+:\d+:\x20warning:"
                ),
            )
            .beside(&["_WC_", "_EVENT_", "rror", "exceeded", "flushed", "status"])
            .sample("case IBV_WC_RETRY_EXC_ERR: return \"transport retry counter exceeded\";", ""),
        completion()
            .on(&["IBV_WC_", "IB_WC_"], in_line!(r"\bIBV?_WC_(?<status_name>[A-Z_]+_ERR)\b"))
            .beside(&["_ERR"])
            .sample("poll: request 7 on rocep5s0 ended with IBV_WC_REM_ACCESS_ERR", "device=rocep5s0 wc_status=10"),
        async_event()
            .on(&["IBV_EVENT_", "IB_EVENT_"], in_line!(r"\bIBV?_EVENT_(?<event_name>[A-Z_]+_(ERR|FATAL))\b"))
            .beside(&["_ERR", "_FATAL"])
            .sample("monitor: got IBV_EVENT_PORT_ERR from mlx5_2", "device=mlx5_2 async_event=IBV_EVENT_PORT_ERR"),
        completion()
            .on(
                &["retry counter exceeded", "Request Flushed", "QP operation error", "ocal protection error", "ocal length error", "emote invalid request"],
                in_line!(
                    r"\b(?<status_words>(?i:(transport|RNR)\x20retry\x20counter\x20exceeded|Work\x20Request\x20Flushed\x20Error",
                    r"|(local\x20(QP\x20operation|protection|length)|remote\x20invalid\x20request)\x20error))\b"
                ),
            )
            .beside(FAILURE_WORDS)
            .sample("store: write through mlx5_0 failed: transport retry counter exceeded", "device=mlx5_0 wc_status=12"),
        completion()
            .on(
                &["emote access error", "emote operation error", "ocal access error", "bad response error", "ment operation error", "bind operation error", "WR flushed"],
                in_rdma_line!(
                    r"\b(?<status_words>(?i:(remote\x20(access|operation)|local\x20access|bad\x20response",
                    r"|memory\x20(management|bind)\x20operation)\x20error|WR\x20flushed))\b"
                ),
            )
            .beside(RDMA_WORDS)
            .sample("RDMA read failed: remote access error", "wc_status=10"),
        // These are everyday words, so the line must also call them a status.
        completion()
            .on(
                &["general error", "fatal error", "response timeout error", "aborted error", "operation aborted"],
                in_rdma_line!(
                    r"\bstatus\W{1,3}(\d+\W{1,3})?",
                    r"(?<status_words>(general|fatal|response\x20timeout|aborted)\x20error|operation\x20aborted)\b"
                ),
            )
            .beside(&["status"])
            .sample("work completion has status 'general error'", "wc_status=21"),
        completion()
            .on(
                &["wc.status", "wc status", "WC status", "wc_status", "wc->status"],
                in_line!(r"\b(?i:wc)(\.|\x20|_|->)status[\x20:=]+(?<status>1\d|2[01]|[1-9])\b"),
            )
            .beside(FAILURE_WORDS)
            .sample("send failed, wc_status=13, dev mlx4_0", "device=mlx4_0 wc_status=13"),
        async_event()
            .on(
                &["catastrophic error", "work queue error", "migration request error"],
                in_line!(
                    r"\b(?<event_words>((local(\x20work\x20queue)?|SRQ)\x20catastrophic",
                    r"|(invalid\x20request\x20local|local\x20access\x20violation)\x20work\x20queue|path\x20migration\x20request)\x20error)\b"
                ),
            )
            .beside(FAILURE_WORDS)
            .sample("bnxt_re1 reported local catastrophic error", "device=bnxt_re1 async_event=IBV_EVENT_DEVICE_FATAL"),
        // Tools count "port errors" too, so the line must call it an event.
        async_event()
            .on(
                &["port error", "CQ error", "SRQ error", "fatal error", "QP request error", "QP access error"],
                concat!(
                    start!(), r".*?\b(?i:event)\b.{0,30}?\b{adapter}\b.{0,20}?", everyday_event!(),
                    "|", in_line!(r"(?i:async.event)\b.{0,40}?", everyday_event!()),
                    "|", in_rdma_line!(r"\b(?i:event)\b.{0,40}?", everyday_event!())
                ),
            )
            .beside(&["vent", "VENT"])
            .sample("device mlx5_3 got an event: port error", "device=mlx5_3 async_event=IBV_EVENT_PORT_ERR"),
    ],
};
