//! Words a diagnosis's commands for `kubectl`.

use crate::kubernetes::kubectl_name;
use crate::model::{NextStep, PodEnding, PodRun, Verdict};
use crate::verdict::facts::RuleContext;
use crate::verdict::{Diagnosis, shell};

/// `pod` is the one to look at first.
pub fn for_kubectl(context: &RuleContext, pod: Option<&PodRun>, diagnosis: &mut Diagnosis) {
    let (Some(workload), pods) = (&context.case.job.kubernetes, &context.case.log.pods) else { return };
    let namespace = shell::word(&workload.namespace);
    let name = shell::word(&pod.unwrap_or(&pods[0]).pod);
    for command in diagnosis.next_steps.iter_mut().filter_map(|step| step.command.as_mut()) {
        let remote = command.strip_prefix("ssh ").and_then(|rest| rest.split_once(' '));
        if let Some((node, script)) = remote.filter(|(host, _)| context.hosts.contains(*host)) {
            *command = format!(
                "kubectl debug node/{node} -it --profile=sysadmin --image=busybox -- chroot /host bash -c {script}"
            );
        } else if let Some((verb, rest)) = command.strip_prefix("kubectl ").and_then(|rest| rest.split_once(" POD")) {
            *command = format!("kubectl -n {namespace} {verb} {name}{rest}");
        }
    }
    if matches!(diagnosis.verdict, Verdict::Fabric | Verdict::Node) {
        return;
    }
    let Some(run) = pod else { return };
    let step = match run.end.as_ref().map(|end| end.cause) {
        Some(cause) if cause.is_stop() || cause == PodEnding::Unknown => {
            let object = shell::word(&kubectl_name(workload));
            NextStep::run("See what Kubernetes did with the job.", format!("kubectl -n {namespace} describe {object}"))
        }
        Some(PodEnding::NotStarted | PodEnding::OutOfMemory) => NextStep::run(
            format!("See how pod {} ended.", run.pod),
            format!("kubectl -n {namespace} describe pod {name}"),
        ),
        _ => {
            let was_restarted = pods.iter().any(|later| later.uid == run.uid && later.restarts > run.restarts);
            let options =
                format!("-c {}{}", shell::word(&run.container), if was_restarted { " --previous" } else { "" });
            let text = format!("Read the whole log of pod {}, while the pod exists.", run.pod);
            NextStep::run(text, format!("kubectl -n {namespace} logs {name} {options}"))
        }
    };
    if diagnosis.next_steps.iter().all(|known| known.command != step.command) {
        diagnosis.next_steps.push(step);
    }
}
