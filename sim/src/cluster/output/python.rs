//! What Python programs, PyTorch and job scripts print.

use fabricwatch_core::model::{DAY, Millis, Time};

use super::{Library, Output};
use crate::cluster::Rank;

impl Output {
    fn traceback(&self, rank: &Rank, error: &str) -> String {
        let prefix =
            if self.program.library == Library::Nccl { format!("[rank{}]: ", rank.number) } else { String::new() };
        let lines =
            ["Traceback (most recent call last):", "  File \"main.py\", line 212, in step", "    work(batch)", error];
        lines.map(|line| format!("{prefix}{line}")).join("\n")
    }

    /// An exception that ends the rank.
    pub fn raise(&mut self, time: Time, rank: &Rank, error: &str, shows_cause: bool) {
        let text = self.traceback(rank, error);
        if shows_cause { self.print_cause(time, text) } else { self.print(time, text) }
    }

    /// An exception that the program logs, and then goes on.
    pub fn catch(&mut self, time: Time, rank: &Rank) {
        let errors = [
            "ConnectionResetError: [Errno 104] Connection reset by peer",
            "ValueError: cannot decode sample 88123",
            "FileNotFoundError: [Errno 2] No such file or directory: 'checkpoints/latest'",
            "ModuleNotFoundError: No module named 'apex'",
        ];
        let error = errors[self.rng.usize(..errors.len())];
        self.print(time, self.traceback(rank, error));
    }

    /// The job's script prints the end of `dmesg -T`, which holds a fault that was mended days ago.
    pub fn old_kernel_line(&mut self, rank: &Rank) {
        let lines = [
            "NVRM: Xid (PCI:0000:db:00): 79, pid=777, GPU has fallen off the bus.",
            "Out of memory: Killed process 777 (python3) total-vm:263149468kB, anon-rss:251164992kB, file-rss:0kB",
            "mlx5_core 0000:1a:00.0: poll_health:971:(pid 0): device's health compromised - reached miss count",
        ];
        let (line, age) = (lines[self.rng.usize(..lines.len())], self.rng.i64(2 * DAY..60 * DAY));
        self.print(self.started, format!("[{}] {line}", self.local_time(self.started - age, rank, "%a %b %e %T %Y")));
    }

    /// PyTorch gives up on a collective that has waited for so long.
    pub(in crate::cluster) fn watchdog(&mut self, time: Time, rank: &Rank, waited: Millis, is_mismatched: bool) {
        let (number, work) = (rank.number, u32::from(self.family));
        let prefix =
            format!("[rank{number}]:[E{}.204156533 ProcessGroupNCCL.cpp", self.local_time(time, rank, "%m%d %T"));
        let text = format!(
            "{prefix}:616] [Rank {number}] Watchdog caught collective operation timeout: WorkNCCL(SeqNum={work}, OpType={}, \
             NumelIn=4096, NumelOut=4096, Timeout(ms)={waited}) ran for {} milliseconds before timing out.\n\
             {prefix}:1785] [PG ID 0 PG GUID 0(default_pg) Rank {number}] Exception (either an error or timeout) detected by \
             watchdog at work: {work}, last enqueued NCCL work: {work}, last completed NCCL work: {}.",
            if is_mismatched { "BROADCAST" } else { "ALLREDUCE" },
            waited + 24,
            work - 1
        );
        if is_mismatched { self.print_cause(time, text) } else { self.print(time, text) }
    }
}
