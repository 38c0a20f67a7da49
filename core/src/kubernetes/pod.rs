//! Reads a pod: its containers' runs, how each ended, and its addresses.

use serde_json::Value;

use super::json::{condition, items, owned, text, time};
use super::kinds::{INDEX_LABELS, ROLE_LABELS};
use crate::model::{PodAddress, PodEnd, PodEnding, PodRun, SECOND, Time};

/// Parts of the names under which the usual device plugins offer RDMA devices.
const RDMA_WORDS: [&str; 9] = ["rdma", "roce", "infiniband", "mlnx", "mellanox", "hostdev", "sriov", "/efa", "/ib"];
const GPU_WORDS: [&str; 2] = ["/gpu", "habana.ai/gaudi"];
const NETWORKS: &str = "k8s.v1.cni.cncf.io/network-status";
const MOST_ADDRESSES: usize = 64;
const LONGEST_MESSAGE: usize = 300;

/// `also` are the site's own names for RDMA resources.
pub fn requests_rdma(pod: &Value, also: &[String]) -> bool {
    let mut requested = items(&pod["spec"]["containers"]).iter().flat_map(devices);
    requested.any(|(name, _)| {
        also.iter().any(|it| it == name) || RDMA_WORDS.iter().any(|word| name.to_lowercase().contains(word))
    })
}

/// The extended resources of a container, with their counts. Those are always limits.
fn devices(container: &Value) -> impl Iterator<Item = (&str, u32)> {
    let limits = container["resources"]["limits"].as_object().into_iter().flatten();
    let counted = limits.map(|(name, count)| (name.as_str(), text(count).parse().unwrap_or(1)));
    counted.filter(|(name, count)| name.contains('/') && *count > 0)
}

/// The runs that the pod's status still shows. `deleted` is when the pod left the API, if it has.
pub fn runs(pod: &Value, deleted: Option<Time>) -> Vec<PodRun> {
    let Some(started) = time(&pod["status"]["startTime"]).filter(|_| !text(&pod["spec"]["nodeName"]).is_empty()) else {
        return Vec::new();
    };
    let (shared, stop, workers) = (shared_by_runs(pod, started), stop(pod, deleted), workers(pod));
    let statuses = |key: &str| items(&pod["status"][key]);
    let mut runs = Vec::new();
    for container in &workers {
        let status = statuses("containerStatuses").iter().find(|status| status["name"] == container["name"]);
        let gpus = devices(container).filter(|(name, _)| GPU_WORDS.iter().any(|word| name.ends_with(word)));
        let run = PodRun {
            container: text(&container["name"]).into(),
            gpus: gpus.fold(0, |sum, (_, count)| count.saturating_add(sum)),
            memory_limit: owned(&container["resources"]["limits"]["memory"]),
            ..shared.clone()
        };
        runs.extend(of_container(run, status.unwrap_or(&Value::Null), stop.as_ref()));
    }
    // An init container that fails the pod leaves the others waiting for good.
    if pod["status"]["phase"] == "Failed" && runs.iter().all(|run| run.failure().is_none()) {
        let others = statuses("initContainerStatuses").iter().chain(statuses("containerStatuses"));
        let others = others.flat_map(|status| {
            of_container(PodRun { container: text(&status["name"]).into(), ..shared.clone() }, status, None).pop()
        });
        let failed = others.filter(|run| run.failure().is_some()).min_by_key(|run| run.failure().map(|end| end.time));
        runs.retain(|run| run.end.is_some());
        let unready = condition(pod, "Ready", "False").and_then(|it| time(&it["lastTransitionTime"]));
        let end = PodEnd {
            time: unready.unwrap_or(started),
            cause: PodEnding::Failed,
            exit_code: None,
            message: message(&pod["status"]),
        };
        runs.push(failed.unwrap_or(PodRun { end: Some(end), ..shared }));
    }
    runs
}

/// The containers that hold devices, or else the default one. The rest are sidecars, whose errors are not the job's.
fn workers(pod: &Value) -> Vec<&Value> {
    let all = items(&pod["spec"]["containers"]);
    let with_devices = Vec::from_iter(all.iter().filter(|container| devices(container).next().is_some()));
    let default = &pod["metadata"]["annotations"]["kubectl.kubernetes.io/default-container"];
    match with_devices.is_empty() {
        true => Vec::from_iter(all.iter().find(|container| container["name"] == *default).or(all.first())),
        false => with_devices,
    }
}

