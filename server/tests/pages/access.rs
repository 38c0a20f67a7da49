//! Logging in, and who may change what.

use fabricwatch_core::model::DAY;
use serde_json::Value;

use crate::site::*;

#[tokio::test]
async fn pages_need_a_reader_and_offer_the_form_to_anyone_else() {
    let site = Site::new().await;
    for path in ["/", "/fabric?range=6h", "/jobs/1"] {
        let reply = site.get(path, &[]).await;
        assert_eq!((reply.status.as_u16(), reply.header("content-type")), (401, "text/html; charset=utf-8"));
        assert!(reply.text.contains(&format!("name=\"next\" type=\"hidden\" value=\"{path}\"")));
        assert!(reply.header("content-security-policy").starts_with("default-src 'none'"));
        assert_eq!(site.get(path, &[("authorization", "Bearer agent")]).await.status, 403);
    }
    assert!(site.get("/", &[READER]).await.text.contains("No agent is reporting"));
    assert_eq!(site.get("/assets/style.css", &[]).await.header("content-type"), "text/css; charset=utf-8");
    assert_eq!(site.get("/assets/other.css", &[]).await.status, 404);
}

#[tokio::test]
async fn a_token_logs_in_until_logging_out() {
    let site = Site::new().await;
    for (form, status) in [("token=wrong", 401), ("token=agent", 403), ("next=/", 400)] {
        let refused = site.log_in(form).await;
        assert_eq!((refused.status.as_u16(), refused.headers.get("set-cookie")), (status, None));
    }
    let login = site.log_in("token=+FABRICWATCH_READ_TOKEN%3Dread+&next=/fabric").await;
    assert_eq!(login.header("location"), "/fabric");
    let from_elsewhere = [login.cookie(), ("sec-fetch-site", "cross-site")];
    assert_eq!(site.send("POST", "/logout", &from_elsewhere, String::new()).await.status, 403);
    assert_eq!(site.send("POST", "/logout", &[login.cookie()], String::new()).await.status, 403);
    assert_eq!(site.get("/fabric", &[login.cookie()]).await.status, 200);
    site.send("POST", "/logout", &[login.cookie(), ("x-csrf-token", &site.csrf(&login).await)], String::new()).await;
    assert_eq!(site.get("/fabric", &[login.cookie()]).await.status, 401);
}

#[tokio::test]
async fn logging_in_stays_on_this_site_and_under_its_path() {
    let site = Site::at("https://localhost/watch").await;
    for next in ["//localhost", "/%5Clocalhost", "/%09/localhost", "http://localhost", "/%0Aa", ""] {
        assert_eq!(site.log_in(&format!("token=read&next={next}")).await.header("location"), "/watch/");
    }
    assert!(site.get("/login", &[]).await.text.contains("action=\"/watch/login\""));
}

#[tokio::test]
async fn a_login_link_works_once_and_expires() {
    let site = Site::new().await;
    let (link, unused) = (site.login_link().await, site.login_link().await);
    let probe = site.send("HEAD", &link, &[], String::new()).await;
    assert_eq!((probe.status.as_u16(), probe.headers.get("set-cookie")), (200, None));
    let login = site.get(&link, &[]).await;
    assert_eq!(site.get("/", &[login.cookie()]).await.status, 200);
    assert!(site.get(&link, &[]).await.text.contains("has expired or has been used"));
    assert_eq!(site.get(&link, &[login.cookie()]).await.header("location"), "/");
    site.clock.set(NOW + DAY);
    assert_eq!(site.get(&unused, &[]).await.status, 401);
}

#[tokio::test]
async fn of_simultaneous_requests_one_gets_a_login_link() {
    let site = Site::new().await;
    for _ in 0..10 {
        let link = site.login_link().await;
        let (first, second, third) = tokio::join!(site.get(&link, &[]), site.get(&link, &[]), site.get(&link, &[]));
        assert_eq!([first, second, third].iter().filter(|it| it.headers.contains_key("set-cookie")).count(), 1);
    }
}

