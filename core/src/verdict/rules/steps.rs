//! Next steps that several rules share.

use crate::links::{Link, LinkEnd};
use crate::model::NextStep;
use crate::topology::NodeKind;
use crate::verdict::commands::KERNEL_LOG;
use crate::verdict::facts::RuleContext;
use crate::verdict::scheduler::Scheduler;
use crate::verdict::shell;

pub fn avoid(context: &RuleContext, host: &str) -> impl Iterator<Item = NextStep> + use<> {
    Scheduler::of(context.case.log).avoid(host)
}

pub fn kernel_log(host: &str) -> NextStep {
    NextStep::run(format!("Read what the kernel on {host} reported."), shell::on_host(host, KERNEL_LOG)).for_admin()
}

pub fn repair(context: &RuleContext, link: &Link) -> Vec<NextStep> {
    let first = match &link.remarks.cable {
        Some(found) => format!("On link {}: {}", link.name(), found.finding.advice.text),
        None => format!("Reseat or replace the cable of {}.", link.name()),
    };
    let mut steps = vec![NextStep::advice(first).for_admin()];
    for end in &link.ends {
        let (node, port) = (&end.end.node, end.end.port);
        match (end.kind, &end.end.device, end.lid) {
            (NodeKind::Adapter, ..) if end.bond.is_some() => {
                let member = end.end.port_name.as_deref().unwrap_or_default();
                let folder = shell::word(&format!("/sys/class/net/{member}"));
                let command = format!("grep -rs . {folder}/operstate {folder}/bonding_slave {folder}/statistics");
                steps.push(NextStep::run(
                    format!("Read the state and counters at {}.", end.end),
                    shell::on_host(node, &command),
                ));
            }
            // With no agent, the port is known only as LLDP names it: by its network device, or by a MAC address.
            (NodeKind::Adapter, Some(device), _)
                if end.watchers.is_empty() && link.ends.iter().any(LinkEnd::is_polled) =>
            {
                let command = shell::on_host(node, &format!("ethtool -S {}", shell::word(device)));
                let step = NextStep::run(format!("Read the counters at {}.", end.end), command).for_admin();
                steps.extend((!device.contains(':')).then_some(step));
            }
            (NodeKind::Switch, ..) if link.is_on_ethernet_switch() => {
                steps.push(
                    NextStep::advice(format!(
                        "On the switch, read the errors, FEC counts and light levels of {}.",
                        end.end
                    ))
                    .for_admin(),
                );
            }
            (NodeKind::Adapter, Some(device), _) => {
                let folder = shell::word(&format!("/sys/class/infiniband/{device}/ports/{port}"));
                let command = shell::on_host(node, &format!("grep -rs . {folder}/state {folder}/*counters"));
                steps.push(NextStep::run(format!("Read the state and counters at {}.", end.end), command).for_admin());
            }
            (NodeKind::Switch, _, Some(lid)) => {
                steps.push(
                    NextStep::run(format!("Read the counters at {}.", end.end), format!("perfquery {lid} {port}"))
                        .for_admin(),
                );
            }
            _ => {}
        }
    }
    steps.extend(link.host().into_iter().flat_map(|host| avoid(context, host)));
    steps
}

pub fn find_pauses() -> NextStep {
    NextStep::advice("Find the port that sends the pause frames, and check that the switches' PFC watchdog is on.")
        .for_admin()
}

/// A log does not always show its link layer, so its steps may hold InfiniBand's commands.
pub fn keep_those_for_link_layer(context: &RuleContext, steps: &mut Vec<NextStep>) {
    const OF_INFINIBAND: [&str; 10] = [
        "ibdiagnet",
        "iblinkinfo",
        "ibnetdiscover",
        "ibping",
        "ibportstate",
        "ibqueryerrors",
        "ibtracert",
        "perfquery",
        "saquery",
        "sminfo",
    ];
    if context.links().next().is_some() && context.links().all(|it| it.link.is_ethernet(context.case.seen)) {
        let is_of_infiniband =
            |command: &str| command.split(|c: char| !c.is_alphanumeric()).any(|word| OF_INFINIBAND.contains(&word));
        steps.retain(|step| !step.command.as_deref().is_some_and(is_of_infiniband));
    }
}
