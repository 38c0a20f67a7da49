//! Writes the flight recorder dumps of a job that hung, as JSON.

use std::fs;
use std::path::Path;

use fabricwatch_core::model::Time;
use serde_json::json;

/// Four ranks, of which `culprit` never came to the second collective. Both were called at `time`.
pub fn write_dumps(folder: &Path, culprit: u32, time: Time) {
    fs::create_dir_all(folder).unwrap();
    for rank in 0..4 {
        let entry = |sequence: u32| {
            json!({
                "record_id": sequence - 1, "process_group": ["0", "default_pg"], "collective_seq_id": sequence,
                "profiling_name": "nccl:all_reduce", "state": if sequence == 1 { "completed" } else { "scheduled" },
                "retired": true, "time_created_ns": time.0 * 1_000_000,
            })
        };
        let entries = Vec::from_iter((1..=if rank == culprit { 1 } else { 2 }).map(entry));
        let dump = json!({"pg_config": {"0": {"ranks": "[0, 1, 2, 3]"}}, "entries": entries});
        fs::write(folder.join(format!("trace_rank_{rank}")), dump.to_string()).unwrap();
    }
}
