//! An object that owns pods: what owns it in turn, and whether it has finished.

use serde_json::Value;

use super::json::{condition, items, text, time};
use crate::model::{Time, Workload};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Condition {
    Active,
    Succeeded(Time),
    Failed(Time),
    TimedOut(Time),
    /// Kueue preempts a job by suspending it.
    Suspended,
    Deleted,
}

pub struct Owner {
    pub workload: Workload,
    pub controller: Option<Workload>,
    pub condition: Condition,
}

impl Owner {
    pub fn of(object: &Value) -> Owner {
        Owner { workload: identity(object), controller: controller(object), condition: condition_of(object) }
    }
}

pub fn identity(object: &Value) -> Workload {
    named(object, &object["metadata"], object)
}

pub fn controller(object: &Value) -> Option<Workload> {
    let owner = items(&object["metadata"]["ownerReferences"]).iter().find(|owner| owner["controller"] == true)?;
    Some(named(owner, owner, object))
}

fn named(kind: &Value, names: &Value, neighbour: &Value) -> Workload {
    Workload {
        api_version: text(&kind["apiVersion"]).into(),
        kind: text(&kind["kind"]).into(),
        namespace: text(&neighbour["metadata"]["namespace"]).into(),
        name: text(&names["name"]).into(),
        uid: text(&names["uid"]).into(),
    }
}

fn condition_of(object: &Value) -> Condition {
    // Volcano has a phase in place of conditions.
    let phase = &object["status"]["state"];
    let find = |kinds: &[&str]| {
        let stated = kinds.iter().find_map(|kind| condition(object, kind, "True"));
        let stated = stated.or(kinds.contains(&text(&phase["phase"])).then_some(phase))?;
        Some((stated, time(&stated["lastTransitionTime"])?))
    };
    // A Job has `FailureTarget` at once, and `Failed` only when its pods have gone.
    if let Some((stated, time)) = find(&["FailureTarget", "Failed", "Terminated"]) {
        let is_late = ["reason", "message"].iter().any(|key| text(&stated[key]).to_lowercase().contains("deadline"));
        return if is_late { Condition::TimedOut(time) } else { Condition::Failed(time) };
    }
    let spec = &object["spec"];
    match find(&["SuccessCriteriaMet", "Complete", "Completed", "Completing", "Succeeded"]) {
        Some((_, time)) => Condition::Succeeded(time),
        None if spec["suspend"] == true || spec["runPolicy"]["suspend"] == true => Condition::Suspended,
        None => Condition::Active,
    }
}
