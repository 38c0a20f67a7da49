//! `fabricwatch retire`, `baseline` and `overrule`

use anyhow::Context;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use fabricwatch_core::links::{Difference, Retirement};
use fabricwatch_core::model::{End, Verdict};
use fabricwatch_core::verdict::Diagnosis;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::{Method, RequestBuilder, Url};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::client::{Access, Client, server_url};
use super::output::{self, BOLD, COMMAND, Line, PLAIN};

#[derive(clap::Args)]
struct Remote {
    /// The server, such as https://head:9470. Its admin token is read from FABRICWATCH_TOKEN
    #[arg(long, env = "FABRICWATCH_SERVER", value_name = "URL", value_parser = server_url)]
    server: Url,
    #[command(flatten)]
    access: Access,
}

impl Remote {
    fn list<T: DeserializeOwned>(&self, route: &str) -> anyhow::Result<(Value, Vec<T>)> {
        Client::new(&self.server, &self.access, "read")?.list(route)
    }

    /// `path` holds the segments after `/api/v1`.
    fn call<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &[&str],
        finish: impl FnOnce(RequestBuilder) -> RequestBuilder,
    ) -> anyhow::Result<T> {
        let client = Client::new(&self.server, &self.access, if method == Method::GET { "read" } else { "admin" })?;
        let path: Vec<_> =
            path.iter().map(|segment| utf8_percent_encode(segment, NON_ALPHANUMERIC).to_string()).collect();
        let request = client.request(method, &format!("/api/v1/{}", path.join("/")));
        client.send(finish(request)).with_context(|| client.origin())
    }
}

fn say(text: &str) -> anyhow::Result<()> {
    output::print(&[Line::new(PLAIN, text)])
}

#[derive(clap::Args)]
#[command(group(clap::ArgGroup::new("what").args(["host", "link"])), after_help = "With neither --host nor --link, it lists what is retired.")]
pub struct Retire {
    /// A host, with all its links
    #[arg(long, value_name = "NAME")]
    host: Option<String>,
    /// A link: its id, or an end such as "n01 mlx5_0:1" or "leaf1 port 7"
    #[arg(long, value_name = "NAME")]
    link: Option<String>,
    /// Why, for whoever reads the list later
    #[arg(long, value_name = "TEXT", requires = "what", allow_hyphen_values = true)]
    note: Option<String>,
    /// Bring it back
    #[arg(long, requires = "what", conflicts_with = "note")]
    undo: bool,
    #[command(flatten)]
    remote: Remote,
}

impl Retire {
    pub fn run(self) -> anyhow::Result<()> {
        let path = match (&self.host, &self.link) {
            (Some(host), _) => ["retired", "hosts", host],
            (_, Some(link)) => ["retired", "links", link],
            _ => return self.list(),
        };
        let (method, outcome) = if self.undo { (Method::DELETE, "Brought back") } else { (Method::PUT, "Retired") };
        let reason = json!({"note": self.note.as_deref().unwrap_or("")});
        let retired: Retirement = self.remote.call(method, &path, |request| request.json(&reason))?;
        say(&format!("{outcome} {} {}.", retired.kind.as_str(), retired.name))
    }

    fn list(&self) -> anyhow::Result<()> {
        let (_, retired) = self.remote.list("retired")?;
        let line = |Retirement { kind, name, note, time, .. }: &Retirement| {
            Line::new(
                PLAIN,
                format!("{}  {} {name}  {note}", time.timestamp().strftime("%F"), kind.as_str()).trim_end(),
            )
        };
        if retired.is_empty() {
            say("Nothing is retired.")
        } else {
            output::print(&retired.iter().map(line).collect::<Vec<_>>())
        }
    }
}

#[derive(clap::Args)]
pub struct Baseline {
    /// Accept today's fabric, if it still differs as it did when this digest was shown
    #[arg(long, value_name = "DIGEST")]
    accept: Option<String>,
    /// Drop the baseline, and compare links with their peers only
    #[arg(long, conflicts_with = "accept")]
    forget: bool,
    #[command(flatten)]
    remote: Remote,
}

impl Baseline {
    pub fn run(self) -> anyhow::Result<()> {
        if let Some(digest) = &self.accept {
            let accepted: Value =
                self.remote.call(Method::PUT, &["baseline"], |request| request.query(&[("digest", digest)]))?;
            return say(&format!("Today's fabric is the baseline. Differences accepted: {}.", accepted["total"]));
        }
        if self.forget {
            self.remote.call::<Value>(Method::DELETE, &["baseline"], |request| request)?;
            return say("There is no baseline now.");
        }
        let (page, differences) = self.remote.list::<Difference>("baseline")?;
        let against = match page["accepted"].as_str() {
            Some(time) => format!("the baseline of {time}"),
            None => "peers, since there is no baseline yet".into(),
        };
        let mut lines = vec![Line::new(BOLD, &format!("Differences from {against}: {}", differences.len()))];
        lines.extend(differences.iter().map(|Difference { kind, ends, text }| {
            Line::new(PLAIN, &format!("{:<9}{}: {text}", format!("{kind:?}").to_lowercase(), End::join(ends)))
        }));
        let digest = page["digest"].as_str().unwrap_or("");
        lines.push(Line::new(COMMAND, &format!("To accept today's fabric, run this again with: --accept {digest}")));
        output::print(&lines)
    }
}

#[derive(clap::Args)]
pub struct Overrule {
    /// The job's id
    id: String,
    /// Your verdict
    #[arg(required_unless_present = "undo", requires = "note", value_parser = verdict())]
    verdict: Option<Verdict>,
    /// Why. It is shown in place of the summary, to the job's owner too
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    note: Option<String>,
    /// Go back to the computed verdict
    #[arg(long, conflicts_with_all = ["verdict", "note"])]
    undo: bool,
    /// For a server that several clusters share
    #[arg(long, value_name = "NAME")]
    cluster: Option<String>,
    /// [default: the latest]
    #[arg(long, value_name = "N")]
    attempt: Option<u32>,
    #[command(flatten)]
    remote: Remote,
}

fn verdict() -> impl TypedValueParser<Value = Verdict> {
    PossibleValuesParser::new(Verdict::ALL.map(Verdict::as_str)).try_map(|name| serde_json::from_value(name.into()))
}

impl Overrule {
    pub fn run(self) -> anyhow::Result<()> {
        let method = if self.undo { Method::DELETE } else { Method::PUT };
        let diagnosis: Diagnosis = self.remote.call(method, &["jobs", &self.id, "ruling"], |request| {
            let request = request.query(&[("cluster", &self.cluster)]).query(&[("attempt", self.attempt)]);
            request.json(&json!({"verdict": self.verdict, "note": self.note}))
        })?;
        let computed = diagnosis.overruled.and_then(|overruled| overruled.computed_verdict);
        let basis = computed.map_or("as computed".into(), |computed| format!("overruling {}", computed.as_str()));
        say(&format!("The verdict on job {} is {}, {basis}.", self.id, diagnosis.verdict.as_str()))
    }
}
