//! What rdma-core prints, apart from the dumps of failed completions.

use crate::logs::Fault::{Notice, ResourceRefused};
use crate::logs::row::{Family, row};
use crate::logs::{Library, Reason};

pub static FAMILY: Family = Family {
    library: Library::Provider,
    prefix: "",
    rows: &[row(ResourceRefused, "may lock too little memory")
        .on(&["RLIMIT_MEMLOCK is"], r"libibverbs: Warning: RLIMIT_MEMLOCK is \d+")
        .reason(&Reason::LowMemlock)
        .sample("libibverbs: Warning: RLIMIT_MEMLOCK is 32768 bytes.", "reason=the_memlock_limit_is_too_low"),
        // A job that needs such an adapter fails later, in its own library's words.
        row(Notice, "has no verbs provider for one of its adapters")
            .on(&["libibverbs:"], r"libibverbs: Warning: (Driver \w+ does not support|couldn't (load driver|open config)|no userspace device-specific)[^\n]*")
            .beside(&["Warning"])
            .sample("libibverbs: Warning: Driver bnxt_re does not support the kernel ABI of 6 (supports 1 to 1)", ""),
    ],
};
