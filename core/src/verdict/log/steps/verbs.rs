//! Steps for InfiniBand and RoCE.

use super::hosts::{self, on};
use super::settings::{self, SettingPurpose};
use super::subsystem::Subsystem;
use crate::logs::Library;
use crate::model::{NextStep, WcStatus, short_name};
use crate::verdict::log::Case;
use crate::verdict::log::cause::Cause;
use crate::verdict::scheduler::Scheduler;
use crate::verdict::shell;

const LINK_COUNTERS: &str = "counters/{symbol_error,link_downed,link_error_recovery,port_rcv_errors}";
/// Which of these parameters exist depends on the driver and on who built it.
const TABLE_SIZES: &str = "grep -sH . /sys/module/{mlx4_core,ib_mthca}/parameters/*mtt*";
const TABLE_RULE: &str = "2^log_num_mtt (on mthca, num_mtt) x 2^log_mtts_per_seg pages should be twice the RAM";
const MEMLOCK: &str = "echo $(hostname) $(ulimit -l)";

/// Drivers differ in their `hw_counters`, so an absent one is passed over.
fn read(device: Option<&str>, files: &[&str]) -> String {
    // The kernel's messages name a PCI address or an interface instead.
    let is_adapter = |name: &&str| ["mlx", "mthca", "hfi", "qib", "roce", "irdma"].iter().any(|a| name.starts_with(a));
    let device = device.filter(is_adapter).map_or("*".to_owned(), shell::word);
    let files = if let [only] = files { (*only).to_owned() } else { format!("{{{}}}", files.join(",")) };
    format!("grep -sH . /sys/class/infiniband/{device}/ports/*/{files}")
}

pub fn link_down(case: &Case) -> Vec<NextStep> {
    let (host, device) = (case.host(), case.first.device.as_deref());
    let last = match case.cause {
        Cause::NoActivePort => {
            "A port that is LinkUp and stays in INIT lacks a subnet manager. Otherwise check its cable and switch port."
        }
        _ => "Reseat or replace the cable, and check its switch port.",
    };
    vec![
        on(case, host, "See whether the port is up", &read(device, &["state", "phys_state", "rate"])),
        on(case, host, "See whether the link went down or counted errors before", &read(device, &[LINK_COUNTERS])),
        NextStep::advice(last).for_admin(),
    ]
}

/// OpenSM reports other ports than those of the host that it runs on.
pub fn subnet(case: &Case) -> Vec<NextStep> {
    let mut steps = vec![
        NextStep::run(
            "As root, list the ports that are down, and find the one that OpenSM names.",
            "iblinkinfo --down",
        )
        .for_admin(),
        NextStep::run(
            "List the ports that count errors, with the other end of each cable.",
            "ibqueryerrors --report-port",
        )
        .for_admin(),
    ];
    steps.push(match case.cause {
        Cause::LinkDown => {
            NextStep::advice("Unless one of its ends was restarted, reseat or replace that cable.").for_admin()
        }
        _ => NextStep::run("See which subnet manager is master, and that its activity count rises.", "sminfo")
            .for_admin(),
    });
    steps
}

/// For unanswered traffic: check what happened to the peer, then the counters of both ends.
pub fn both_ends(case: &Case) -> Vec<NextStep> {
    let (host, peer) = (case.host(), case.peer());
    let mut steps: Vec<_> = hosts::find_peer(case).into_iter().collect();
    steps.push(hosts::peer_fate(case));
    if host.zip(peer).is_none_or(|(host, peer)| short_name(host) != short_name(peer)) {
        let command = read(None, &[LINK_COUNTERS, "hw_counters/{out_of_sequence,duplicate_request}"]);
        steps.push(on(case, peer, "Read the peer's counters twice, a minute apart", &command));
    }
    steps.push(own_counters(case));
    steps
}

pub fn own_counters(case: &Case) -> NextStep {
    let files = [LINK_COUNTERS, "hw_counters/{local_ack_timeout_err,packet_seq_err}"];
    on(case, case.host(), "Read the sender's counters twice", &read(case.first.device.as_deref(), &files))
}

