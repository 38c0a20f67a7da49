//! How a step reaches the host that an error names.

use crate::logs::Library;
use crate::model::NextStep;
use crate::verdict::commands::KERNEL_LOG;
use crate::verdict::log::Case;
use crate::verdict::scheduler::Scheduler;
use crate::verdict::shell;

/// Under Kubernetes a program prints its pod's name, which `ssh` cannot reach. Known pods' names have been replaced.
pub fn names_pods(case: &Case) -> bool {
    case.facts.pods.is_empty()
        && Scheduler::of(case.facts) == Scheduler::Kubernetes
        && case.first.library != Library::Kernel
}

/// `text` is a sentence without its full stop. The step is an admin's, since users can seldom log in to a host once
/// their job has ended.
pub fn on(case: &Case, host: Option<&str>, text: &str, command: &str) -> NextStep {
    match host {
        Some(pod) if names_pods(case) => NextStep {
            needs_node_of_pod: true,
            ..NextStep::run(format!("{text}, on the node that ran {pod}."), command)
        },
        Some(host) => NextStep::run(format!("{text}."), shell::on_host(host, command)),
        None => NextStep::run(format!("{text}, on that host."), command),
    }
    .for_admin()
}

/// Inserts the step that finds a pod's node before the first step that needs it.
pub fn find_pods(steps: &mut Vec<NextStep>) {
    if let Some(at) = steps.iter().position(|step| step.needs_node_of_pod) {
        let find = NextStep::run("Find the node of each pod.", "kubectl get pods -o wide");
        steps.insert(at, NextStep { audience: steps[at].audience, ..find });
    }
}

pub fn peer_fate(case: &Case) -> NextStep {
    on(case, case.peer(), "See whether the peer's process or host died first", KERNEL_LOG)
}

/// The peer's IP address, as a shell word. A link-local address or GID leads nowhere.
pub fn peer_address(case: &Case) -> Option<String> {
    let address = case.first.peer_addr.as_deref().filter(|address| !address.starts_with("fe80"))?;
    Some(shell::word(address.trim_start_matches("::ffff:")))
}

pub fn find_peer(case: &Case) -> Option<NextStep> {
    if case.peer().is_some() {
        return None;
    }
    if let Some(lid) = case.first.peer_lid {
        let text = "Find the peer's name, as root. A LID can have moved since the job ran.";
        return Some(NextStep::run(text, format!("smpquery nodedesc {lid}")).for_admin());
    }
    let address = peer_address(case)?;
    let command = match names_pods(case) {
        true => format!("kubectl get pods -A -o wide | grep -wF {address}"),
        false => format!("getent hosts {address}"),
    };
    Some(NextStep::run("Find the peer's name.", command).for_admin())
}
