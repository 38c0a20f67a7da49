//! Jobs under Kubernetes, from the API's objects and agents' uploads to the verdict.

use fabricwatch::KubernetesRecorder;
use fabricwatch_core::kubernetes::{Change, Inventory, KINDS};
use fabricwatch_core::logs::{LogPiece, Output};
use fabricwatch_core::model::*;
use fabricwatch_core::wire::Batch;
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::site::{Agent, START, Site};

const TRACEBACK: &str =
    "Traceback (most recent call last):\n  File \"train.py\", line 7, in <module>\nKeyError: 'label'";
const PEER_GONE: &str =
    "Traceback (most recent call last):\n  File \"train.py\", line 9, in <module>\nRuntimeError: the peer went away";

struct Cluster {
    site: Site,
    inventory: Mutex<Inventory>,
    recorder: KubernetesRecorder,
    agents: Vec<Agent>,
}

fn uid(namespace: &str, name: &str) -> String {
    let digits =
        format!("{namespace}/{name}").bytes().fold(7_u64, |sum, byte| sum.wrapping_mul(31).wrapping_add(byte.into()));
    format!("00000000-0000-0000-0000-{:012x}", digits >> 16 ^ digits & 0xffff)
}

fn object(api_version: &str, kind: &str, namespace: &str, name: &str, owner: Option<&Value>) -> Value {
    let reference = |owner: &Value| {
        let Value::Object(names) = &owner["metadata"] else { unreachable!() };
        json!([{"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": names["name"], "uid": names["uid"], "controller": true}])
    };
    let metadata = json!({"namespace": namespace, "name": name, "uid": uid(namespace, &format!("{kind}{api_version}{name}")), "ownerReferences": owner.map(reference)});
    json!({"apiVersion": api_version, "kind": kind, "metadata": metadata})
}

/// Pod N runs on `nN`, at 10.244.N.7.
fn pod(owner: &Value, index: u32) -> Value {
    let (namespace, name) =
        (owner["metadata"]["namespace"].as_str().unwrap(), owner["metadata"]["name"].as_str().unwrap());
    let mut pod = object("v1", "Pod", namespace, &format!("{name}-{index}-x"), Some(owner));
    pod["metadata"]["labels"] = json!({"batch.kubernetes.io/job-completion-index": index.to_string()});
    let limits = json!({"nvidia.com/gpu": "8", "rdma/hca": "1", "memory": "48Gi"});
    let containers = json!([{"name": "proxy"}, {"name": "main", "resources": {"limits": limits}}]);
    pod["spec"] =
        json!({"nodeName": format!("n{index}"), "hostname": format!("{name}-{index}"), "containers": containers});
    pod["status"] = json!({"phase": "Running", "startTime": START, "podIPs": [{"ip": format!("10.244.{index}.7")}]});
    pod
}

fn nccl_retry(pod: &str, peer: &str) -> String {
    format!(
        "{pod}:12:34 [0] transport/net_ib.cc:1698 NCCL WARN NET/IB : Got completion from peer {peer}<4711> with status=12 opcode=0 len=0 vendor err 129 (Send)"
    )
}

impl Cluster {
    async fn new() -> Cluster {
        let site = Site::new().await;
        let mut agents = Vec::new();
        for host in ["n0", "n1", "n2"] {
            agents.push(site.agent(host).await);
        }
        let mut cluster =
            Cluster { site, inventory: Mutex::default(), recorder: KubernetesRecorder::default(), agents };
        cluster.restart_watch(&[]).await;
        cluster
    }

    async fn restart_watch(&mut self, objects: &[&Value]) {
        (self.inventory, self.recorder) = Default::default();
        KINDS.into_iter().for_each(|kind| self.inventory.lock().apply(kind, Change::Listed, START));
        self.apply(objects).await;
    }

    fn now(&self) -> Time {
        self.site.clock.now()
    }

    async fn apply(&mut self, objects: &[&Value]) {
        for object in objects {
            let group = object["apiVersion"].as_str().unwrap().rsplit_once('/').map_or("", |(group, _)| group);
            let kind = KINDS.into_iter().find(|kind| kind.group == group && object["kind"] == kind.name).unwrap();
            self.inventory.lock().apply(kind, Change::Applied((*object).clone()), self.now());
        }
        self.recorder.record(&self.site.app, &self.inventory).await.unwrap();
    }

