//! What PyTorch's watchdog prints of a collective that never completes, in the words of its older and newer releases.

use fabricwatch_core::model::{Millis, Time};

use super::Output;
use crate::cluster::Rank;

/// A collective that a rank waits in.
#[derive(Clone, Copy)]
pub struct Wait {
    /// 0 is the group of all ranks.
    pub group: usize,
    pub rank_in_group: usize,
    pub sequence: u32,
    pub operation: &'static str,
    pub timeout: Millis,
    pub has_old_wording: bool,
}

impl Wait {
    fn group_prefix(&self) -> String {
        let Wait { group, rank_in_group: rank, .. } = *self;
        match group {
            _ if self.has_old_wording => format!("[PG {group} Rank {rank}]"),
            0 => format!("[PG ID 0 PG GUID 0(default_pg) Rank {rank}]"),
            _ => format!("[PG ID 1 PG GUID {group} Rank {rank}]"),
        }
    }
}

impl Output {
    fn torch_error(&mut self, time: Time, rank: &Rank, wait: &Wait, text: &str) {
        let stamp = match wait.has_old_wording {
            true => String::new(),
            false => format!("{}.204156533", self.local_time(time, rank, "%m%d %T")),
        };
        self.print(time, format!("[rank{}]:[E{stamp} ProcessGroupNCCL.cpp:616] {text}", rank.number));
    }

    pub fn collective_times_out(&mut self, time: Time, rank: &Rank, wait: Wait) {
        let Wait { rank_in_group, sequence, operation, timeout, .. } = wait;
        let caught = format!(
            "[Rank {rank_in_group}] Watchdog caught collective operation timeout: WorkNCCL(SeqNum={sequence}, \
             OpType={operation}, NumelIn=4096, NumelOut=4096, Timeout(ms)={timeout}) ran for {} milliseconds before \
             timing out.",
            timeout + 24
        );
        let (prefix, done) = (wait.group_prefix(), sequence - 1);
        let status = match wait.has_old_wording {
            true => format!(
                "{prefix} Timeout at NCCL work: {sequence}, last enqueued NCCL work: {sequence}, last completed NCCL \
                 work: {done}."
            ),
            false => format!(
                "{prefix}  failure detected by watchdog at work sequence id: {sequence} PG status: last enqueued work: \
                 {sequence}, last completed work: {done}"
            ),
        };
        [caught, status].iter().for_each(|text| self.torch_error(time, rank, &wait, text));
    }

    /// A rank that never joined the collective hears that `reporter` has timed out in it.
    pub fn dump_signal(&mut self, time: Time, rank: &Rank, wait: Wait, reporter: usize) {
        let text = format!(
            "{} Received a dump signal due to a collective timeout from  rank {reporter} and we will try our best to dump \
             the debug info. Last enqueued NCCL work: {1}, last completed NCCL work: {1}.",
            wait.group_prefix(),
            wait.sequence - 1
        );
        self.torch_error(time, rank, &wait, &text);
    }

    /// What `TORCH_NCCL_DESYNC_DEBUG` adds.
    pub fn desync_report(&mut self, time: Time, rank: &Rank, wait: Wait, absent: usize) {
        let Wait { sequence, operation, .. } = wait;
        let text = format!(
            "\n\t - [{}] Timeout at collective: {operation}, #{sequence}\n\
             \t - To our best knowledge, the lagging/dead/mismatched ranks that caused the desync are:\n\
             \t   - [{absent}] finished collective #{}, but didn't join collective #{sequence} (count from 1)",
            rank.number,
            sequence - 1
        );
        self.torch_error(time, rank, &wait, &text);
    }
}
