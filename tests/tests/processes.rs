//! Processes and the kernel's log, from made-up trees through the agent to the server.

use std::fs::{self, File};
use std::io::Write;

use fabricwatch_tests::{Agent, Client, Procfs, Server, Sysfs, Task, wait_for, wait_until};
use serde_json::{Value, json};

struct Node {
    agent: Agent,
    api: Client,
    procfs: Procfs,
    sysfs: Sysfs,
    log: File,
    records: u64,
    server: Server,
}

impl Node {
    /// `uverbs0` is `mlx5_0`, and `uverbs1` is `mlx5_1`, which is excluded.
    fn start(tasks: &[&Task]) -> Node {
        let (server, sysfs, procfs) = (Server::start(&[]), Sysfs::default(), Procfs::default());
        for number in 0..2 {
            sysfs.add_adapter(&format!("mlx5_{number}"), number + 1);
            let file = sysfs.root().join(format!("class/infiniband_verbs/uverbs{number}"));
            fs::create_dir_all(&file).unwrap();
            fs::write(file.join("ibdev"), format!("mlx5_{number}\n")).unwrap();
        }
        fs::create_dir(sysfs.dev()).unwrap();
        let log = File::create(sysfs.dev().join("kmsg")).unwrap();
        tasks.iter().for_each(|task| procfs.add(task));
        let agent = start_agent(&server, &sysfs, &procfs);
        Node { agent, api: server.client(), procfs, sysfs, log, records: 0, server }
    }

    fn process(&self, pid: u32, state: &str) -> Value {
        let is_it = |process: &Value| process["pid"] == pid && process["state"] == state;
        wait_for(&format!("process {pid} to be {state}"), || self.api.list("/processes").into_iter().find(is_it))
    }

    /// Two seconds after the host's start.
    fn print(&mut self, text: &str) {
        self.records += 1;
        self.log.write_all(format!("3,{},2000000,-;{text}\n SUBSYSTEM=pci\n", self.records).as_bytes()).unwrap();
    }

    /// The whole log, oldest first, once it holds this line.
    fn print_and_read(&mut self, text: &str) -> Vec<String> {
        self.print(text);
        let texts =
            || self.api.list("/kernel-log").iter().rev().map(|it| it["text"].as_str().unwrap().into()).collect();
        wait_for(text, || Some(texts()).filter(|texts: &Vec<String>| texts.iter().any(|known| known == text)))
    }
}

fn start_agent(server: &Server, sysfs: &Sysfs, procfs: &Procfs) -> Agent {
    Agent::start(&server.url, "n01", sysfs, &["--procfs", procfs.root().to_str().unwrap(), "--exclude", "mlx5_1"])
}

#[test]
fn holders_of_watched_devices_are_listed_and_no_secret_leaves_the_node() {
    let rank = Task {
        holds: vec![0, 1],
        pinned_kib: 48,
        ..Task::new(40, "HF_TOKEN=hunter2 SLURM_JOB_ID=88 SLURM_STEP_ID=1 SLURM_PROCID=0 OMPI_COMM_WORLD_RANK=5")
    };
    let loader = Task { pid: 41, parent: 40, is_bare_fork: true, pinned_kib: 0, ..rank.clone() };
    let (elsewhere, shell) =
        (Task { holds: vec![1], ..Task::new(42, "") }, Task { holds: vec![], ..Task::new(43, "") });
    let node = Node::start(&[&rank, &loader, &elsewhere, &shell]);
    let mut listed = node.process(40, "running");
    listed.as_object_mut().unwrap().remove("started");
    let wanted = json!({"host": "n01", "pid": 40, "state": "running", "job": "88", "step": "1", "rank": 5, "user": "root", "array_task": null,
        "program": "solver", "devices": ["mlx5_0"], "memlock_limit": 65536, "pinned_bytes": 49152, "exit": null,
        "simulated": false});
    assert_eq!(listed, wanted);
    node.procfs.add(&Task::new(44, "PBS_JOBID=9.head"));
    node.process(44, "running");
    let count = |query: &str| node.api.list(&format!("/processes{query}")).len();
    assert_eq!(["", "?job=88", "?host=N01.local&job=9.head", "?host=n02", "?exited=true"].map(count), [2, 1, 1, 0, 0]);
    for file in fs::read_dir(node.agent.spool_dir()).unwrap() {
        assert!(!String::from_utf8_lossy(&fs::read(file.unwrap().path()).unwrap_or_default()).contains("hunter2"));
    }
}