    /// An Indexed Job of three pods, which have run for a while.
    async fn start(&mut self, namespace: &str) -> (Value, [Value; 3]) {
        let job = object("batch/v1", "Job", namespace, "train", None);
        let pods = [0, 1, 2].map(|index| pod(&job, index));
        self.apply(&[&pods[0], &job, &pods[1], &pods[2]]).await;
        self.work().await;
        (job, pods)
    }

    async fn work(&mut self) {
        for agent in &mut self.agents {
            self.site.report(agent, &[]).await;
        }
    }

    async fn print(&mut self, pod: &Value, file: &str, text: &str) {
        let (now, field) = (self.now(), |key: &str| pod["metadata"][key].as_str().unwrap());
        let text = text.lines().map(|line| format!("{now} stderr F {line}\n")).collect::<String>().into_bytes();
        let path = format!("/var/log/pods/{}_{}_{}/{file}", field("namespace"), field("name"), field("uid"));
        let excerpts = vec![LogPiece { start: 0, lines_before: 0, text }];
        let pass = fabricwatch_core::logs::Pass { reader: path.bytes().map(u64::from).sum(), generation: 0 };
        let output = Output {
            job: "any".into(),
            inode: pass.reader,
            path,
            pass,
            excerpts,
            written: now,
            live: true,
            ..Output::default()
        };
        let batch = Batch { output: vec![output], ..self.agents[0].read(now, &[]) };
        self.site.upload(&self.agents[0], &[batch]).await;
    }

    async fn end(&mut self, pod: &mut Value, code: i32, reason: &str) {
        let state = json!({"terminated": {"exitCode": code, "reason": reason, "finishedAt": self.now()}});
        (pod["status"]["phase"], pod["status"]["containerStatuses"]) =
            (json!("Failed"), json!([{"name": "main", "state": state}]));
        self.apply(&[pod]).await;
    }

    /// As the Job controller does it.
    async fn fail(&mut self, job: &mut Value, running: &mut [Value]) {
        self.site.pass(SECOND).await;
        job["status"] =
            json!({"conditions": [{"type": "FailureTarget", "status": "True", "lastTransitionTime": self.now()}]});
        self.apply(&[job]).await;
        for pod in running {
            pod["metadata"]["deletionTimestamp"] = json!(self.now() + 30 * SECOND);
            pod["metadata"]["deletionGracePeriodSeconds"] = json!(30);
            self.end(pod, 137, "Error").await;
        }
        self.work().await;
    }

    async fn diagnosis(&self, id: &str) -> Value {
        self.site.get(&format!("/api/v1/jobs/{id}/diagnosis")).await
    }
}

fn commands(diagnosis: &Value) -> Vec<&str> {
    diagnosis["next_steps"].as_array().unwrap().iter().filter_map(|step| step["command"].as_str()).collect()
}

#[tokio::test]
async fn the_pod_that_raised_is_named_and_another_teams_job_of_that_name_is_untouched() {
    let mut cluster = Cluster::new().await;
    let ((mut job, [a, mut b, c]), (_, others)) = (cluster.start("red").await, cluster.start("blue").await);
    cluster.print(&others[1], "main/0.log", "step 1").await;
    cluster.print(&a, "proxy/0.log", &nccl_retry("train-0", "10.244.2.7")).await;
    cluster.print(&b, "main/0.log", TRACEBACK).await;
    cluster.end(&mut b, 1, "Error").await;
    cluster.fail(&mut job, &mut [a.clone(), c]).await;
    cluster.print(&a, "main/0.log", PEER_GONE).await;

    let found = cluster.diagnosis("red:train").await;
    assert_eq!(
        (&found["verdict"], &found["suspects"][0]),
        (&json!("application"), &json!({"kind": "pod", "name": "train-1-x"})),
        "{found:#}"
    );
    assert!(commands(&found).contains(&"kubectl -n red logs train-1-x -c main"), "{found:#}");
    assert!(
        found["evidence"].to_string().contains("each of 2 pods was deleted because a peer had failed"),
        "{found:#}"
    );
    assert!(found["missing"].to_string().contains("these pods: train-2-x."), "{found:#}");
    assert!(!found["errors"].to_string().contains("NCCL"), "a sidecar's errors are not the job's");
    let stored = cluster.site.get("/api/v1/jobs/red:train").await;
    assert_eq!(
        [&stored["user"], &stored["nodes"], &stored["gpus"], &stored["exit_code"]],
        [&json!("red"), &json!("n[0-2]"), &json!(24), &json!(1)]
    );
    assert_eq!(cluster.diagnosis("blue:train").await["verdict"], "no_fault_found");
    assert!(cluster.site.page("/jobs/red:train").await.contains("10.244.1.7"));
    assert!(cluster.site.page("/search?q=10.244.1.7").await.contains("blue:train"));
    assert_eq!(cluster.site.get("/api/v1/jobs/red:train/pods").await["total"], 3);
}