/// The peer's own count of the requests that it refused.
pub fn refusals(case: &Case) -> Option<NextStep> {
    let counter = match case.first.wc_status? {
        WcStatus::RECEIVER_NOT_READY => "hw_counters/out_of_buffer",
        WcStatus::REMOTE_ACCESS => "hw_counters/resp_remote_access_errors",
        _ => return None,
    };
    Some(on(case, Some(case.peer()?), "See whether the peer counted the refusal (mlx5 only)", &read(None, &[counter])))
}

pub fn connection_setup(case: &Case) -> Vec<NextStep> {
    let (first, host) = (case.first, case.host());
    let compare = "Compare the port's state, MTU and link layer with those of the other hosts";
    let ports = on(case, host, compare, "ibv_devinfo");
    match first.library {
        Library::Psm => vec![on(case, host, "See whether the port is up", &read(None, &["state", "phys_state"]))],
        Library::Mvapich if first.text.contains("QP") || first.text.contains("_qp_") => {
            let text = "See whether every host's adapter offers XRC, and has the same firmware";
            let xrc = on(case, host, text, "ibv_devinfo -v | grep -E \"hca_id|fw_ver|XRC\"");
            let settings = [SettingPurpose::NoXrc, SettingPurpose::ConnectAtStart]
                .into_iter()
                .filter_map(|aim| settings::step(case, aim));
            settings.chain([xrc, ports]).collect()
        }
        _ if first.text.contains("GID") || first.text.contains("ibv_modify_qp") => {
            let text = "On RoCE, check that the job's GID index is RoCE v2 with an address that the peer can reach";
            vec![ports, on(case, host, text, "ibv_devinfo -v | grep -E \"hca_id|GID\"")]
        }
        _ => vec![ports],
    }
}

fn in_job(case: &Case, script: &str) -> String {
    let is_open_mpi = matches!(case.first.library, Library::Openib | Library::OpenMpi);
    match Scheduler::shown_by(case.facts) {
        None if is_open_mpi => format!("mpirun --pernode bash -c {}", shell::word(script)),
        _ => Scheduler::of(case.facts).in_job(script),
    }
}

/// mlx4 and mthca register memory in a table of fixed size, and later adapters do not.
fn may_have_table(case: &Case) -> bool {
    let is_old =
        matches!(case.first.library, Library::Openib | Library::OpenMpi | Library::Mvapich | Library::Provider)
            && !case.first.text.contains("mlx5");
    case.first.device.as_deref().map_or(is_old, |device| device.starts_with("mlx4") || device.starts_with("mthca"))
}

pub fn locked_memory(case: &Case) -> Vec<NextStep> {
    let check = "Check the limit on locked memory from inside a job, not a login shell. It should be unlimited.";
    let mut steps = vec![NextStep::run(check, in_job(case, MEMLOCK)), Scheduler::of(case.facts).raise_memlock()];
    let (text, command) = match Subsystem::of(case) {
        Subsystem::Verbs if may_have_table(case) => {
            (format!("See how much mlx4 can register: {TABLE_RULE}"), TABLE_SIZES)
        }
        Subsystem::Verbs | Subsystem::Efa => {
            ("See how much the adapter can register".to_owned(), "ibv_devinfo -v | grep -E \"hca_id|max_mr\"")
        }
        Subsystem::Slingshot => ("See how much of the adapter's resources is in use".to_owned(), "cxi_service list -v"),
        _ => return steps,
    };
    steps.push(on(case, case.host(), &text, command));
    steps
}

/// Users who see a local QP error ask this, since Open MPI's warning about registered memory is so well known.
pub fn rule_out_registered_memory(case: &Case) -> NextStep {
    let answer = "Too little registered memory is an unlikely cause: that fails a registration, with a message of its \
                  own. To rule it out, locked memory should be unlimited inside a job";
    match may_have_table(case) {
        true => {
            NextStep::run(format!("{answer}, and {TABLE_RULE}."), in_job(case, &format!("{TABLE_SIZES}; {MEMLOCK}")))
        }
        false => NextStep::run(format!("{answer}."), in_job(case, MEMLOCK)),
    }
}