#[test]
fn an_exit_has_the_manner_that_can_be_known_and_a_reused_pid_is_another_process() {
    let [crashed, killed, replaced] = [40, 41, 42].map(|pid| Task::new(pid, "SLURM_JOB_ID=88"));
    let mut node = Node::start(&[&crashed, &killed, &replaced]);
    node.process(42, "running");
    node.procfs.make_zombie(&crashed, 11);
    assert_eq!(node.process(40, "exited")["exit"]["signal"], 11);
    node.print_and_read("Memory cgroup out of memory: Killed process 41 (solver) total-vm:90112kB");
    node.procfs.remove(&killed);
    assert_eq!(node.process(41, "exited")["exit"]["out_of_memory"], true);
    node.procfs.remove(&replaced);
    node.procfs.add(&Task { started: 150, ..Task::new(42, "SLURM_JOB_ID=89") });
    let old = node.process(42, "exited");
    assert_eq!([&old["job"], &old["exit"]["code"], &old["exit"]["signal"]], [&json!("88"), &Value::Null, &Value::Null]);
    assert_eq!(node.process(42, "running")["job"], "89");
}

#[test]
fn a_restarted_agent_tells_who_died_meanwhile_even_without_its_state() {
    let [first, second, survivor] = [40, 41, 42].map(|pid| Task::new(pid, "SLURM_JOB_ID=88"));
    let mut node = Node::start(&[&first, &second, &survivor]);
    node.process(42, "running");
    node.agent.process.kill();
    node.process(40, "unobserved");
    node.procfs.remove(&first);
    node.agent.restart();
    let exit = node.process(40, "exited")["exit"].clone();
    assert!(exit["after"].as_str() < exit["by"].as_str() && exit["code"].is_null(), "{exit}");
    node.agent.process.kill();
    node.procfs.remove(&second);
    node.agent = start_agent(&node.server, &node.sysfs, &node.procfs);
    node.process(41, "exited");
    node.process(42, "running");
    assert_eq!(node.api.list("/processes").len(), 3);

    node.agent.process.kill();
    node.procfs.set_boot_id("second");
    node.procfs.remove(&survivor);
    node.agent.restart();
    node.process(42, "exited");
}

#[test]
fn kernel_faults_arrive_once_and_a_storm_is_counted() {
    let (health, gpu) = ("mlx5_core 0000:3b:00.0: device's health compromised", "NVRM: Xid (PCI:0000:07:00): 79, gone");
    let mut node = Node::start(&[]);
    node.print("usb 1-1: new device");
    node.print("infiniband mlx5_1: create_qp failed");
    assert_eq!(node.print_and_read(health), [health]);
    for line in ["NVRM: Xid (PCI:0000:07:00): 13, a", "NVRM: Xid (PCI:0000:07:00): 31, b"] {
        node.agent.restart();
        node.print_and_read(line);
    }
    node.print(health);
    assert_eq!(node.print_and_read(gpu).len(), 5);
    drop(node);

    let mut node = Node::start(&[]);
    (0..500).for_each(|_| node.print("pcieport 0000:3a:00.0: AER: Corrected error received: 0000:3b:00.0"));
    assert_eq!(node.print_and_read(gpu).len(), 11);
    let left_out = || node.api.list("/hosts")[0]["losses"][0].clone();
    wait_until("the rest to be counted", || left_out()["what"] == "kernel_lines" && left_out()["count"] == 490);
}

#[test]
fn a_source_says_why_it_is_off() {
    let (server, sysfs) = (Server::start(&[]), Sysfs::default());
    sysfs.add_adapter("mlx5_0", 1);
    let (api, _agent) = (server.client(), Agent::start(&server.url, "n01", &sysfs, &[]));
    for (name, state, reason) in [("processes", "unsupported", "ib_uverbs"), ("kernel_log", "off", "kmsg")] {
        let says_so = |source: &Value| {
            source["name"] == name && source["state"] == state && source["reason"].to_string().contains(reason)
        };
        let sources = || api.list("/hosts").pop().and_then(|host| host["sources"].as_array().cloned());
        wait_until(reason, || sources().is_some_and(|sources| sources.iter().any(says_so)));
    }
}