#[tokio::test]
async fn an_oom_kill_is_the_cause_of_what_its_peers_then_print() {
    let mut cluster = Cluster::new().await;
    let (mut job, [mut a, mut b, c]) = cluster.start("red").await;
    cluster.print(&a, "main/0.log", PEER_GONE).await;
    cluster.end(&mut a, 1, "Error").await;
    cluster.site.pass(2 * SECOND).await;
    cluster.end(&mut b, 137, "OOMKilled").await;
    cluster.fail(&mut job, &mut [c]).await;
    let found = cluster.diagnosis("red:train").await;
    assert_eq!(
        (&found["verdict"], &found["suspects"][0]["name"]),
        (&json!("application"), &json!("train-1-x")),
        "{found:#}"
    );
    assert!(
        found["summary"].as_str().unwrap().contains("ran out of memory") && found.to_string().contains("48Gi"),
        "{found:#}"
    );
}

#[tokio::test]
async fn an_eviction_is_nobodys_fault_whatever_the_peers_print() {
    let mut cluster = Cluster::new().await;
    let (mut job, [mut a, mut b, c]) = cluster.start("red").await;
    b["metadata"]["deletionTimestamp"] = json!(cluster.now());
    b["status"]["conditions"] = json!([{"type": "DisruptionTarget", "status": "True", "reason": "EvictionByEvictionAPI", "lastTransitionTime": cluster.now()}]);
    cluster.apply(&[&b]).await;
    cluster.work().await;
    cluster.print(&a, "main/0.log", &format!("{}\n{PEER_GONE}", nccl_retry("train-0", "10.244.1.7"))).await;
    cluster.end(&mut a, 1, "Error").await;
    cluster.fail(&mut job, &mut [c]).await;
    let found = cluster.diagnosis("red:train").await;
    assert_eq!(found["verdict"], "no_fault_found", "{found:#}");
    assert!(found["summary"].as_str().unwrap().contains("train-1-x on n1 was evicted"), "{found:#}");
    assert_eq!(commands(&found), ["kubectl -n red describe job/train"]);
}

#[tokio::test]
async fn a_peers_pod_address_finds_its_link() {
    let mut cluster = Cluster::new().await;
    let (mut job, [mut a, b, c]) = cluster.start("red").await;
    for down in [1, 2] {
        cluster.agents[down].info.state = PortState::Down;
        cluster.site.report(&mut cluster.agents[down], &[("link_downed", 1)]).await;
    }
    cluster.print(&a, "main/0.log", &nccl_retry("train-0", "10.244.2.7")).await;
    cluster.end(&mut a, 1, "Error").await;
    cluster.fail(&mut job, &mut [b, c]).await;
    let found = cluster.diagnosis("red:train").await;
    assert_eq!(
        (&found["verdict"], &found["suspects"][0]["ends"][0]["node"]),
        (&json!("fabric"), &json!("n2")),
        "{found:#}"
    );
    assert_eq!(found["errors"][0]["host"], "train-0", "hosts are as printed");
    assert!(
        commands(&found).contains(&"kubectl cordon n2") && commands(&found).iter().all(|it| it.starts_with("kubectl ")),
        "{found:#}"
    );
}

#[tokio::test]
async fn a_job_that_runs_on_after_a_pods_failure_is_not_called_healthy() {
    let mut cluster = Cluster::new().await;
    let (_, [_, mut b, _]) = cluster.start("red").await;
    cluster.end(&mut b, 3, "Error").await;
    cluster.site.pass(10 * MINUTE).await;
    let found = cluster.diagnosis("red:train").await;
    assert_eq!(found["verdict"], "inconclusive", "{found:#}");
    assert!(found["summary"].as_str().unwrap().contains("train-1-x on n1 exited with code 3"), "{found:#}");
}

