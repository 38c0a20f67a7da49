//! The Kubernetes API: watching the kinds of object that make jobs, and writing Events.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use fabricwatch_core::kubernetes::{Change, Inventory, KINDS, Kind};
use fabricwatch_core::model::{Time, Workload};
use futures_util::StreamExt;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind, PostParams};
use kube::runtime::watcher;
use kube::{Api, Client, discovery};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::task::JoinSet;

use super::Clock;

/// The pause before a kind that is absent is looked for again: operators are installed at any time.
const ABSENT_PAUSE: Duration = Duration::from_secs(30);
const RETRY_PAUSE: Duration = Duration::from_secs(3);
const EVENT_DEADLINE: Duration = Duration::from_secs(10);

/// By `KUBECONFIG` or `~/.kube/config`, or else as the pod's service account.
pub async fn connect() -> anyhow::Result<Client> {
    Client::try_default()
        .await
        .context("cannot find the Kubernetes API: set KUBECONFIG, or run in a pod with a service account")
}

/// Keeps an inventory up to date until it is dropped.
pub struct Watch {
    pub inventory: Arc<Mutex<Inventory>>,
    problems: Arc<Mutex<BTreeMap<&'static Kind, String>>>,
    _tasks: JoinSet<()>,
}

struct Watcher {
    kind: &'static Kind,
    client: Client,
    clock: Clock,
    inventory: Arc<Mutex<Inventory>>,
    problems: Arc<Mutex<BTreeMap<&'static Kind, String>>>,
}

impl Watch {
    pub fn start(client: &Client, inventory: Inventory, clock: &Clock) -> Watch {
        let (inventory, problems) = (Arc::new(Mutex::new(inventory)), Arc::default());
        let watcher = |kind| Watcher {
            kind,
            client: client.clone(),
            clock: clock.clone(),
            inventory: Arc::clone(&inventory),
            problems: Arc::clone(&problems),
        };
        let tasks = KINDS.into_iter().map(|kind| watcher(kind).run()).collect();
        Watch { inventory, problems, _tasks: tasks }
    }

    /// Why some kind is not being watched.
    pub fn problem(&self) -> Option<String> {
        self.problems
            .lock()
            .iter()
            .next()
            .map(|(kind, why)| format!("cannot watch {} {}: {why}", kind.group, kind.name))
    }
}

impl Watcher {
    async fn run(self) {
        loop {
            let pause = match self.find().await {
                Ok(Some(resource)) => {
                    self.follow(&resource).await;
                    RETRY_PAUSE
                }
                Ok(None) => {
                    self.problems.lock().remove(self.kind);
                    self.list_nothing();
                    ABSENT_PAUSE
                }
                Err(error) => {
                    self.note(error.into());
                    RETRY_PAUSE
                }
            };
            tokio::time::sleep(pause).await;
        }
    }

    /// The kind in the version that this cluster serves, if it has it.
    async fn find(&self) -> kube::Result<Option<ApiResource>> {
        let Kind { group, name, .. } = *self.kind;
        if self.kind.is_built_in() {
            return Ok(Some(ApiResource::from_gvk(&GroupVersionKind::gvk(group, "v1", name))));
        }
        match discovery::group(&self.client, group).await {
            Ok(found) => Ok(found.resources_by_stability().into_iter().map(|(it, _)| it).find(|it| it.kind == name)),
            Err(kube::Error::Discovery(_)) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Returns after an error, as when the kind has been removed from the cluster.
    async fn follow(&self, resource: &ApiResource) {
        let api = Api::<DynamicObject>::all_with(self.client.clone(), resource);
        let mut events = std::pin::pin!(watcher(api, watcher::Config::default()));
        // The objects in a list do not repeat their kind.
        let value = |object: DynamicObject| {
            let mut value = object.data;
            value["metadata"] = json!(object.metadata);
            (value["apiVersion"], value["kind"]) = (json!(resource.api_version), json!(resource.kind));
            value
        };
        while let Some(event) = events.next().await {
            let change = match event {
                Ok(watcher::Event::Init) => Change::Listing,
                Ok(watcher::Event::InitApply(object) | watcher::Event::Apply(object)) => Change::Applied(value(object)),
                Ok(watcher::Event::Delete(object)) => Change::Deleted(value(object)),
                Ok(watcher::Event::InitDone) => Change::Listed,
                Err(
                    watcher::Error::InitialListFailed(kube::Error::Api(status))
                    | watcher::Error::WatchStartFailed(kube::Error::Api(status)),
                ) if status.code == 404 => return,
                // The watch is too old to go on from, and a list follows.
                Err(watcher::Error::WatchError(status)) if status.code == 410 => continue,
                Err(error) => {
                    let is_refused = matches!(&error, watcher::Error::InitialListFailed(kube::Error::Api(status)) if status.code == 403);
                    self.note(error.into());
                    if is_refused && !self.kind.is_built_in() {
                        self.list_nothing();
                    }
                    // A watch that recovers says so only with its next event, so list again to know.
                    return;
                }
            };
            if matches!(change, Change::Listed) {
                self.problems.lock().remove(self.kind);
            }
            self.apply(change);
        }
    }

    fn apply(&self, change: Change) {
        self.inventory.lock().apply(self.kind, change, self.clock.now());
    }

    fn list_nothing(&self) {
        self.apply(Change::Listing);
        self.apply(Change::Listed);
    }

    fn note(&self, error: anyhow::Error) {
        self.problems.lock().insert(self.kind, error.root_cause().to_string());
    }
}

pub struct Event<'a> {
    /// The same name is written once, however often it is sent.
    pub name: String,
    pub about: &'a Workload,
    pub is_warning: bool,
    pub reason: &'a str,
    pub message: String,
    pub time: Time,
}

pub async fn write_event(client: &Client, event: Event<'_>) -> anyhow::Result<()> {
    let Workload { api_version, kind, namespace, name, uid } = event.about;
    let time = event.time.timestamp().strftime("%FT%TZ").to_string();
    let body: Value = json!({
        "metadata": {"name": event.name},
        "involvedObject": {"apiVersion": api_version, "kind": kind, "namespace": namespace, "name": name, "uid": uid},
        "type": if event.is_warning { "Warning" } else { "Normal" },
        "reason": event.reason,
        "message": event.message,
        "source": {"component": "fabricwatch"},
        "firstTimestamp": time, "lastTimestamp": time, "count": 1,
    });
    let events = Api::<k8s_openapi::api::core::v1::Event>::namespaced(client.clone(), namespace);
    let written =
        tokio::time::timeout(EVENT_DEADLINE, events.create(&PostParams::default(), &serde_json::from_value(body)?))
            .await;
    match written.context("the API does not answer")? {
        // A namespace that has gone, or is going, takes no Event.
        Err(kube::Error::Api(status))
            if matches!(status.code, 404 | 409) || status.message.contains("being terminated") =>
        {
            Ok(())
        }
        written => written.map(drop).with_context(|| format!("cannot write an Event in {namespace}")),
    }
}
