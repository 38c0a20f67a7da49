use fabricwatch_core::wire::{self, Receipt};
use fabricwatch_tests::{AGENT_TOKEN, Agent, Client, Server, Sysfs, listen, wait_until};
use serde_json::{Value, json};

use crate::{Fresh, json_fixture, time_of};

/// What the released agent sent and spooled.
pub fn assert_knows_n3(api: &Client) {
    let host = &api.list("/hosts")[0];
    assert_eq!(json!([host["host"], host["boot_id"], host["reporting"]]), json!(["n3", "boot-of-n3", true]));
    let port = api.port("n3", "mlx5_0").unwrap();
    assert_eq!(json!([port["state"], port["lid"], port["rate"]["mbps"]]), json!(["active", 3, 200_000]));
    assert_eq!(port["counters"]["port_xmit_data"], 2_000_000_000);
    let mut changes: Vec<_> = api.list("/changes").iter().map(|it| format!("{} {}", it["counter"], it["to"])).collect();
    changes.sort();
    assert_eq!(changes, [r#""link_downed" 1"#, r#""symbol_error" 40"#]);
    let rank = &api.list("/processes")[0];
    assert_eq!(json!([rank["job"], rank["rank"], rank["exit"]["signal"]]), json!(["71", 2, 6]));
    assert!(api.list("/kernel-log")[0]["text"].as_str().unwrap().contains("health compromised"));
    assert_eq!(api.get("/jobs/71/diagnosis")["errors"][0]["host"], "n3");
}

#[test]
fn the_released_upload_is_stored_whole_and_once() {
    let upload = json_fixture("upload.json");
    let (fresh, count) = (Fresh::at(time_of(&upload["sent"])), upload["batches"].as_array().unwrap().len());
    assert_eq!(fresh.upload(&upload), json!({"stored": count, "repeated": 0, "wants_snapshot": false}));
    assert_eq!(fresh.upload(&upload)["repeated"], count);
    assert_knows_n3(&fresh.api);
}

/// The released upload, and a batch with each part that it lacks.
fn upload_of_every_part() -> Value {
    let mut upload = json_fixture("upload.json");
    let time = upload["sent"].clone();
    let plug = |kind, node, name| json!({"kind": kind, "node": node, "port": 1, "description": name});
    let step = json!({"id": "0", "nodes": "n3", "started": time});
    upload["batches"].as_array_mut().unwrap().push(json!({
        "seq": 100,
        "time": time,
        "events": [{"time": time, "device": "mlx5_0", "kind": 3}],
        "losses": [{"what": "events", "count": 5, "span": {"from": time, "to": time}}],
        "jobs": [{"cluster": "c", "id": "80", "run": {"nodes": "n3", "started": time, "steps": [step]}}],
        "output": [{"job": "80", "attempt": {"cluster": "c", "started": time}, "path": "/out", "refusal": "private"}],
        "discovery": {
            "cables": [{"ends": [plug("adapter", "0x13", "n3 mlx5_0"), plug("switch", "0xa1", "leaf1")], "rate": {"mbps": 1}}],
            "routes": {"tables": {"0xa1": {"ports": "AQEBAQ=="}}},
        },
    }));
    upload
}

/// Maps of counters get an unknown counter by this. The keys of `tables` are switches, not fields.
fn add_unknown_fields(value: &mut Value, name: &str) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| add_unknown_fields(item, name)),
        Value::Object(fields) => {
            fields.iter_mut().for_each(|(name, field)| add_unknown_fields(field, name));
            // A manner is one variant of an enum.
            if name != "tables" && name != "manner" {
                fields.insert("from_the_future".into(), json!({"of": [1.5, "any", null, {"shape": true}]}));
            }
        }
        _ => {}
    }
}

#[test]
fn unknown_fields_and_counters_change_nothing_at_any_level() {
    let answers = |upload: &Value| {
        let fresh = Fresh::at(time_of(&upload["sent"]));
        fresh.upload(upload);
        let lists = ["hosts", "ports", "changes", "events", "processes", "kernel-log", "jobs", "links", "switches"];
        let lists = lists.map(|route| fresh.api.list(&format!("/{route}")));
        assert!(lists.iter().all(|items| !items.is_empty()), "{lists:?}");
        (lists, fresh.api.get("/jobs/71/diagnosis"))
    };
    let (plain, mut newer) = (upload_of_every_part(), upload_of_every_part());
    add_unknown_fields(&mut newer, "");
    assert_eq!(answers(&newer), answers(&plain));
    let receipt: Receipt = serde_json::from_value(json!({"wants_snapshot": true, "from_the_future": [1]})).unwrap();
    assert!(receipt.wants_snapshot);
}

#[test]
fn an_unknown_value_costs_only_itself() {
    let mut text = upload_of_every_part().to_string();
    for (known, unknown) in [
        (r#""state":"active""#, r#""state":"dozing""#),
        (r#""link_layer":"infiniband""#, r#""link_layer":"slingshot""#),
        (r#""state":"working""#, r#""state":"musing""#),
        (r#""manner":{"signal":6}"#, r#""manner":{"evicted":{"by":"kubelet"}}"#),
        (r#""kind":3"#, r#""kind":99"#),
        (r#""what":"events""#, r#""what":"dreams""#),
        (r#""kind":"adapter""#, r#""kind":"gateway""#),
    ] {
        assert!(text.contains(known), "{known}");
        text = text.replace(known, unknown);
    }
    let upload: Value = serde_json::from_str(&text).unwrap();
    let fresh = Fresh::at(time_of(&upload["sent"]));
    fresh.upload(&upload);
    let first = |route| fresh.api.list(route).swap_remove(0);
    let (host, port, rank) = (first("/hosts"), first("/ports"), first("/processes"));
    assert_eq!([&port["state"], &port["link_layer"]], ["unknown", "unknown"]);
    assert_eq!(port["counters"]["symbol_error"], 40);
    assert_eq!([&host["sources"][1]["state"], &host["losses"][0]["what"]], ["failing", "readings"]);
    assert!(rank["state"] == "exited" && rank["exit"]["signal"].is_null(), "{rank}");
    assert!(first("/events")["async_event"].as_str().unwrap().contains("99"));
    assert!(first("/switches").to_string().contains("leaf1"));
}

#[test]
fn an_agent_of_a_newer_wire_version_is_refused_with_the_reason_and_keeps_its_readings() {
    let (server, sysfs) = (Server::start(&[]), Sysfs::default());
    let (port, api) = (sysfs.add_adapter("mlx5_0", 1), Client::new(&server.url, AGENT_TOKEN));
    let is_upgraded = std::sync::Arc::new(std::sync::OnceLock::new());
    let upgraded = is_upgraded.clone();
    let url = listen(move |request| {
        let mut upload: Value = serde_json::from_slice(&request.body).unwrap();
        if upgraded.get().is_none() {
            upload = json!({"version": wire::VERSION + 1, "batches": "in another shape"});
        }
        api.request("POST", wire::PATH, &[], upload.to_string().as_bytes()).ok()
    });
    let agent = Agent::start(&url, "n01", &sysfs, &[]);
    wait_until("the refusal", || agent.process.output().contains("upgrade the server"));
    port.set("counters/symbol_error", 7);
    assert_eq!(server.client().list("/hosts").len(), 0);
    is_upgraded.set(()).unwrap();
    wait_until("the change", || server.client().list("/changes").iter().any(|it| it["from"] == 0 && it["to"] == 7));
    assert_eq!(server.client().list("/hosts")[0]["losses"], json!([]));
}
