//! Drains, requeues and comments through Slurm's commands.

use anyhow::{Context, ensure};
use fabricwatch_core::fence::Node;
use fabricwatch_core::fence::orders::JobOrder;
use fabricwatch_core::model::{Hostlist, Job, SECOND, short_name};
use fabricwatch_system::command::{command, run};

use super::Scheduler;

const COMMENT_LEAD: &str = "fabricwatch: ";

pub struct Slurm;

fn scontrol(arguments: &[&str]) -> anyhow::Result<String> {
    run(command("scontrol").args(arguments))
}

pub fn cluster() -> anyhow::Result<String> {
    let config = scontrol(&["show", "config"])?;
    let name = config.lines().filter_map(|line| line.split_once('=')).find(|(key, _)| key.trim() == "ClusterName");
    Ok(name.context("Slurm gives no ClusterName")?.1.trim().to_owned())
}

impl Scheduler for Slurm {
    /// A node is found by its own name, or else by a host name that no other node has.
    fn node(&self, host: &str) -> anyhow::Result<Option<Node>> {
        let text = run(command("sinfo").args(["--all", "--local", "--noheader", "--Node", "--format=%N|%n|%T|%E"]))?;
        let mut rows = Vec::from_iter(
            text.lines().filter_map(|line| <[&str; 4]>::try_from(Vec::from_iter(line.splitn(4, '|'))).ok()),
        );
        // A node is listed once for each of its partitions.
        rows.sort_unstable();
        rows.dedup();
        let only = |is_it: &dyn Fn(&[&str; 4]) -> bool| {
            Some(Vec::from_iter(rows.iter().filter(|row| is_it(row)))).filter(|found| found.len() == 1)
        };
        let by_short = |column: usize| only(&|row| short_name(row[column]) == short_name(host));
        let found = only(&|row| row[0] == host).or_else(|| by_short(0)).or_else(|| by_short(1));
        Ok(found.map(|found| {
            let [name, _, state, reason] = *found[0];
            let reason = if reason == "none" { "" } else { reason.trim() };
            let is_out = !reason.is_empty() || ["drain", "down", "fail"].iter().any(|word| state.starts_with(word));
            Node { name: name.into(), is_out, reason: reason.into() }
        }))
    }

    fn drain(&self, node: &Node, reason: &str) -> anyhow::Result<()> {
        scontrol(&["update", &format!("NodeName={}", node.name), "State=DRAIN", &format!("Reason={reason}")]).map(drop)
    }

    /// RESUME would also bring up a node that is down.
    fn resume(&self, node: &Node) -> anyhow::Result<()> {
        scontrol(&["update", &format!("NodeName={}", node.name), "State=UNDRAIN"]).map(drop)
    }
}

fn squeue(order: &JobOrder, format: &str) -> anyhow::Result<String> {
    ensure!(Job::is_number(&order.job), "its id is not Slurm's");
    run(command("squeue").args([
        "--all",
        "--local",
        "--noheader",
        "--states=all",
        &format!("--jobs={}", order.job),
        format,
    ]))
}

/// Fields of the attempt that the order means. The last may hold any text.
fn fields<const N: usize>(order: &JobOrder, names: [&str; N]) -> anyhow::Result<[String; N]> {
    let text = squeue(order, &format!("--Format=StartTime:|,{}:", names.join(":|,")))?;
    let (started, rest) = text.trim_end_matches('\n').split_once('|').context("Slurm no longer lists it")?;
    ensure!(started.parse() == Ok(order.started.0 / SECOND), "Slurm has another attempt under that id");
    let values = rest.splitn(N, '|').map(|value| if value == "(null)" { String::new() } else { value.to_owned() });
    Vec::from_iter(values).try_into().ok().context("squeue left out a field")
}

/// Keeps what else the site has written there.
pub fn comment(order: &JobOrder, cluster: &str, line: &str) -> anyhow::Result<()> {
    let [id, state, held] = fields(order, ["JobID", "StateCompact", "admin_comment"])?;
    let kept = held.split(COMMENT_LEAD).next().unwrap_or_default().trim();
    // sacctmgr takes a quote for the end of the value.
    let text = format!("AdminComment={}", format!("{kept} {COMMENT_LEAD}{}", line.replace(['"', '\''], "`")).trim());
    let in_controller = scontrol(&["update", &format!("JobId={id}"), &text]).map(drop);
    if state == "R" {
        return in_controller;
    }
    // Accounting took its copy when the job ended.
    let place = [format!("JobId={id}"), format!("Cluster={cluster}")];
    let in_accounting =
        run(command("sacctmgr").args(["--immediate", "modify", "job", "where"]).args(place).args(["set", &text]));
    in_controller.or_else(|error| in_accounting.map(drop).context(error))
}

/// Returns what was done, in words.
pub fn requeue(order: &JobOrder, hosts: &[String]) -> anyhow::Result<String> {
    let [is_allowed, restarts] = fields(order, ["Requeue", "RestartCnt"])?;
    // Only the short form of the format has the excluded nodes.
    let lists = squeue(order, "--format=%n|%x")?.replace("(null)", "");
    let (required, excluded) = lists.trim().split_once('|').context("squeue left out a field")?;
    ensure!(is_allowed == "1", "it is no batch job, or its owner or the site forbids a requeue");
    ensure!(restarts == "0", "it has been requeued before");
    let mut nodes = Vec::from_iter(Some(excluded.to_owned()).filter(|list| !list.is_empty()));
    for host in hosts {
        let name = Slurm.node(host)?.with_context(|| format!("Slurm has no node {host}"))?.name;
        ensure!(!required.parse::<Hostlist>().is_ok_and(|required| required.contains(&name)), "it asks for {name}");
        nodes.push(name);
    }
    // It is held until the suspect is excluded, or it could start there again.
    scontrol(&["requeuehold", &order.job])?;
    let update = scontrol(&["update", &format!("JobId={}", order.job), &format!("ExcNodeList={}", nodes.join(","))]);
    // Its owner could not lift the hold, so it is released in any case.
    Ok(match (scontrol(&["release", &order.job]), update) {
        (Ok(_), Ok(_)) => format!("requeued without {}", hosts.join(",")),
        (Ok(_), Err(error)) => format!("requeued, but it cannot do without {}: {error:#}", hosts.join(",")),
        (Err(error), _) => format!("requeued, and still held: {error:#}"),
    })
}
