//! What looks like an RDMA error and matches no other row. A library's own prefix still tells who printed it.

use super::{intel_mpi, kernel, mvapich, nccl, openib, psm, ucx};
use crate::logs::Fault::Unrecognised;
use crate::logs::Library;
use crate::logs::row::{FAILURE_WORDS, Family, Row, harmless, row};

macro_rules! failure {
    () => {
        r"\b(?i:error|failed|failure|fatal|timeout|timed\x20out|exceeded)\b"
    };
}

macro_rules! rdma {
    () => {
        r"\b(ibv_\w+|IBV_(WC|EVENT)_\w+|rdma_[a-z_]+|RDMA|e?rdma_\d+|async\x20event|mlx[45](_\d+)?|hfi1|CQE|InfiniBand|(work\x20)?completion\x20with|work\x20completion|retry\x20counter)\b"
    };
}

const fn unknown(anchors: &'static [&'static str], pattern: &'static str) -> Row {
    row(Unrecognised, "printed an error that fabricwatch does not recognise").on(anchors, pattern)
}

const fn family(library: Library, prefix: &'static str, rows: &'static [Row]) -> Family {
    Family { library, prefix, rows }
}

/// A row here matches only with its family's prefix.
pub static FAMILIES: &[Family] = &[
    family(
        Library::Other,
        "",
        &[harmless()
            .on(
                &["NCCL INFO", "UCX  INFO", "UCX  DIAG", "UCX  WARN", "<info>", "<debug>", "%s", "%d"],
                r#"(NCCL INFO|UCX (INFO|DIAG|WARN)|<(info|debug)>|"[^"\n]*%[sd])"#,
            )
            .beside(FAILURE_WORDS)
            .sample("n1:7:9 [0] NCCL INFO NET/IB : ibv_query_ece failed on mlx5_0, going on without it", "")],
    ),
    family(
        Library::Nccl,
        nccl::PREFIX,
        &[unknown(&["NCCL WARN"], concat!(r"[^\[\]\n]*?(NET/|Bootstrap :|", failure!(), ")"))
            .beside(&["NET/", "Bootstrap", "rror", "ail"])
            .sample(
                "n1:7:9 [0] transport/net_ib.cc:1 NCCL WARN NET/IB : unable to allocate requests",
                "host=n1 pid=7",
            )],
    ),
    family(
        Library::Ucx,
        ucx::ORIGIN,
        &[unknown(&["UCX  ERROR", "UCX ERROR", "Fatal:", "FATAL"], "(UCX (ERROR|FATAL)|Fatal:|FATAL:)")
            .sample("[n1:7:0] ib_iface.c:1 UCX  ERROR there is no valid pkey to use on mlx5_0:1", "host=n1 pid=7")],
    ),
    // A report may quote a library's line without its host.
    family(
        Library::Other,
        "",
        &[
            unknown(&["NCCL WARN NET/"], "NCCL WARN NET/")
                .beside(&["WARN"])
                .library(Library::Nccl)
                .sample("NCCL WARN NET/IB : unable to allocate requests", ""),
            unknown(&["UCX  ERROR"], "UCX ERROR")
                .library(Library::Ucx)
                .sample("ib_iface.c:1 UCX  ERROR there is no valid pkey", ""),
        ],
    ),
    family(
        Library::Openib,
        openib::PREFIX,
        &[unknown(&["btl_openib"], concat!(r"[^\[\]\n]*?", failure!())).beside(FAILURE_WORDS).sample(
            "[n1][[7,1],3][connect/btl_openib_connect_udcm.c:1:udcm_post] error posting send",
            "host=n1 rank=3",
        )],
    ),
    family(
        Library::Mvapich,
        mvapich::ABORT,
        &[unknown(&[":mpi_rank_", "] Abort:", "[Rank "], "")
            .beside(&[".c:", "Abort:"])
            .sample("[n1:mpi_rank_7][post_send] src/gen2/ibv_send.c:1: Error posting send", "host=n1 rank=7")],
    ),
    family(
        Library::IntelMpi,
        intel_mpi::PREFIX,
        &[unknown(&[" us(", "dapl", "DAPL"], concat!(r"[^\[\]\n]*?(\bERR\b|", failure!(), ")"))
            .beside(FAILURE_WORDS)
            .sample(
                "n1:CMA:4a1f:2c700: 7 us(7 us): dapl_cma_active: ARP_ERR, retries(15) exhausted, error",
                "host=n1 pid=18975",
            )],
    ),
    family(
        Library::Psm,
        psm::PREFIX,
        &[unknown(&["(err="], r"[A-Za-z][^\n]*\(err=\d+\)")
            .sample("n1.2871SDMA completion error: 5 (fd=3, index=1) (err=23)", "host=n1 pid=2871")],
    ),
    family(
        Library::Kernel,
        kernel::PREFIX,
        &[unknown(
            &["mlx4_", "mlx5_", "hfi1", "ib_qib", "ib_mthca", "irdma", "bnxt_re", "infiniband "],
            concat!(r"[^\n]*?", failure!()),
        )
        .beside(FAILURE_WORDS)
        .sample("mlx5_core 0000:5d:00.0 eth2: TX timeout detected", "device=0000:5d:00.0")],
    ),
    family(
        Library::Other,
        "",
        &[unknown(
            &[
                "ibv_",
                "IBV_",
                "rdma_",
                "RDMA",
                "mlx4",
                "mlx5",
                "hfi1",
                "CQE",
                "InfiniBand",
                "completion",
                "retry counter",
                "async event",
            ],
            concat!("^.*(", rdma!(), ".*", failure!(), "|", failure!(), ".*", rdma!(), r"|IBV_WC_\w+_ERR).*$"),
        )
        .beside(FAILURE_WORDS)
        .sample("worker 3: ibv_post_send failed on mlx5_0", "")],
    ),
];