#[tokio::test]
async fn revoking_a_token_ends_its_logins_and_links_and_no_others() {
    let site = Site::new().await;
    let json = |reply: Reply| serde_json::from_str::<Value>(&reply.text).unwrap();
    let created = json(site.write("POST", "/api/v1/tokens", r#"{"role": "read"}"#.into()).await);
    let [id, token] = ["id", "token"].map(|key| created[key].as_str().unwrap());
    let (login, other) = (site.log_in(&format!("token={token}")).await, site.log_in("token=read").await);
    let bearer = format!("Bearer {token}");
    let link = json(site.send("POST", "/api/v1/login-links", &[("authorization", &bearer)], String::new()).await);
    assert_eq!(site.get("/", &[login.cookie()]).await.status, 200);
    site.write("DELETE", &format!("/api/v1/tokens/{id}"), String::new()).await;
    assert_eq!(site.get("/", &[login.cookie()]).await.status, 401);
    assert_eq!(site.get(link["url"].as_str().unwrap(), &[]).await.status, 401);
    assert_eq!(site.get("/", &[other.cookie()]).await.status, 200);
}

#[tokio::test]
async fn a_path_prefix_may_be_stripped_or_not() {
    let site = Site::at("https://localhost/watch").await;
    for path in ["/watch/", "/watch/fabric?range=6h", "/fabric", "/watch/assets/style.css", "/watch/api/v1/jobs"] {
        assert_eq!(site.get(path, &[READER]).await.status, 200, "{path}");
    }
    assert_eq!(site.get("/watchfabric", &[READER]).await.status, 404);
    assert_eq!(site.get("/watch", &[]).await.header("location"), "/watch/");
    assert!(site.get("/watch/jobs/1", &[]).await.text.contains("value=\"/jobs/1\""));
    let login = site.log_in("token=read").await;
    assert!(["; Path=/watch;", "; Secure"].iter().all(|part| login.header("set-cookie").contains(part)));
    let document = site.get("/watch/api/v1/openapi.json", &[READER]).await.text;
    assert!(document.contains(r#""servers":[{"url":"/watch"}]"#));
}

#[tokio::test]
async fn the_login_form_is_small() {
    let reply = Site::new().await.log_in(&format!("token=read&next=/{}", "x".repeat(64 << 10))).await;
    assert!(reply.status == 413 && reply.text.contains("64 KiB"), "{}", reply.text);
}

#[tokio::test]
async fn a_bad_address_gets_a_page_that_names_the_cause() {
    let site = Site::new().await;
    for (path, status, cause) in [
        ("/jobs/7", 404, "there is no job"),
        ("/fabric?range=soon", 400, "such as 15m"),
        ("/fabric?page=x", 400, "page:"),
    ] {
        let reply = site.get(path, &[READER]).await;
        assert!(reply.status == status && reply.text.contains("<h1>") && reply.text.contains(cause), "{}", reply.text);
    }
}

#[tokio::test]
async fn a_cookie_changes_nothing_without_its_own_csrf_token() {
    let site = Site::with_hosts().await;
    let (admin, other, reader) =
        (site.log_in("token=admin").await, site.log_in("token=admin").await, site.log_in("token=read").await);
    let accept = async |login: &Reply, token_of: Option<&Reply>| {
        let token = match token_of {
            Some(login) => site.csrf(login).await,
            None => String::new(),
        };
        site.send("PUT", "/api/v1/baseline", &[login.cookie(), ("x-csrf-token", &token)], String::new()).await.status
    };
    assert_eq!(accept(&admin, None).await, 403);
    assert_eq!(accept(&admin, Some(&other)).await, 403);
    assert_eq!(accept(&reader, Some(&reader)).await, 403);
    assert_eq!(accept(&admin, Some(&admin)).await, 200);
}

#[tokio::test]
async fn an_unknown_address_is_a_page_for_a_browser_and_json_for_a_program() {
    let site = Site::new().await;
    let browser = [("accept", "text/html,*/*")];
    assert!(site.get("/nowhere", &browser).await.text.contains("<h1>Not Found</h1>"));
    assert_eq!(site.get("/api/v1/nowhere", &browser).await.header("content-type"), "application/json");
    assert_eq!(site.get("/nowhere", &[]).await.header("content-type"), "application/json");
}
