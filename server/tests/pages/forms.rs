//! Forms and filters that are refused, sent twice, or sent after their login has ended.

use fabricwatch_core::model::DAY;
use serde_json::Value;

use crate::fabric_views::{cabled, cabling};
use crate::site::*;

const URL_ENCODED: (&str, &str) = ("content-type", "application/x-www-form-urlencoded");

/// A form as a browser would send it.
#[derive(Clone)]
struct Form {
    action: String,
    fields: Vec<(String, String)>,
}

fn attribute(tag: &str, name: &str) -> Option<String> {
    let value = tag.split_once(&format!(" {name}=\""))?.1.split('"').next()?;
    Some(value.replace("&#34;", "\"").replace("&#60;", "<").replace("&#62;", ">").replace("&#38;", "&"))
}

impl Form {
    /// The first form whose address holds `part`.
    fn on(page: &Reply, part: &str) -> Form {
        let mut forms = page.text.split("<form").skip(1).map(|rest| rest.split_once("</form>").unwrap().0);
        let html = forms.find(|html| attribute(html, "action").unwrap().contains(part));
        let html = html.unwrap_or_else(|| panic!("no form for {part} in {}", page.text));
        let inputs = html.split("<input").skip(1).map(|rest| rest.split('>').next().unwrap());
        let field = |tag| Some((attribute(tag, "name")?, attribute(tag, "value").unwrap_or_default()));
        Form { action: attribute(html, "action").unwrap(), fields: inputs.filter_map(field).collect() }
    }

    fn with(mut self, typed: &[(&str, &str)]) -> Form {
        self.fields.retain(|(key, _)| typed.iter().all(|(name, _)| name != key));
        self.fields.extend(typed.iter().map(|(key, value)| (key.to_string(), value.to_string())));
        self
    }

    fn value(&self, name: &str) -> &str {
        &self.fields.iter().find(|(key, _)| key == name).unwrap().1
    }

    async fn send(&self, site: &Site, login: &Reply) -> Reply {
        let body = serde_urlencoded::to_string(&self.fields).unwrap();
        site.send("POST", &self.action, &[login.cookie(), URL_ENCODED], body).await
    }

    async fn upload(&self, site: &Site, login: &Reply, file: &str) -> Reply {
        let part = |name: &str, rest: &str, text: &str| {
            format!("--cut\r\nContent-Disposition: form-data; name=\"{name}\"{rest}\r\n\r\n{text}\r\n")
        };
        let fields = self.fields.iter().filter(|(key, _)| key != "list").map(|(key, value)| part(key, "", value));
        let body = fields.collect::<String>() + &part("list", "; filename=\"a.csv\"", file) + "--cut--\r\n";
        let headers = [login.cookie(), ("content-type", "multipart/form-data; boundary=cut")];
        site.send("POST", &self.action, &headers, body).await
    }
}

async fn open(site: &Site, login: &Reply, page: &str, part: &str) -> Form {
    Form::on(&site.get(page, &[login.cookie()]).await, part)
}

async fn total(site: &Site, list: &str) -> Value {
    serde_json::from_str::<Value>(&site.get(&format!("/api/v1/{list}"), &[READER]).await.text).unwrap()["total"].clone()
}

fn message(page: &Reply) -> &str {
    assert_eq!(page.text.matches("class=\"returned").count(), 1, "{}", page.text);
    page.text.split_once("class=\"returned").unwrap().1.split("</p>").next().unwrap()
}

#[tokio::test]
async fn every_refused_form_comes_back_on_its_page_as_it_was_typed() {
    let site = Site::with_hosts().await;
    site.add_job("7", "solver", NOW, 1).await;
    let (login, long) = (site.log_in("token=admin").await, "\"><b>".repeat(1000));
    for (page, action, typed, cause) in [
        (
            "/incidents?range=6h",
            "/silences",
            &[("hosts", "clean"), ("for", "4 fortnights"), ("note", "a&b")][..],
            "fortnights",
        ),
        ("/incidents/1", "/silences", &[("hosts", "clean[1-"), ("switch", "x")], "hosts: "),
        ("/incidents/1", "/acknowledgement", &[("note", &long)], "note"),
        ("/cables?range=7d", "/replacement", &[("note", &long), ("serial", "MT1")], "note"),
        ("/jobs/7", "/ruling", &[("note", "  "), ("verdict", "node")], "the note is empty"),
        ("/diagnose", "/diagnose", &[("nodes", "n[1-"), ("log", "my log")], "not a valid hostlist"),
    ] {
        let reply = open(&site, &login, page, action).await.with(typed).send(&site, &login).await;
        assert!(reply.status == 400 && message(&reply).contains(cause), "{page} {}: {}", reply.status, message(&reply));
        let back = Form::on(&reply, action);
        assert_eq!(back.value("back"), page);
        for (key, value) in typed {
            match *key {
                "verdict" => assert!(reply.text.contains("value=\"node\" selected")),
                "log" => assert!(reply.text.contains("\nmy log</textarea>")),
                _ => assert_eq!(back.value(key), *value),
            }
        }
    }
    assert_eq!(total(&site, "silences").await, 0);
}

