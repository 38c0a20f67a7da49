//! The jobs that a scheduler starts: where they run, and what they are called.

use fabricwatch_core::model::{MINUTE, Span, Verdict};

use super::site::{Code, LARGE, USERS};
use super::stage::Stage;
use super::{chance, minutes};
use crate::cluster::{Placement, Program, Run};

const ROUNDS_WITH_AN_ARRAY: f64 = 0.1;
/// The share of a link's rate that a job on one host takes, to read its files.
const STORAGE_LOAD: f64 = 0.001;

impl Stage<'_> {
    /// Fills the machine, and fills it again where two jobs may share a host.
    pub fn start_jobs(&mut self, round: Span) {
        let (rails, half) = (self.site.tree.rails, self.site.tree.rails / 2);
        let mut free: Vec<usize> = (0..self.site.tree.hosts).filter(|host| !self.dead.contains(host)).collect();
        if self.rng.bool() {
            self.rng.shuffle(&mut free);
        }
        let first = self.rng.usize(..free.len());
        free.rotate_left(first);
        if free.len() >= LARGE {
            let hosts = free.split_off(free.len() - self.rng.usize(LARGE..=free.len().saturating_sub(40).max(LARGE)));
            let code = self.any_code();
            self.start(round, code, Placement { hosts, rails: 0..rails });
        }
        if self.site.shares_hosts {
            let mut shared = free.split_off(free.len() / 3);
            self.fill(round, shared.clone(), 0..half.max(1));
            self.rng.shuffle(&mut shared);
            self.fill(round, shared, half..rails);
        }
        self.fill(round, free, 0..rails);
    }

    fn any_code(&mut self) -> Code {
        self.site.codes[self.rng.usize(..self.site.codes.len())]
    }

    fn fill(&mut self, round: Span, mut free: Vec<usize>, rails: std::ops::Range<usize>) {
        if chance(&mut self.rng, ROUNDS_WITH_AN_ARRAY) {
            let (code, size, array) = (self.any_code(), self.rng.usize(1..=2), self.last_id + 1);
            let code = Code { has_several_users: false, is_numbered: false, ..code };
            for (index, hosts) in free.split_off(free.len() / 3).chunks(size).take(20).enumerate() {
                let task = self.start(round, code, Placement { hosts: hosts.into(), rails: rails.clone() });
                task.array_task = Some(format!("{array}_{index}"));
            }
        }
        while free.len() > 1 {
            let size = [1, 2, 2, 2, 3, 3, 4, 4, 6][self.rng.usize(..9)];
            let placement = Placement { hosts: free.split_off(free.len().saturating_sub(size)), rails: rails.clone() };
            match self.requeued.pop_if(|(.., hosts)| *hosts == placement.hosts.len()) {
                Some((id, code, name, _)) => self.launch(round, id, code, placement).name = name,
                None => {
                    let code = self.any_code();
                    self.start(round, code, placement);
                }
            }
        }
    }

    fn start(&mut self, round: Span, mut code: Code, placement: Placement) -> &mut Run {
        if code.has_several_users {
            code.program.user = USERS[self.rng.usize(..USERS.len())];
        }
        self.last_id += 1;
        let number = self.last_id % super::IDS_PER_SITE;
        let run = self.launch(round, self.last_id, code, placement);
        if code.is_numbered {
            run.name = format!("{}_run{number}", run.name);
        }
        run
    }

    fn launch(&mut self, round: Span, id: u64, code: Code, mut placement: Placement) -> &mut Run {
        placement.hosts.sort_unstable();
        let span = Span::new(round.from + minutes(&mut self.rng, 8, 12), round.from + minutes(&mut self.rng, 42, 50));
        let ranks_per_host = code.program.ranks_per_host.min(placement.rails.len().max(2));
        let program = Program { ranks_per_host, ..code.program };
        let mut run = Run::placed(&self.script, &self.site.monitoring, id, program, placement, span);
        run.load = if run.is_on_one_host() { STORAGE_LOAD } else { code.load };
        (run.watchdog, run.hangs_on_loss) = (code.watchdog, code.hangs_on_loss);
        (run.output.zone, run.output.hides_warnings) = (self.site.zone, code.hides_warnings);
        let quiet = span.from + minutes(&mut self.rng, 2, 20);
        run.checkpoint = chance(&mut self.rng, 0.2).then(|| Span::new(quiet, quiet + self.rng.i64(MINUTE..3 * MINUTE)));
        self.runs.push_mut(run)
    }

    /// Slurm requeues many jobs whose host fails, and some scripts requeue after any failure. The id stays the same.
    pub fn requeue_some(&mut self) {
        for (place, cause) in &self.causes {
            let run = &mut self.runs[*place];
            let share = match run.state {
                Some("node_fail") => 0.4,
                None if cause.verdict != Verdict::Configuration => 0.05,
                _ => 0.0,
            };
            if run.array_task.is_none() && chance(&mut self.rng, share) {
                run.state = Some("requeued");
                let code = self.site.code_of(run.program);
                let code = Code { program: Program { user: run.program.user, ..code.program }, ..code };
                let hosts = run.placement.hosts.len();
                if hosts <= 4 {
                    self.requeued.push((run.id, code, run.name.clone(), hosts));
                }
            }
        }
    }
}
