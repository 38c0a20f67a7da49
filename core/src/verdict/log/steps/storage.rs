//! Steps for a file system and its own network layer.

use super::hosts::on;
use super::subsystem::is_from_verbs;
use super::verbs;
use crate::logs::{Library, Package};
use crate::model::NextStep;
use crate::verdict::commands::KERNEL_LOG;
use crate::verdict::log::Case;
use crate::verdict::log::cause::Cause;
use crate::verdict::shell;

pub fn steps(case: &Case) -> Vec<NextStep> {
    let (first, software) = (case.first, &case.facts.software);
    let mut steps = match first.library {
        Library::Gpfs => gpfs(case),
        Library::Lustre => lustre(case),
        _ if software.names(Package::Lustre) => lustre(case),
        _ if software.names(Package::Gpfs) => gpfs(case),
        _ => any_file_system(case),
    };
    // Only if the file system passes on an RDMA adapter's error.
    match case.cause {
        Cause::LinkDown if is_from_verbs(first) => return verbs::link_down(case),
        Cause::RetryExceeded => steps.push(verbs::own_counters(case)),
        Cause::LocalRequest | Cause::RemoteRefusal | Cause::QueueEvent => steps.push(NextStep::advice(
            "The file system's own request was refused, not a job's. Compare its versions on both hosts, and tell its \
             vendor.",
        ).for_admin()),
        _ => {}
    }
    steps
}

fn lustre(case: &Case) -> Vec<NextStep> {
    let host = case.host();
    let mut steps = vec![on(case, host, "See which of Lustre's servers answer", "lfs check servers")];
    let is_nid = |word: &&str| {
        word.split_once('@').is_some_and(|(address, network)| {
            address.starts_with(|first: char| first.is_ascii_digit())
                && ["o2ib", "tcp", "kfi", "efa", "gni"].iter().any(|kind| network.starts_with(kind))
        })
    };
    let mut words = case.first.text.split(|c: char| !c.is_ascii_alphanumeric() && c != '.' && c != '@');
    if let Some(nid) = words.find(is_nid) {
        let command = format!("lctl ping {}", shell::word(nid.trim_end_matches('.')));
        steps.push(on(case, host, "As root, see whether LNet reaches that peer", &command));
    }
    steps.push(on(case, host, "As root, read the state and drops of LNet's interfaces", "lnetctl net show -v"));
    steps.push(
        NextStep::advice(
            "If other clients log the same, read the server's kernel log. If only this one does, check its link.",
        )
        .for_admin(),
    );
    steps
}

fn gpfs(case: &Case) -> Vec<NextStep> {
    let host = case.host();
    vec![
        on(case, host, "As root, see what GPFS finds unhealthy", "/usr/lpp/mmfs/bin/mmhealth node show"),
        on(case, host, "See the state of its connections", "/usr/lpp/mmfs/bin/mmdiag --network"),
        on(case, case.peer(), "Read what the peer logged at that time", "tail -n 100 /var/adm/ras/mmfs.log.latest"),
    ]
}

/// The folder of the path that the message names, as a shell word. The file itself may never have been made.
pub fn folder(case: &Case) -> Option<String> {
    let path = case.first.text.split(['\'', '"', ' ']).rfind(|word| word.starts_with('/'))?;
    let folder = path.rsplit_once('/').map(|(folder, _)| folder).filter(|folder| !folder.is_empty());
    Some(shell::word(folder.unwrap_or(path)))
}

fn any_file_system(case: &Case) -> Vec<NextStep> {
    let host = case.host();
    let mounts = match folder(case) {
        Some(path) => format!("findmnt -T {path}"),
        None => "findmnt -t nfs,nfs4,lustre,gpfs,beegfs,ceph,wekafs".to_owned(),
    };
    vec![
        on(case, host, "Read what the file system's client reported", KERNEL_LOG),
        on(case, host, "Find the file system and its server", &mounts),
        NextStep::advice("Ask the storage's administrators about that time, and run again once the files can be read."),
    ]
}
