//! An overruled case, for those who write the rules, with the site's names replaced.

use fabricwatch_core::cost::anonymous::replace_names;
use fabricwatch_core::model::{Job, JobUpdate};
use fabricwatch_store::StoredJob;
use serde_json::{Value, json};

use crate::services::cables::current_fabric;
use crate::services::{App, ServiceError, ServiceResult};

pub async fn of(app: &std::sync::Arc<App>, stored: StoredJob) -> ServiceResult<Value> {
    let not_overruled = || ServiceError::not_found(format!("the verdict on job {:?} is not overruled", stored.job.id));
    let ruled = stored.ruling.as_ref().ok_or_else(not_overruled)?.verdict;
    let pods = super::pods::of(&app.store, &stored).await?;
    let stored = StoredJob { ruling: None, ..stored };
    let diagnosis = super::diagnosis(app, &stored).await?;
    let Job { run, cluster, .. } = stored.job;
    // What is written for the owner names no other user's work. The admin's note is free text, and is left out.
    let diagnosis = diagnosis.for_owner(&run.name);
    let hosts = Vec::from_iter(run.nodes.iter());
    let JobUpdate { name, user, started, ended, exit_code, state, gpus, simulated, .. } = run;
    let mut report = json!({
        "version": env!("CARGO_PKG_VERSION"),
        "ruled_verdict": ruled,
        "job": {
            "name": name, "user": user, "cluster": cluster, "hosts": hosts, "started": started, "ended": ended,
            "exit_code": exit_code, "state": state, "gpus": gpus, "simulated": simulated,
            "pods": Vec::from_iter(pods.iter().map(|run| json!({"pod": run.pod, "host": run.hostname, "node": run.node}))),
        },
        "diagnosis": diagnosis,
    });
    let fabric = current_fabric(app).await?;
    let replace = move || {
        let ends = fabric.links.iter().flat_map(|link| &link.ends);
        let nodes = std::collections::HashSet::<String>::from_iter(ends.map(|end| end.end.node.to_lowercase()));
        replace_names(&mut report, &|word| nodes.contains(word) || fabric.hosts.resolve(word).is_some());

        report
    };
    Ok(tokio::task::spawn_blocking(replace).await?)
}