#[tokio::test]
async fn what_was_typed_is_shown_even_if_its_form_or_page_is_gone() {
    let site = Site::new().await;
    for action in ["/cables/gone/replacement", "/incidents/9/acknowledgement"] {
        let reply = site.send("POST", action, &[ADMIN, URL_ENCODED], "note=my+words&back=//localhost".into()).await;
        assert!(reply.status == 404 && message(&reply).contains("there is no"), "{}", reply.text);
        assert!(reply.text.contains("<code>note=my words</code>") && reply.text.contains("aria-label=\"Pages\""));
    }
    assert_eq!(site.get("/silences", &[READER]).await.header("location"), "/incidents");
    assert_eq!(site.get("/api/v1/login-links", &[ADMIN]).await.status, 405);
}

#[tokio::test]
async fn a_refused_filter_is_left_out_and_stays_in_its_field() {
    let site = Site::with_hosts().await;
    site.add_job("7", "solver", NOW, 1).await;
    site.add_job("8", "other", NOW, 1).await;
    let reply = site.get("/jobs?program=solver&host=n[1-&user=", &[READER]).await;
    assert!(reply.status == 400 && message(&reply).contains("host: "));
    assert_eq!(Form::on(&reply, "/jobs").value("program"), "solver");
    assert!(
        reply.text.contains("name=\"host\" value=\"n[1-\"")
            && reply.text.contains("/jobs/7")
            && !reply.text.contains("/jobs/8")
    );
    for (address, status, typed) in [
        ("/jobs?host=n[1-&array=x&range=6h", 400, "name=\"array\" value=\"x\""),
        ("/fabric?job=70&layer=flaps", 404, "value=\"70\""),
        ("/hosts/clean?from=2023-11-14T21:00&to=2023-11-14T20:00", 400, "name=\"to\" value=\"2023-11-14T20:00\""),
        ("/cables?range=soon", 400, "<code>range=soon</code>"),
        ("/receivers?incident=x", 400, "<code>incident=x</code>"),
    ] {
        let reply = site.get(address, &[READER]).await;
        assert!(reply.status == status && reply.text.contains(typed), "{address}: {}", reply.text);
        assert!(reply.text.contains("The page is shown without"), "{address}");
    }
    let other_cluster = site.get("/jobs/7?cluster=west", &[READER]).await;
    assert!(other_cluster.status == 404 && !other_cluster.text.contains("solver"));
}

#[tokio::test]
async fn a_form_outlasts_its_login_and_is_saved_only_when_sent_again() {
    let site = Site::with_hosts().await;
    let old = site.log_in("token=admin").await;
    let form =
        open(&site, &old, "/incidents", "/silences").await.with(&[("hosts", "clean"), ("note", "50% \"done\" & more")]);
    site.clock.set(NOW + 31 * DAY);
    let asked = form.send(&site, &old).await;
    assert_eq!(asked.status, 401);
    let mistyped = Form::on(&asked, "/login").with(&[("token", "wrong")]).send(&site, &old).await;
    let login = Form::on(&mistyped, "/login").with(&[("token", "admin")]).send(&site, &old).await;
    assert!(login.status == 200 && message(&login).contains("not saved"));
    // The old page's form has the old login's CSRF token.
    let stale = form.send(&site, &login).await;
    assert_eq!((stale.status.as_u16(), total(&site, "silences").await), (403, 0.into()));
    for page in [&login, &stale] {
        assert_eq!(Form::on(page, "/silences").value("note"), form.value("note"));
    }
    assert_eq!(Form::on(&login, "/silences").send(&site, &login).await.status, 303);
    assert_eq!(total(&site, "silences").await, 1);

    let large = form.with(&[("note", &"x".repeat(20_000))]).send(&site, &old).await;
    assert!(large.status == 401 && large.text.contains("log in in another tab"));
}

