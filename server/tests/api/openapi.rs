//! The document against the router. `Site::send` checks the answers of all other tests against it too.

use std::collections::BTreeSet;

use axum::body::Body;
use axum::http::Request;
use serde_json::{Value, json};
use tower::ServiceExt;

use crate::alerts::site_with_receiver;
use crate::schema::{DOCUMENT, check, elements, entries, operation, resolve};
use crate::site::{START, Site, request_by, retry_exceeded};

fn operations() -> impl Iterator<Item = (String, &'static String, &'static Value)> {
    entries(&DOCUMENT["paths"])
        .flat_map(|(path, item)| entries(item).map(move |(method, it)| (method.to_uppercase(), path, it)))
}

fn filled(template: &str) -> String {
    template.split('/').map(|part| if part.starts_with('{') { "1" } else { part }).collect::<Vec<_>>().join("/")
}

#[tokio::test]
async fn the_router_and_the_document_have_the_same_routes() {
    let site = Site::new().await;
    let router = fabricwatch::router(&site.app);
    // axum lists its paths only here, and their methods only in a refusal.
    let dump = format!("{router:?}");
    let paths =
        dump.split('"').filter(|text| text.starts_with("/api/") || ["/healthz", "/readyz", "/metrics"].contains(text));
    let mut routed = BTreeSet::new();
    for path in paths {
        let request = request_by("admin", "TRACE", &filled(path)).body(Body::empty()).unwrap();
        let refusal = router.clone().oneshot(request).await.unwrap();
        let methods = refusal.headers()["allow"].to_str().unwrap().split(',').filter(|method| *method != "HEAD");
        routed.extend(methods.map(|method| format!("{method} {path}")));
    }
    let documented: BTreeSet<_> = operations().map(|(method, path, _)| format!("{method} {path}")).collect();
    assert_eq!(Vec::from_iter(routed.symmetric_difference(&documented)), [""; 0]);
    assert_eq!(site.get("/api/v1/openapi.json").await, *DOCUMENT);
}

#[tokio::test]
async fn each_route_takes_the_role_that_the_document_names() {
    let site = Site::new().await;
    for (method, template, operation) in operations() {
        let (role, path) = (operation["security"][0]["token"][0].as_str(), filled(template));
        let status = site.send(Request::builder().method(&*method).uri(&path), "").await.0;
        assert_eq!(status == 401, role.is_some(), "{method} {path}: {status}");
        for (token, roles) in [
            ("agent", &["agent"][..]),
            ("read", &["read", "metrics", "user"]),
            ("metrics", &["metrics"]),
            ("user", &["user"]),
            ("fence", &["fence"]),
        ] {
            let status = site.send(request_by(token, &method, &path), "").await.0;
            assert_eq!(
                status == 403,
                role.is_some_and(|role| !roles.contains(&role)),
                "{token}: {method} {path}: {status}"
            );
        }
    }
}

#[test]
fn operations_are_described_and_references_lead_somewhere() {
    fn follow(value: &Value) {
        value.get("$ref").map(resolve);
        entries(value).map(|(_, field)| field).chain(elements(value)).for_each(follow);
    }
    follow(&DOCUMENT);
    let mut ids = BTreeSet::new();
    for (method, path, operation) in operations() {
        assert!(operation["summary"].is_string() && ids.insert(operation["operationId"].as_str()), "{method} {path}");
        let in_path = elements(&operation["parameters"]).filter(|it| it["in"] == "path");
        let named = in_path.map(|it| format!("{{{}}}", it["name"].as_str().unwrap()));
        assert!(named.eq(path.split('/').filter(|part| part.starts_with('{'))), "{method} {path}");
    }
}

#[test]
fn the_checker_refuses_what_differs() {
    let schema = json!({"$ref": "#/components/schemas/Job"});
    let job = json!({"cluster": "", "id": "7", "attempt": 1, "nodes": "n1", "started": START});
    assert_eq!(check(&schema, &job), Ok(()));
    let changes = [
        ("id", json!(7)),
        ("attempt", json!(-1)),
        ("started", json!("soon")),
        ("steps", json!([{}])),
        ("colour", json!(1)),
    ];
    for (key, value) in changes {
        let mut wrong = job.clone();
        wrong[key] = value;
        assert!(check(&schema, &wrong).unwrap_err().starts_with(key), "{key}");
    }
}