#[tokio::test]
async fn a_restarted_container_takes_its_log_to_the_next_attempt_also_across_a_restart_of_the_server() {
    let mut cluster = Cluster::new().await;
    let job = object("batch/v1", "Job", "red", "train", None);
    let mut only = pod(&job, 0);
    cluster.apply(&[&job, &only]).await;
    cluster.print(&only, "main/0.log", TRACEBACK).await;
    let ended = json!({"terminated": {"exitCode": 1, "finishedAt": cluster.now()}});
    cluster.work().await;
    cluster.print(&only, "main/1.log", PEER_GONE).await;
    only["status"]["containerStatuses"] = json!([{"name": "main", "restartCount": 1, "lastState": ended, "state": {"running": {"startedAt": cluster.now()}}}]);
    cluster.apply(&[&only]).await;
    cluster.work().await;
    for _ in 0..2 {
        cluster.restart_watch(&[&job, &only]).await;
        assert_eq!(cluster.site.get("/api/v1/jobs").await["total"], 2);
    }
    for (attempt, word) in [(1, "KeyError"), (2, "RuntimeError")] {
        let errors =
            cluster.site.get(&format!("/api/v1/jobs/red:train/diagnosis?attempt={attempt}")).await["errors"].take();
        assert!(errors.as_array().unwrap().len() == 1 && errors[0].to_string().contains(word), "{errors:#}");
    }
    cluster.restart_watch(&[]).await;
    assert_eq!(cluster.site.get("/api/v1/jobs/red:train").await["state"], "unknown");
}

#[tokio::test]
async fn pods_are_sorted_by_their_top_owner_and_agents_learn_only_of_jobs_pods() {
    let mut cluster = Cluster::new().await;
    let train = object("trainer.kubeflow.org/v1alpha1", "TrainJob", "red", "x", None);
    let set = object("jobset.x-k8s.io/v1alpha2", "JobSet", "red", "x", Some(&train));
    let parts = ["x-a", "x-b"].map(|name| object("batch/v1", "Job", "red", name, Some(&set)));
    let (volcano, web) = (
        object("batch.volcano.sh/v1alpha1", "Job", "red", "x", None),
        object("apps/v1", "ReplicaSet", "red", "web", None),
    );
    let [mut bare, mut plain, mut forged] = [pod(&web, 1), pod(&web, 2), pod(&parts[0], 2)];
    (bare["metadata"]["ownerReferences"], plain["metadata"]["ownerReferences"]) = (Value::Null, Value::Null);
    plain["spec"]["containers"][1]["resources"] = Value::Null;
    forged["metadata"]["namespace"] = json!("blue");
    let pods = [pod(&parts[0], 0), pod(&parts[1], 1), pod(&volcano, 0), bare, forged, plain, pod(&web, 0)];
    cluster.apply(&Vec::from_iter(&pods)).await;
    cluster.apply(&[&parts[0], &parts[1], &set, &train, &volcano]).await;
    cluster.work().await;
    cluster.apply(&[]).await;

    let uids = pods.each_ref().map(|pod| pod["metadata"]["uid"].as_str().unwrap());
    let jobs = cluster.site.ok("POST", "/api/v1/pod-jobs", json!({"pods": uids}).to_string()).await;
    let expected = [
        Some("red:trainjob:x"),
        Some("red:trainjob:x"),
        Some("red:vcjob:x"),
        Some("red:pod:web-1-x"),
        Some("blue:x-a"),
        None,
        None,
    ];
    assert_eq!(uids.map(|uid| jobs["jobs"][uid].as_str()), expected);
}

#[tokio::test]
async fn a_device_that_moves_into_a_pod_has_not_failed_and_is_not_called_healthy() {
    let mut cluster = Cluster::new().await;
    let (mut job, [mut a, b, c]) = cluster.start("red").await;
    let (now, agent) = (cluster.now(), &mut cluster.agents[0]);
    (agent.info.state, agent.info.in_container, agent.counters) = (PortState::Unknown, true, CounterMap::default());
    let batch = Batch { events: vec![Event::new(now, "mlx5_0", AsyncEvent::DEVICE_FATAL)], ..agent.read(now, &[]) };
    cluster.site.upload(&cluster.agents[0], &[batch]).await;
    cluster.work().await;
    cluster.end(&mut a, 1, "Error").await;
    cluster.fail(&mut job, &mut [b, c]).await;
    let found = cluster.diagnosis("red:train").await;
    assert!(
        found["verdict"] == "inconclusive" && found["missing"].to_string().contains("namespaces: n0 mlx5_0"),
        "{found:#}"
    );
    assert_eq!(cluster.site.get("/api/v1/incidents").await["total"], 0);
    assert_eq!(cluster.site.get("/api/v1/links?host=n0").await["items"][0]["health"], "unobserved");
}