#[tokio::test]
async fn another_sites_form_is_not_filled_in() {
    let site = Site::with_hosts().await;
    let login = site.log_in("token=admin").await;
    for (cookie, status) in [(login.cookie(), 403), (("cookie", "a=b"), 401)] {
        let headers = [cookie, URL_ENCODED, ("sec-fetch-site", "cross-site")];
        let reply = site.send("POST", "/silences", &headers, "hosts=clean&for=1h&note=planted".into()).await;
        assert!(reply.status == status && !reply.text.contains("planted"), "{}", reply.text);
    }
}

#[tokio::test]
async fn a_form_sent_twice_to_two_servers_is_saved_once() {
    let site = Site::with_hosts().await;
    site.add_job("7", "solver", NOW, 1).await;
    let (twin, login) = (site.twin().await, site.log_in("token=admin").await);
    let send_thrice = async |form: Form| {
        let (first, second) = tokio::join!(form.send(&site, &login), form.send(&twin, &login));
        site.clock.set(site.clock.now() + 1);
        let late = form.send(&twin, &login).await;
        assert_eq!([first.status, second.status, late.status], [303; 3], "{}", form.action);
        assert_eq!([first.header("location"), second.header("location")], [late.header("location"); 2]);
    };
    let silence = open(&site, &login, "/incidents", "/silences").await.with(&[("hosts", "clean")]);
    send_thrice(silence.clone()).await;
    assert_eq!(total(&site, "silences").await, 1);
    send_thrice(silence.with(&[("hosts", "full")])).await;
    assert_eq!(total(&site, "silences").await, 2);

    // A second undo or withdrawal would be refused, or would undo too much.
    for note in ["first cable", "second cable"] {
        send_thrice(open(&site, &login, "/cables", "/replacement").await.with(&[("note", note)])).await;
    }
    send_thrice(open(&site, &login, "/cables", "/replacement").await.with(&[("undo", "true")])).await;
    let page = site.get("/cables", &[READER]).await.text;
    assert!(page.contains("first cable") && !page.contains("second cable"));
    let ruling = open(&site, &login, "/jobs/7", "/ruling").await.with(&[("verdict", "node"), ("note", "why")]);
    send_thrice(ruling.clone()).await;
    send_thrice(Form { action: ruling.action.replace("/ruling", "/ruling/withdraw"), ..ruling }).await;
    send_thrice(open(&site, &login, "/incidents/1", "/acknowledgement").await.with(&[("note", "on it")])).await;
    assert_eq!(site.get("/incidents/1", &[READER]).await.text.matches("on it").count(), 1);
}

#[tokio::test]
async fn labels_are_uploaded_found_and_removed() {
    let site = cabled(cabling(2, "")).await;
    let login = site.log_in("token=admin").await;
    let form = open(&site, &login, "/cables", "/cables/labels").await;
    let wrong = form.upload(&site, &login, "a,b\n1,2").await;
    assert!(wrong.status == 400 && message(&wrong).contains("no heading"));
    let list = "switch,port,label,serial\r\nleaf2,3,Cable 12,MT2231VS0\r\nleaf9,1,x,\r\n";
    assert_eq!(form.clone().with(&[("csrf", "")]).upload(&site, &login, list).await.status, 403);
    let saved = form.upload(&site, &login, list).await;
    assert!(
        saved.status == 200 && message(&saved).contains("1 cable. 1 row named no known link: leaf9 1"),
        "{}",
        message(&saved)
    );

    let link = site.get("/search?q=leaf2+port+3", &[READER]).await.header("location").to_owned();
    for text in ["cable+12", "label+Cable+12", "mt2231vs0", "S/N+MT2231VS0", "serial:+2231VS"] {
        assert_eq!(site.get(&format!("/search?q={text}"), &[READER]).await.header("location"), link, "{text}");
    }
    assert_eq!(open(&site, &login, &link, "/label/remove").await.send(&site, &login).await.header("location"), link);
    assert!(!site.get(&link, &[READER]).await.text.contains("Cable 12"));
    assert!(site.get("/search?q=MT2231VS0", &[READER]).await.text.contains("Nothing matches"));
}
