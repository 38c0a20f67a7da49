//! Adds the pods to a diagnosis: which one failed, how the others ended, and what was not seen of them.

use std::collections::{BTreeMap, BTreeSet};

use super::{Translated, steps};
use crate::logs::Fault;
use crate::model::{
    Confidence, Evidence, EvidenceKind, MINUTE, Millis, Outcome, PodEnd, PodEnding, PodRun, Span, Suspect, Verdict,
};
use crate::verdict::facts::RuleContext;
use crate::verdict::{CauseKind, Diagnosis};

const MOST_NAMED: usize = 4;
/// How long a node's health check may take to act on a fault.
const EVICTION_LAG: Millis = 5 * MINUTE;

pub fn report(context: &RuleContext, translated: &Translated, diagnosis: &mut Diagnosis) {
    let (case, pods) = (&context.case, &context.case.log.pods);
    let first =
        PodRun::first_failure(pods, case.job.span(case.now).to).filter(|_| case.job.outcome() != Outcome::Succeeded);
    let culprit = culprit(context, translated, diagnosis, first);
    if let Some(run) = culprit.filter(|_| diagnosis.verdict == Verdict::Application) {
        diagnosis.suspects.insert(0, Suspect::Pod { name: run.pod.clone() });
    }
    let follows_an_error =
        |end: &PodEnd| context.first.and_then(|error| error.time).is_some_and(|time| time < end.time);
    let mut sentence = |run: &PodRun, text: String| {
        if !diagnosis.summary.contains(&run.pod) {
            diagnosis.summary += &format!(" {text}");
        }
    };
    match (culprit, first) {
        (Some(run), _) if diagnosis.verdict == Verdict::Application => {
            sentence(run, format!("That was in pod {}.", run.pod))
        }
        (_, Some((run, end)))
            if end.cause != PodEnding::Deleted && !matches!(diagnosis.verdict, Verdict::Fabric | Verdict::Node) =>
        {
            let is_first = pods.len() > 1 && end.cause != PodEnding::Unknown && !follows_an_error(end);
            sentence(
                run,
                format!("Pod {} on {} {}{}.", run.pod, run.node, end.describe(), if is_first { " first" } else { "" }),
            );
        }
        _ => {}
    }
    if let Some((run, end)) = first.filter(|_| diagnosis.verdict == Verdict::NoFaultFound) {
        doubt_the_end(context, run, end, diagnosis);
    }
    diagnosis.evidence.extend(first.into_iter().flat_map(|first| ends(pods, first)));
    diagnosis.missing.extend(unseen_devices(context));
    diagnosis.errors = translated.printed.iter().map(|(error, _)| error.clone()).collect();
    steps::for_kubectl(context, culprit.or(first.map(|(run, _)| run)), diagnosis);
}

/// A pod that vanished may have failed, and health checks evict the pods of a node whose link has gone down.
fn doubt_the_end(context: &RuleContext, run: &PodRun, end: &PodEnd, diagnosis: &mut Diagnosis) {
    if end.cause == PodEnding::Unknown {
        diagnosis.confidence = Confidence::Low;
        return diagnosis.missing.push(format!("How pod {} ended: it was deleted while no server watched.", run.pod));
    }
    let fabric = context.case.fabric;
    let before = Span::new((end.time - EVICTION_LAG).max(run.started).min(end.time), end.time);
    let host = fabric.hosts.resolve(&run.node).filter(|_| end.cause == PodEnding::Evicted && run.may_use_rdma);
    let mut links = host.into_iter().flat_map(|host| fabric.links_of_host(host)).map(|index| &fabric.links[*index]);
    if let Some(link) = links.find(|link| !context.condition(link, before).down_events.is_empty()) {
        (diagnosis.verdict, diagnosis.confidence) = (Verdict::Inconclusive, Confidence::Low);
        let (pod, node, name) = (&run.pod, &run.node, link.name());
        diagnosis.summary =
            format!("Pod {pod} on {node} was evicted just after link {name} went down, which may be why.");
        diagnosis.suspects.push(Suspect::Link { ends: link.public_ends() });
    }
}

