//! The text that NCCL's `ncclras` prints. No line of it is an error of the job's own.

use crate::logs::Library;
use crate::logs::row::{Family, Subject, telling};

pub static FAMILY: Family = Family {
    library: Library::Nccl,
    prefix: "",
    rows: &[
        telling(Subject::Ras)
            .on(&["Nodes  Proc", "Ranks    Sta", "(total)  "], r"Nodes Processes|Ranks Status")
            .sample("  Nodes  Processes         GPUs  Processes     GPUs", ""),
        telling(Subject::Ras)
            .on(&[") MISMATCH", ") INCOMPLETE", "The missing r"], r"\) (MISMATCH|INCOMPLETE)|The missing rank")
            .sample("#0-0 (27a079b828ff1a75) MISMATCH", ""),
        telling(Subject::Ras)
            .on(
                &[
                    "managed by process",
                    "managing GPU",
                    "launched up to operation",
                    "not launched any",
                    "[process info",
                ],
                "managed by process|managing GPU|launched",
            )
            .sample("  Rank 2 -- GPU 2 managed by process 483074 on node 192.0.2.1", ""),
    ],
};