fn shared_by_runs(pod: &Value, started: Time) -> PodRun {
    let (metadata, spec) = (&pod["metadata"], &pod["spec"]);
    let label = |key: &&str| metadata["labels"][key].as_str().or(metadata["annotations"][key].as_str());
    let mut role = Vec::from_iter(ROLE_LABELS.iter().filter_map(label).map(|part| part.replace(char::is_control, "")));
    role.dedup();
    let has_nodes_network = spec["hostNetwork"] == true;
    let is_privileged = |container: &Value| container["securityContext"]["privileged"] == true;
    let may_use_rdma = has_nodes_network
        || !items(&spec["resourceClaims"]).is_empty()
        || metadata["annotations"]["k8s.v1.cni.cncf.io/networks"].is_string()
        || items(&spec["containers"]).iter().any(|it| is_privileged(it) || devices(it).next().is_some());
    PodRun {
        pod: text(&metadata["name"]).into(),
        uid: text(&metadata["uid"]).into(),
        node: text(&spec["nodeName"]).into(),
        role: role.join("-").to_lowercase().chars().take(LONGEST_MESSAGE).collect(),
        index: INDEX_LABELS.iter().find_map(|key| label(key)?.parse().ok()),
        hostname: owned(&spec["hostname"]).filter(|name| !has_nodes_network && metadata["name"] != *name),
        addresses: if has_nodes_network { Vec::new() } else { addresses(pod) },
        may_use_rdma,
        started,
        ..PodRun::default()
    }
}

fn addresses(pod: &Value) -> Vec<PodAddress> {
    let networks: Value = serde_json::from_str(text(&pod["metadata"]["annotations"][NETWORKS])).unwrap_or_default();
    let secondary = items(&networks)
        .iter()
        .flat_map(|network| items(&network["ips"]).iter().map(move |ip| (ip, &network["device-info"]["pci"])));
    let primary = items(&pod["status"]["podIPs"]).iter().map(|entry| (&entry["ip"], &Value::Null));
    let mut addresses = Vec::<PodAddress>::new();
    for (ip, pci) in secondary.take(MOST_ADDRESSES).chain(primary) {
        let Some(ip) = text(ip).parse().ok().filter(|ip| addresses.iter().all(|known| known.ip != *ip)) else {
            continue;
        };
        let name = |key: &str| owned(&pci[key]).filter(|name| name.len() <= LONGEST_MESSAGE);
        addresses.push(PodAddress {
            ip,
            rdma_device: name("rdma-device"),
            pci_address: name("pci-address"),
            physical_pci_address: name("pf-pci-address"),
        });
    }
    addresses
}

/// A container's current run, after the one before it if the status still has that.
fn of_container(first: PodRun, status: &Value, stop: Option<&PodEnd>) -> Vec<PodRun> {
    let restarts = status["restartCount"].as_u64().unwrap_or(0) as u32;
    let (state, last) = (&status["state"], &status["lastState"]);
    // While a container waits to be restarted, the count is still that of the run that ended.
    let states = match (state["waiting"].is_object(), last["terminated"].is_object()) {
        (true, true) => vec![(restarts, last)],
        (false, true) if restarts > 0 => vec![(restarts - 1, last), (restarts, state)],
        _ => vec![(restarts, state)],
    };
    let run = |(restarts, state): (u32, &Value)| {
        let (ended, began) = (&state["terminated"], |key: &str| time(&state[key]["startedAt"]));
        let restarted = began("running").or(began("terminated")).or(time(&ended["finishedAt"]));
        let started = restarted.filter(|_| restarts > 0).unwrap_or(first.started);
        let end = end_of(ended, stop).map(|end| PodEnd { time: end.time.max(started), ..end });
        PodRun { restarts, started, end, ..first.clone() }
    };
    states.into_iter().map(run).collect()
}

fn end_of(terminated: &Value, stop: Option<&PodEnd>) -> Option<PodEnd> {
    let Some(time) = time(&terminated["finishedAt"]) else { return stop.cloned() };
    let exit_code = terminated["exitCode"].as_i64().map(|code| code as i32);
    let cause = match text(&terminated["reason"]) {
        _ if exit_code == Some(0) => PodEnding::Succeeded,
        "OOMKilled" => PodEnding::OutOfMemory,
        "StartError" | "ContainerCannotRun" => PodEnding::NotStarted,
        _ => PodEnding::Failed,
    };
    // Times are whole seconds. Within one, only death by SIGKILL or SIGTERM shows that the order came first.
    let was_signalled = cause == PodEnding::Failed && matches!(exit_code, Some(137 | 143));
    let came_first = |stop: &&PodEnd| stop.time < time || stop.time == time && was_signalled;
    Some(match stop.filter(came_first) {
        Some(stop) => PodEnd { exit_code, ..stop.clone() },
        // Any other message is the container's own, and may be the end of its log.
        None => {
            PodEnd { time, cause, exit_code, message: message(terminated).filter(|_| cause == PodEnding::NotStarted) }
        }
    })
}

