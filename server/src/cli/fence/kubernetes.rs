//! Cordons nodes through the Kubernetes API. An annotation holds the reason, and marks the cordon as ours.

use std::cell::RefCell;
use std::time::Duration;

use anyhow::Context;
use fabricwatch_core::fence::Node;
use fabricwatch_core::model::short_name;
use k8s_openapi::api::core::v1;
use kube::api::{ListParams, Patch, PatchParams};
use kube::{Api, ResourceExt};
use serde_json::json;
use tokio::runtime::Runtime;

use super::Scheduler;

const REASON: &str = "fabricwatch/reason";
const DEADLINE: Duration = Duration::from_secs(20);

pub struct Nodes {
    runtime: Runtime,
    api: Api<v1::Node>,
    /// That of the node last read. A change is refused if someone has made another since.
    version: RefCell<Option<String>>,
}

impl Nodes {
    pub fn connect() -> anyhow::Result<Nodes> {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
        let api = Api::all(runtime.block_on(crate::platform::kubernetes::connect())?);
        Ok(Nodes { runtime, api, version: RefCell::default() })
    }

    fn call<T>(&self, request: impl Future<Output = kube::Result<T>>) -> anyhow::Result<T> {
        let answer = self.runtime.block_on(async { tokio::time::timeout(DEADLINE, request).await });
        Ok(answer.context("the API does not answer")??)
    }

    fn find(&self, host: &str) -> anyhow::Result<Option<v1::Node>> {
        let all = self.call(self.api.list_metadata(&ListParams::default()))?;
        let alike =
            Vec::from_iter(all.iter().map(ResourceExt::name_any).filter(|name| short_name(name) == short_name(host)));
        match alike.iter().find(|name| alike.len() == 1 || *name == host) {
            Some(name) => self.call(self.api.get_opt(name)),
            None => Ok(None),
        }
    }

    fn patch(&self, name: &str, is_cordoned: bool, reason: Option<&str>) -> anyhow::Result<()> {
        let metadata = json!({"resourceVersion": *self.version.borrow(), "annotations": {REASON: reason}});
        let patch = Patch::Merge(json!({"metadata": metadata, "spec": {"unschedulable": is_cordoned}}));
        self.version.replace(self.call(self.api.patch(name, &PatchParams::default(), &patch))?.resource_version());
        Ok(())
    }
}

impl Scheduler for Nodes {
    fn node(&self, host: &str) -> anyhow::Result<Option<Node>> {
        let Some(node) = self.find(host)? else { return Ok(None) };
        self.version.replace(node.resource_version());
        let is_out = node.spec.as_ref().and_then(|spec| spec.unschedulable).unwrap_or(false);
        let (name, reason) = (node.name_any(), node.annotations().get(REASON).cloned());
        // `kubectl uncordon` leaves the annotation, which would claim the next cordon as ours.
        if !is_out && reason.is_some() {
            self.patch(&name, false, None)?;
        }
        Ok(Some(Node { name, is_out, reason: reason.filter(|_| is_out).unwrap_or_default() }))
    }

    fn drain(&self, node: &Node, reason: &str) -> anyhow::Result<()> {
        self.patch(&node.name, true, Some(reason))
    }

    fn resume(&self, node: &Node) -> anyhow::Result<()> {
        self.patch(&node.name, false, None)
    }
}