/// The pod in which the program failed. One that prints a refusal or a timeout is only affected.
fn culprit<'a>(
    context: &RuleContext<'a>,
    translated: &Translated<'a>,
    diagnosis: &Diagnosis,
    first: Option<(&'a PodRun, &PodEnd)>,
) -> Option<&'a PodRun> {
    let pods = &context.case.log.pods;
    let of_rank = || {
        let rank = diagnosis.suspects.iter().find_map(|suspect| match suspect {
            Suspect::Rank { name } => name.parse().ok(),
            _ => None,
        })?;
        let uid = context.members.of_rank(rank).and_then(|member| member.process.pod.as_ref());
        let printer = || translated.printed.iter().find(|(error, _)| error.rank == Some(rank))?.1;
        pods.iter().find(|run| Some(&run.uid) == uid).or_else(printer)
    };
    let of_error = || {
        let (error, run) = translated.printed.get(diagnosis.first_error?)?;
        run.filter(|_| matches!(error.fault, Fault::Crash | Fault::Abort | Fault::OutOfMemory))
    };
    let ended_first = first.filter(|(_, end)| !end.cause.is_stop()).map(|(run, _)| run);
    match diagnosis.cause_kind {
        Some(CauseKind::SchedulerState) => ended_first,
        Some(CauseKind::OutOfMemory) => {
            first.filter(|(_, end)| end.cause == PodEnding::OutOfMemory).map(|(run, _)| run).or_else(of_rank)
        }
        Some(CauseKind::ProcessCrashed | CauseKind::ProcessEnded) => of_error().or_else(of_rank).or(ended_first),
        _ => of_error().or_else(of_rank),
    }
}

/// The first end, and then the others by kind.
fn ends(pods: &[PodRun], (first, end): (&PodRun, &PodEnd)) -> Vec<Evidence> {
    let message = end.message.as_ref().map(|text| format!(" Kubernetes says: {text}")).unwrap_or_default();
    let mut texts =
        vec![format!("Pod {} on {} {} at {}.{message}", first.pod, first.node, end.describe(), end.time.time_of_day())];
    let mut others = BTreeMap::<_, Vec<&str>>::new();
    for (run, end) in pods.iter().filter(|run| run.key() != first.key()).filter_map(|run| Some((run, run.failure()?))) {
        others.entry((end.cause, end.describe())).or_default().push(&run.pod);
    }
    for ((_, how), names) in others.into_iter().take(MOST_NAMED) {
        texts.push(match names[..] {
            [name] => format!("Then pod {name} {how}."),
            _ => format!("Then each of {} pods {how}: {}.", names.len(), listed(names)),
        });
    }
    texts.into_iter().map(|text| Evidence::context(EvidenceKind::Processes, text)).collect()
}

fn unseen_devices(context: &RuleContext) -> Option<String> {
    let ports = context.hosts.iter().flat_map(|host| context.case.seen.ports_of(host)).map(|(_, port)| port);
    let inside =
        ports.filter(|port| port.versions_in(context.timing.cause).any(|(_, version)| version.info.in_container));
    let names = BTreeSet::from_iter(inside.map(|port| format!("{} {}", port.reporter, port.name.device)));
    let names = Vec::from_iter(names.iter().map(String::as_str));
    (!names.is_empty())
        .then(|| format!("The counters and events of devices inside pods' network namespaces: {}.", listed(names)))
}

pub fn listed(names: Vec<&str>) -> String {
    let rest = (names.len() > MOST_NAMED).then(|| format!(" and {} more", names.len() - MOST_NAMED));
    names[..names.len().min(MOST_NAMED)].join(", ") + &rest.unwrap_or_default()
}