/// Who told the pod to stop, and when.
fn stop(pod: &Value, deleted: Option<Time>) -> Option<PodEnd> {
    let (metadata, status) = (&pod["metadata"], &pod["status"]);
    let grace = metadata["deletionGracePeriodSeconds"].as_i64().unwrap_or(0).saturating_mul(SECOND);
    let deleted = time(&metadata["deletionTimestamp"]).map(|deadline| deadline - grace).or(deleted);
    let since = |condition: &Value| time(&condition["lastTransitionTime"]);
    let end = |time, cause, told: &Value| Some(PodEnd { time, cause, exit_code: None, message: message(told) });
    let has_failed = status["phase"] == "Failed";
    // A disruption that is announced may yet be called off.
    if let Some(disruption) = condition(pod, "DisruptionTarget", "True").filter(|_| deleted.is_some() || has_failed) {
        let (time, unready) = (since(disruption).or(deleted)?, condition(pod, "Ready", "False").and_then(since));
        let is_running = items(&status["containerStatuses"]).iter().any(|it| it["state"]["running"].is_object());
        // The node controller marks a silent node's pods unready, minutes before their taint removes them.
        let lost = unready.filter(|unready| *unready < time && is_running);
        return match (text(&disruption["reason"]), lost) {
            ("PreemptionByScheduler", _) => end(time, PodEnding::Preempted, disruption),
            ("DeletionByTaintManager", Some(lost)) => end(lost, PodEnding::NodeLost, disruption),
            ("DeletionByPodGC", _) => end(lost.unwrap_or(time), PodEnding::NodeLost, disruption),
            _ => end(time, PodEnding::Evicted, disruption),
        };
    }
    // Volcano says so in a condition of its own making.
    if let (Some(time), Some(evicted)) =
        (deleted, items(&status["conditions"]).iter().find(|it| it["reason"] == "Evict"))
    {
        return end(time, PodEnding::Preempted, evicted);
    }
    // The kubelet gives a reason, and no time, for a pod that it ended or refused.
    let ends =
        items(&status["containerStatuses"]).iter().filter_map(|it| time(&it["state"]["terminated"]["finishedAt"]));
    let by_kubelet = ends.min().map(|time| time - SECOND).or(time(&status["startTime"])).filter(|_| has_failed);
    match (text(&status["reason"]), by_kubelet) {
        ("", _) | (_, None) => end(deleted?, PodEnding::Deleted, &Value::Null),
        ("DeadlineExceeded", Some(time)) => end(time, PodEnding::TimedOut, status),
        (_, Some(time)) => end(time, PodEnding::Evicted, status),
    }
}

fn message(told: &Value) -> Option<String> {
    let text = owned(&told["message"]).or_else(|| owned(&told["reason"]))?;
    Some(text.trim().replace(char::is_control, " ").chars().take(LONGEST_MESSAGE).collect())
}

/// Takes in a later sight of the same run. How a run ended is known best from the first sight of its end.
pub fn update(known: &mut PodRun, later: PodRun) {
    let end = match (known.end.take(), later.end) {
        (Some(first), Some(later)) => Some(match (first.cause, later.cause) {
            (PodEnding::Unknown, _) => later,
            (PodEnding::Deleted, PodEnding::Evicted | PodEnding::Preempted | PodEnding::NodeLost) => later,
            // The kubelet's report of an earlier end can come after the order to stop.
            (cause, _) if cause.is_stop() && later.time < first.time => later,
            _ => PodEnd { exit_code: first.exit_code.or(later.exit_code), ..first },
        }),
        (first, later) => first.or(later),
    };
    // A pod that has ended loses its addresses.
    let addresses = if later.addresses.len() < known.addresses.len() {
        std::mem::take(&mut known.addresses)
    } else {
        later.addresses
    };
    *known = PodRun { started: known.started, end, addresses, ..later };
}
