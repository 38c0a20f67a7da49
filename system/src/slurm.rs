//! Runs Slurm's commands. `fabricwatch_core::slurm` reads what they print.

use std::collections::HashMap;

use anyhow::anyhow;
use fabricwatch_core::model::{Hostlist, MINUTE, SECOND, Span, Step, Time};
use fabricwatch_core::slurm::{Listed, Listing, Site, Version, paths, sacct, squeue};

use crate::command::{command, run};

/// The Slurm of this host.
pub struct Commands {
    version: Version,
    /// The host names of nodes, as far as they have been needed.
    host_names: HashMap<String, String>,
}

impl Commands {
    pub fn new() -> anyhow::Result<Commands> {
        let version = run(command("squeue").arg("--version"))?.parse()?;
        Ok(Commands { version, host_names: HashMap::new() })
    }

    /// If `scontrol` does not answer, `sacct` is worth a try.
    pub fn site(&self) -> Site {
        let config = run(command("scontrol").args(["show", "config"]));
        config.map_or(Site { has_accounting: true, has_step_managers: false }, |config| Site::of(&config))
    }

    /// All jobs, or those that `id` names: for an array's id, Slurm lists every task.
    pub fn jobs(&mut self, id: Option<&str>, now: Time) -> anyhow::Result<Listing> {
        let (mark, mut squeue) = (mark()?, command("squeue"));
        squeue.args(["--all", "--noheader", "--local", "--states=all"]).args(id.map(|id| format!("--jobs={id}")));
        // Other users can see a command's arguments, and not its environment.
        let text = match run(squeue.env("SQUEUE_FORMAT2", squeue::job_format(self.version, &mark))) {
            Err(error) if error.to_string().contains("Invalid job id") => String::new(),
            text => text?,
        };
        let mut listing = squeue::jobs(&text, self.version, &mark, now)?;
        self.name_hosts(&mut listing.jobs);
        Ok(listing)
    }

    /// The steps that run, each with the id of its job or component.
    pub fn steps(&self) -> anyhow::Result<Vec<(String, Step)>> {
        let (mark, mut squeue) = (mark()?, command("squeue"));
        squeue.args(["--all", "--noheader", "--local", "--steps", "--Format", &squeue::step_format(&mark)]);
        Ok(squeue::steps(&run(&mut squeue)?, &mark)?)
    }

    /// Every attempt that accounting knows to have run since then and to have ended.
    pub fn accounted_since(&mut self, since: Time, now: Time) -> anyhow::Result<Vec<Listed>> {
        self.accounted(&[format!("--starttime=now-{}", (now - since).max(0) / SECOND + 1), "--endtime=now".into()])
    }

    /// Every attempt that accounting knows to have ended in `span`. `sacct` reads dates as local time, so it is given ages.
    pub fn ended_in(&mut self, span: Span, now: Time) -> anyhow::Result<Vec<Listed>> {
        let [from, to] = [span.from - MINUTE, span.to + MINUTE].map(|time| (now - time).max(0) / SECOND);
        let mut jobs = self.accounted(&[format!("--starttime=now-{from}"), format!("--endtime=now-{to}")])?;
        jobs.retain(|job| job.ended.is_some_and(|ended| span.contains(ended)));
        Ok(jobs)
    }

    /// Every ended attempt of these jobs that accounting knows.
    pub fn accounted_of(&mut self, ids: &[&str]) -> anyhow::Result<Vec<Listed>> {
        // One argument holds 128 KiB at most.
        let parts = ids.chunks(1000).map(|ids| self.accounted(&[format!("--jobs={}", ids.join(","))]));
        Ok(parts.collect::<anyhow::Result<Vec<_>>>()?.concat())
    }

    fn accounted(&mut self, choice: &[String]) -> anyhow::Result<Vec<Listed>> {
        let (mark, mut sacct) = (mark()?, command("sacct"));
        sacct.args(["--allusers", "--allocations", "--duplicates", "--local", "--noheader", "--parsable"]);
        sacct.args(["--delimiter", &mark, "--format", &sacct::fields(self.version).join(",")]).args(choice);
        let mut jobs = sacct::jobs(&run(&mut sacct)?, self.version, &mark)?;
        self.name_hosts(&mut jobs);
        Ok(jobs)
    }

    fn name_hosts(&mut self, jobs: &mut [Listed]) {
        let mut jobs: Vec<_> =
            jobs.iter_mut().filter(|job| !job.nodes.is_empty() && paths::needs_host_name(job)).collect();
        let nodes = jobs.iter().filter_map(|job| job.batch_host.as_ref());
        let unknown: Vec<&String> = nodes.filter(|node| !self.host_names.contains_key(*node)).collect();
        if !unknown.is_empty() {
            let nodes = format!("--nodes={}", Hostlist::fold(&unknown));
            let text = run(command("sinfo").args(["--all", "--noheader", "--Node", "--format=%N %n", &nodes]));
            let text = text.unwrap_or_default();
            // A node that sinfo does not tell of keeps its own name, so that it is not asked for again.
            let own = unknown.iter().map(|node| (node.as_str(), node.as_str()));
            for (node, host) in own.chain(text.lines().filter_map(|line| line.split_once(' '))) {
                self.host_names.insert(node.into(), host.trim().into());
            }
        }
        for job in &mut jobs {
            job.batch_host_name = job.batch_host.as_ref().and_then(|node| self.host_names.get(node)).cloned();
        }
    }
}

/// Names and paths can hold any character, line ends too, so each value is ended by a mark that no user can guess.
fn mark() -> anyhow::Result<String> {
    Ok(format!("<{:x}>", getrandom::u64().map_err(|error| anyhow!("{error}"))?))
}
