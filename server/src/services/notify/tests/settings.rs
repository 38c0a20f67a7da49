use super::{SECRET, Site};

const GOOD: &str = "[[receivers]]\nname = 'a'\nkind = 'slack'\nurl = 'http://chat.example/Hush'\n";

#[tokio::test]
async fn a_fault_is_named_with_its_line_and_without_any_secret() {
    let site = Site::new(GOOD).await;
    let (empty, two) = (site.file("empty", "\n"), site.file("two", "Hush\nHush\n"));
    let second = |rest: &str| format!("{GOOD}[[receivers]]\nname = 'b'\nkind = 'slack'\n{rest}\n");
    let cases = [
        (second("ulr = 'http://chat.example/Hush'"), "line 8: unknown field `ulr`"),
        (second("url = 'chat.example/Hush'"), "line 8: a webhook's URL is malformed"),
        (second("url = 'ftp://chat.example/Hush'"), "line 8: a webhook's URL must start with http"),
        (second("url_file = 'http://chat.example/Hush'"), "line 8: this must be a file's whole path"),
        (second(&format!("url_file = '{}/Hush'", site.folder.path().display())), "line 8: cannot read that file"),
        (second(&format!("url_file = {empty:?}")), "line 8: that file is empty"),
        (second(&format!("bearer_token_file = {two:?}")), "line 8: that file must have one line"),
        (second("secret = 'whsec_Hush'"), "line 8: a secret is whsec_ and"),
        (second("severity = ['critical', 'loud']"), "line 8: \"loud\" is no severity: there are critical"),
        (second("verdict = []"), "line 8: an empty list would take no incident"),
        (second("verdict = 3"), "line 8: expected a string, or a list"),
        (second(""), "line 5: receiver b: give it either url or url_file"),
        (second(&format!("url = 'http://chat.example'\nsecret = '{SECRET}'")), "line 5: receiver b: only the kind"),
        (GOOD.replace("slack", "mail"), "line 3: unknown variant `mail`"),
        (GOOD.replace("'a'", "'a/b'"), "line 2: a receiver's name is"),
        (GOOD.repeat(2), "two receivers are named a"),
        (GOOD.replace("[[receivers]]", "[receivers]"), "line 1: each receiver is a table"),
        ("receivers = ['http://chat.example/Hush']".into(), "line 1: each receiver is a table"),
    ];
    for (config, expected) in cases {
        let error = format!("{:#}", site.reload(&config).unwrap_err());
        assert!(error.contains(expected) && !error.contains("Hush"), "{expected}: {error}");
    }
    assert_eq!(site.api("GET", "/receivers").await["items"][0]["destination"], "http://chat.example");
}