#[tokio::test]
async fn every_operation_succeeds_as_documented() {
    let (site, _) = site_with_receiver(0).await;
    site.configure_also("[fence]\nmode = 'approve'");
    let (mut agent, _peer) = (site.agent("n1").await, site.agent("n2").await);
    site.report(&mut agent, &[("req_cqe_error", 12), ("req_remote_access_errors", 12), ("symbol_error", 5000)]).await;
    let job = json!({"nodes": "n[1-2]", "started": START, "array_task": "1_0", "steps": [{"id": "0", "nodes": "n1", "started": START}]});
    let (log, note) = (retry_exceeded("n1", "n2"), json!({"note": "seen"}));
    let receiver = &site.get("/api/v1/receivers").await["items"][0]["name"];
    let send_test = format!("POST /receivers/{}/test", receiver.as_str().unwrap());
    let requests = [
        (send_test.as_str(), Value::Null),
        ("POST /topology", json!("host,device,switch,port\nn1,mlx5_0,tor1,1\nn2,mlx5_0,tor1,2\n")),
        ("PUT /jobs/1", job),
        ("POST /jobs/1/log?source=out&offset=0", json!(log)),
        ("POST /jobs/1/excerpts?source=err", json!({"pieces": [{"start": 9, "lines_before": 1, "text": log}]})),
        ("PUT /jobs/1/earlier-output", json!([{"source": "err", "length": 9, "sha256": "00"}])),
        (
            "PUT /jobs/1/line-up",
            json!({"source": "dumps", "ranks": "0-3", "origin": {"place": "/work", "time": START}}),
        ),
        ("POST /jobs/1/end", json!({"exit_code": 1})),
        ("PUT /jobs/1/ruling", json!({"verdict": "node", "note": "seen"})),
        ("POST /diagnose", json!({"excerpts": [{"file": "out", "line": 1, "text": log}], "nodes": "n[1-2]"})),
        ("POST /cable-labels", json!("end,label\nn1 mlx5_0:1,A7\n")),
        ("POST /cables/n1%20mlx5_0:1/replacement", note.clone()),
        ("POST /backfill/readings", json!({})),
        ("POST /backfill/jobs", json!([])),
        ("POST /pod-jobs", json!({"pods": []})),
        ("POST /link-tests", json!({"sent": START, "tests": [crate::link_tests::result("n1", "pass", START)]})),
        ("PUT /baseline", Value::Null),
        ("PUT /incidents/1/acknowledgement", note.clone()),
        ("POST /silences", json!({"hosts": "n1", "for": "1h"})),
        ("POST /drains", json!({"hosts": "n1", "note": "seen"})),
        ("POST /fence/orders", json!({})),
        ("POST /pod-jobs", json!({"pods": []})),
        ("POST /login-links", Value::Null),
        ("POST /tokens", json!({"role": "read", "name": "grafana"})),
        ("GET /trace?from=n1&to=n2", Value::Null),
        ("GET /standing?host=n1", Value::Null),
        ("PUT /retired/links/n2%20mlx5_0:1", note.clone()),
        ("PUT /retired/hosts/n2", note),
    ];
    // The agents have used this one.
    let mut used = vec![operation("POST", "/api/v1/ingest").unwrap()];
    for (route, body) in requests {
        let (method, route) = route.split_once(' ').unwrap();
        let uri = format!("/api/v1{route}");
        let operation = operation(method, uri.split('?').next().unwrap()).unwrap();
        let text = match body {
            Value::Null => String::new(),
            _ => {
                let (_, content) = entries(&operation["requestBody"]["content"]).next().unwrap();
                assert_eq!(check(&content["schema"], &body), Ok(()), "{route}");
                body.as_str().map_or_else(|| body.to_string(), String::from)
            }
        };
        site.ok(method, &uri, text).await;
        used.push(operation);
    }
    for (_, template, _) in operations().filter(|(method, _, it)| method == "GET" && !used.contains(it)) {
        site.get(&filled(template)).await;
    }
    let token = site.ok("POST", "/api/v1/tokens", json!({"role": "agent"}).to_string()).await;
    for (_, template, _) in operations().filter(|(method, ..)| method == "DELETE") {
        let template = template.replace("tokens/{id}", &format!("tokens/{}", token["id"].as_str().unwrap()));
        let path = template.replace("hosts/{name}", "hosts/n2").replace("{name}", "n2%20mlx5_0:1");
        site.ok("DELETE", &filled(&path.replace("cables/{id}", "cables/n1%20mlx5_0:1")), "").await;
    }
    let changes = operations().filter(|(method, ..)| !["GET", "DELETE"].contains(&method.as_str()));
    let unused = changes.filter(|(.., it)| !used.contains(it)).map(|(method, path, _)| format!("{method} {path}"));
    assert_eq!(Vec::from_iter(unused), [""; 0], "add these to this test");
}
