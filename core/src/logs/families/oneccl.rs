//! Intel's oneCCL. Its failed completions are in libfabric's words, which that family reads.

use super::libfabric::PROVIDERS;
use super::nccl_setup::INTERFACES;
use crate::logs::Fault::{Failure, Misconfigured, NoAnswer};
use crate::logs::row::{Family, harmless, row};
use crate::logs::{Library, Step};

pub static FAMILY: Family = Family {
    library: Library::OneCcl,
    prefix: concat!(r"(\|CCL_ERROR\|[^\n]*?|", exception!(), ")"),
    rows: &[
        harmless()
            .on(&["|CCL_WARN|", "|CCL_INFO|"], r"\|CCL_(WARN|INFO)\|[^\n]*")
            .beside(&["|CCL_"])
            .sample("2026:01:31-12:00:00:(41) |CCL_WARN| fi_getinfo error: ret -61, providers 0", ""),
        row(Misconfigured, "found no libfabric provider to use")
            .on(
                &["create providers for name", "open network providers", "find suitable provider", "fi_getinfo error", "initialize ATL"],
                r"can't (create providers for name|find suitable provider)|can not open network providers|fi_getinfo error: ret|failed to initialize ATL",
            )
            .setting("FI_PROVIDER")
            .then(&[PROVIDERS, Step::say("Set FI_PROVIDER to one of them, or CCL_ATL_TRANSPORT to mpi.").naming(&["CCL_ATL_TRANSPORT", "FI_PROVIDER"])])
            .sample("can't create providers for name psm3", "setting=FI_PROVIDER"),
        row(Misconfigured, "found no interface for oneCCL's store")
            .on(&["to get host IP", "not get host IP"], r"can't find interface \S* to get host IP|can not get host IP")
            .setting("CCL_KVS_IFACE")
            .then(&[INTERFACES])
            .sample("can't find interface ib0 to get host IP", "setting=CCL_KVS_IFACE"),
        row(Misconfigured, "could not start oneCCL's worker thread")
            .on(&["pthread_create returns 22"], r"error while creating worker thread #\d+ pthread_create returns 22")
            .setting("CCL_WORKER_AFFINITY")
            .why("oneCCL chose a core that the job may not use")
            .then(&[Step::say("Set CCL_WORKER_AFFINITY to cores that the job was given, one for each worker.").naming(&["CCL_WORKER_AFFINITY"])])
            .sample("error while creating worker thread #0 pthread_create returns 22", "setting=CCL_WORKER_AFFINITY"),
        row(NoAnswer, "got no answer from oneCCL's store")
            .on(&["KVS get error: timeout", ") >= limit ("], r"KVS get error: timeout|connection time \(\d+\) >= limit")
            .then(&[Step::say("Check that every rank started. If they are only slow to start, raise CCL_KVS_GET_TIMEOUT.").naming(&["CCL_KVS_GET_TIMEOUT"])])
            .sample("KVS get error: timeout limit: 60 > 60", ""),
        row(Failure, "had a oneCCL call fail")
            .on(&["|CCL_ERROR|", "oneCCL:", "ccl::v1::exception"], r"\|CCL_ERROR\|[^\n]*|oneCCL: \S+ \S+ EXCEPTION:|(terminate called after throwing an instance of )?'ccl::v1::exception'")
            .then(&[Step::run("Have oneCCL say more in the next run.", "export CCL_LOG_LEVEL=info")])
            .sample("2026:01:31-12:00:00:(41) |CCL_ERROR| worker.cpp:338 ccl_worker_func: worker 0 caught internal exception", ""),
    ],
};