#[tokio::test]
async fn a_virtual_function_and_a_secondary_address_lead_to_their_physical_port() {
    let mut cluster = Cluster::new().await;
    let job = object("batch/v1", "Job", "red", "train", None);
    let mut pods = [pod(&job, 0), pod(&job, 1)];
    let device =
        json!({"pci": {"pci-address": "0000:5e:00.4", "pf-pci-address": "0000:5e:00.0", "rdma-device": "mlx5_9"}});
    let networks = json!([{"name": "rail1", "ips": ["192.0.2.17"], "device-info": device}]);
    pods[1]["metadata"]["annotations"] = json!({"k8s.v1.cni.cncf.io/network-status": networks.to_string()});
    cluster.apply(&[&job, &pods[0], &pods[1]]).await;
    // The peer's second port, whose cable is then pulled together with that of its first.
    for state in [PortState::Active, PortState::Down] {
        cluster.agents[1].info.state = state;
        cluster.work().await;
        let mut batch = cluster.agents[1].read(cluster.site.clock.now(), &[]);
        let info = PortInfo { state, pci_address: Some("0000:5e:00.0".into()), ..PortInfo::default() };
        let snapshot =
            Some(fabricwatch_core::wire::Snapshot { info, counters: cluster.agents[1].counters.clone() }.into());
        batch.ports.push(fabricwatch_core::wire::PortReading {
            device: "mlx5_1".into(),
            port: 1,
            since: None,
            changes: CounterMap::default(),
            snapshot,
        });
        cluster.site.upload(&cluster.agents[1], &[batch]).await;
    }
    cluster.print(&pods[0], "main/0.log", &nccl_retry("train-0", "192.0.2.17")).await;
    cluster.end(&mut pods[0], 1, "Error").await;
    cluster.work().await;
    let found = cluster.diagnosis("red:train").await;
    assert_eq!(found["suspects"][0]["ends"][0], json!({"node": "n1", "device": "mlx5_1", "port": 1}), "{found:#}");
}

impl Cluster {
    async fn evict(&mut self, pod: &mut Value) {
        pod["metadata"]["deletionTimestamp"] = json!(self.now());
        pod["status"]["conditions"] = json!([{"type": "DisruptionTarget", "status": "True", "reason": "EvictionByEvictionAPI", "lastTransitionTime": self.now()}]);
        self.end(pod, 143, "Error").await;
    }

    async fn pull_cable(&mut self, host: usize) {
        self.agents[host].info.state = PortState::Down;
        self.site.report(&mut self.agents[host], &[("link_downed", 1)]).await;
    }
}

#[tokio::test]
async fn an_eviction_that_the_job_survived_hides_only_what_it_can_cause() {
    let key_error = "Traceback (most recent call last):\n  File \"t.py\", line 9, in <module>\nKeyError: 'label'";
    let (to_live, to_evicted) = (nccl_retry("train-0", "10.244.2.7"), nccl_retry("train-0", "10.244.1.7"));
    for (pulled, text, verdict) in [
        (None, key_error, "application"),
        (Some(2), &to_live, "fabric"),
        (None, &to_evicted, "no_fault_found"),
        (Some(1), &to_evicted, "no_fault_found"),
    ] {
        let mut cluster = Cluster::new().await;
        let (mut job, [mut a, mut b, c]) = cluster.start("red").await;
        cluster.evict(&mut b).await;
        for _ in 0..4 {
            cluster.work().await;
        }
        if let Some(host) = pulled {
            cluster.pull_cable(host).await;
        }
        cluster.print(&a, "main/0.log", text).await;
        cluster.end(&mut a, 1, "Error").await;
        cluster.fail(&mut job, &mut [c]).await;
        let found = cluster.diagnosis("red:train").await;
        assert_eq!(found["verdict"], verdict, "{pulled:?}: {found:#}");
        assert!(found["evidence"].to_string().contains("train-1-x on n1 was evicted"), "{found:#}");
    }
}

#[tokio::test]
async fn an_eviction_just_after_the_nodes_link_went_down_names_that_link() {
    let mut cluster = Cluster::new().await;
    let (mut job, [a, mut b, c]) = cluster.start("red").await;
    cluster.pull_cable(1).await;
    cluster.evict(&mut b).await;
    cluster.fail(&mut job, &mut [a, c]).await;
    let found = cluster.diagnosis("red:train").await;
    assert_ne!(found["verdict"], "no_fault_found", "{found:#}");
    assert_eq!(found["suspects"][0]["ends"][0]["node"], "n1", "{found:#}");
}
