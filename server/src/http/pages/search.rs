//! `/search`

use crate::services::cables::records;
use fabricwatch_core::model::{DAY, MINUTE, Span};
use std::collections::HashMap;
use std::sync::Arc;

use axum::extract::State;
use axum::response::{IntoResponse, Redirect, Response};
use fabricwatch_core::links::{LinkId, LinkIndex, Matches};
use fabricwatch_core::model::{ArrayTask, Health, Hostlist, Job};
use fabricwatch_store::StoredJob;
use fabricwatch_web::{Frame, Hit, Hits, SearchPage, counted};

use super::render;
use super::request::PageRequest;
use crate::http::{HttpError, HttpResult};
use crate::services::App;

const HOSTS: &str = "Hosts";
const MOST_HITS: u32 = 100;
const LONGEST_QUERY: usize = 4096;
/// As far back as a list of jobs can reach.
const EVER: (&str, &str) = ("range", "400d");

/// Goes straight to the page of a lone hit.
pub async fn show(State(app): State<Arc<App>>, PageRequest(mut frame): PageRequest) -> HttpResult<Response> {
    let text = frame.parameter("q").unwrap_or_default().trim().to_owned();
    if text.len() > LONGEST_QUERY {
        return Err(HttpError::bad_request(format!("a search is at most {LONGEST_QUERY} bytes long")));
    }
    if text.is_empty() || text.contains('\0') {
        return Ok(render(&SearchPage { frame, text, groups: Vec::new(), unknown_hosts: None })?.into_response());
    }
    let mut found = Found::default();
    if let Some((kind, name)) = Kind::split_off(&text) {
        found = find(&app, &frame, name, Some(kind)).await?;
    }
    // The first word may be part of a name, as in the label "Cable 12".
    if found.groups.is_empty() {
        found = find(&app, &frame, &text, None).await?;
    }
    let Found { groups, unknown_hosts } = found;
    if let ([Hits { total: 1, shown, .. }], None) = (&groups[..], &unknown_hosts) {
        return Ok(Redirect::to(&shown[0].url).into_response());
    }
    frame.simulated = groups.iter().flat_map(|group| &group.shown).any(|hit| hit.simulated);
    Ok(render(&SearchPage { frame, text, groups, unknown_hosts })?.into_response())
}

/// What is sought, if the first word says so.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Job,
    Incident,
    User,
    Program,
    Host,
    Switch,
    Link,
    Label,
}

impl Kind {
    const WORDS: [(&str, Kind); 19] = [
        ("pod", Kind::Job),
        ("job id", Kind::Job),
        ("jobid", Kind::Job),
        ("job", Kind::Job),
        ("array", Kind::Job),
        ("incident", Kind::Incident),
        ("user", Kind::User),
        ("program", Kind::Program),
        ("host", Kind::Host),
        ("node", Kind::Host),
        ("switch", Kind::Switch),
        ("link", Kind::Link),
        ("cable", Kind::Link),
        ("port", Kind::Link),
        ("label", Kind::Label),
        ("serial number", Kind::Label),
        ("serial", Kind::Label),
        ("s/n", Kind::Label),
        ("sn", Kind::Label),
    ];

    /// Takes `job 7001`, `Job #7001` and `JobId=7001` apart, but not `node01`.
    fn split_off(text: &str) -> Option<(Kind, &str)> {
        Kind::WORDS.into_iter().find_map(|(word, kind)| {
            let (first, rest) = text.split_at_checked(word.len())?;
            let name = rest.trim_start_matches([' ', ':', '=', '#']);
            (first.eq_ignore_ascii_case(word) && (1..rest.len()).contains(&name.len())).then_some((kind, name))
        })
    }

    /// Whether a search for `wanted` includes this kind. `switch leaf2 port 3` is a link, and `cable R12-07` a label.
    fn is_in(self, wanted: Option<Kind>) -> bool {
        matches!(
            (self, wanted),
            (_, None) | (Kind::Link, Some(Kind::Host | Kind::Switch)) | (Kind::Label, Some(Kind::Link))
        ) || wanted == Some(self)
    }
}

#[derive(Default)]
struct Found {
    /// None is empty.
    groups: Vec<Hits>,
    unknown_hosts: Option<String>,
}

async fn find(app: &Arc<App>, frame: &Frame, text: &str, kind: Option<Kind>) -> HttpResult<Found> {
    let mut groups = Vec::new();
    if Kind::Job.is_in(kind) {
        groups.push(jobs(app, frame, text).await?);
    }
    // If the text is a job id, skip substring matches: almost any number is part of some host's name.
    let is_job = groups.iter().any(|group| group.total > 0);
    let labels = if Kind::Label.is_in(kind) { records::matching(app, text).await? } else { Vec::new() };
    let in_fabric = {
        let (app, frame, text) = (app.clone(), frame.clone(), text.to_owned());
        tokio::task::spawn_blocking(move || fabric(&app, &frame, &text, kind, is_job, labels)).await?
    };
    groups.extend(in_fabric.groups);
    if Kind::Host.is_in(kind) {
        groups.push(hits(
            "Replaced hosts",
            app.store.replaced_hosts(fabricwatch_store::ReplacedFilter::Named(text)).await?,
            |it| Hit {
                url: frame
                    .clone()
                    .during(Span::new(it.heard.from.max(it.heard.to - 30 * DAY), it.heard.to + MINUTE))
                    .host_url(&it.host),
                detail: format!("replaced by {}", it.successor),
                name: it.host,
                health: None,
                simulated: false,
            },
        ));
    }
    if !is_job && Kind::User.is_in(kind) {
        groups.push(names(frame, "Users", "user", app.store.users_like(text, MOST_HITS).await?));
    }
    let is_jobs_name = kind == Some(Kind::Job) && !text.starts_with(|first: char| first.is_ascii_digit());
    if !is_job && (Kind::Program.is_in(kind) || is_jobs_name) {
        groups.push(names(frame, "Programs", "program", app.store.programs_like(text, MOST_HITS).await?));
    }
    if let (Some(Kind::Incident), Ok(id)) = (kind, text.parse()) {
        groups.push(hits("Incidents", app.store.incident(id).await?, |incident| Hit {
            name: format!("Incident {id}"),
            url: frame.url(&format!("/incidents/{id}"), &[]),
            detail: incident.alert.summary().into(),
            health: None,
            simulated: false,
        }));
    }
    groups.retain(|group| group.total > 0);
    // Any few words read as a hostlist. Take them for one only if they hold a known host, or are written like one.
    let is_hostlist = groups.iter().any(|group| group.title == HOSTS) || groups.is_empty() && text.contains(['[', ',']);
    Ok(Found { groups, unknown_hosts: in_fabric.unknown_hosts.filter(|_| is_hostlist) })
}

fn hits<T>(title: &'static str, found: impl IntoIterator<Item = T>, hit: impl FnMut(T) -> Hit) -> Hits {
    let found: Vec<T> = found.into_iter().collect();
    Hits { title, total: found.len(), shown: found.into_iter().take(MOST_HITS as usize).map(hit).collect() }
}

async fn jobs(app: &App, frame: &Frame, text: &str) -> HttpResult<Hits> {
    // People paste the name of the output file, or a step.
    let id = text.strip_prefix("slurm-").and_then(|rest| rest.strip_suffix(".out")).unwrap_or(text);
    let mut found = with_id(app, frame, id).await?;
    // squeue writes the tasks that wait as 5100_[3-9].
    if let (true, Some((job, _))) = (found.is_empty(), id.split_once('.').or(id.split_once("_["))) {
        found = with_id(app, frame, job).await?;
    }
    if found.is_empty() {
        let ever = Span::new(fabricwatch_core::model::Time(0), frame.now);
        for StoredJob { job, .. } in app.store.jobs_with_pod(text, ever, MOST_HITS).await? {
            let detail = format!("had the pod {text}, from {}", job.run.started.timestamp().strftime("%F %R UTC"));
            found.push(Hit { name: job.id.clone(), url: frame.job_url(&job), detail, health: None, simulated: false });
        }
    }
    Ok(hits("Jobs", found, |hit| hit))
}

/// An array's id finds the array, and not the one task that has it as its raw id.
async fn with_id(app: &App, frame: &Frame, id: &str) -> HttpResult<Vec<Hit>> {
    let hit = |job: &Job, label: &str, url| {
        let facts = [&job.run.user, &job.cluster].into_iter().filter(|fact| !fact.is_empty()).cloned();
        let detail = facts.collect::<Vec<_>>().join(", ");
        Hit { name: format!("{label} {}", job.run.name), url, detail, health: None, simulated: job.run.simulated }
    };
    let (array, mut found) = (ArrayTask::number(id), Vec::new());
    let mut listed_cluster = None;
    if let Some(array) = array
        && let Some(task) = app.store.latest_task(array, None).await?
    {
        found.push(hit(&task, &format!("Array {array}"), frame.array_url(array, &task.cluster)));
        listed_cluster = Some(task.cluster);
    }
    for StoredJob { job, .. } in app.store.jobs_with_id(id, MOST_HITS).await? {
        match job.task().filter(|task| Some(task.array) == array) {
            Some(_) if listed_cluster.as_ref() == Some(&job.cluster) => {}
            Some(task) => found.push(hit(&job, &format!("Array {id}"), frame.array_url(task.array, &job.cluster))),
            None => found.push(hit(&job, job.label(), frame.job_url(&job))),
        }
    }
    Ok(found)
}

fn names(frame: &Frame, title: &'static str, filter: &str, found: Vec<(String, i64)>) -> Hits {
    hits(title, found, |(name, jobs)| Hit {
        url: frame.url("/jobs", &[(filter, &name), EVER]),
        name,
        detail: counted(jobs, "job"),
        health: None,
        simulated: false,
    })
}

fn fabric(
    app: &App,
    frame: &Frame,
    text: &str,
    kind: Option<Kind>,
    is_job: bool,
    mut labels: Vec<(LinkId, String)>,
) -> Found {
    let ranked = app.ranked_links();
    let fabric = &ranked.fabric;
    let links = if Kind::Link.is_in(kind) { fabric.links_named(text) } else { Vec::new() };
    let mut found = fabric.look_up(&app.cache.read().seen, text);
    if !links.is_empty() {
        // "n01 mlx5_0" also reads as a list of two hosts.
        found = Matches { switches: found.switches, ..Matches::default() };
    }
    if is_job || !(links.is_empty() && found.hosts.is_empty() && found.switches.is_empty() && found.ports.is_empty()) {
        labels.retain(|(_, label)| label.eq_ignore_ascii_case(text));
    } else if !labels.iter().any(|(_, label)| label.eq_ignore_ascii_case(text)) {
        found = Matches { unknown_hosts: found.unknown_hosts, ..fabric.names_with(text) };
    }
    found.hosts.retain(|_| Kind::Host.is_in(kind));
    found.switches.retain(|_, _| Kind::Switch.is_in(kind));
    found.ports.retain(|_| Kind::Link.is_in(kind));
    let labels: HashMap<LinkId, String> = labels.into_iter().collect();
    let labelled = fabric.links.iter().enumerate().filter_map(|(index, link)| Some((index, labels.get(&link.id)?)));
    let mut health: Vec<Option<Health>> = vec![None; fabric.links.len()];
    ranked.links.iter().for_each(|(index, judged)| health[*index] = Some(judged.health));
    let worst = |links: &[LinkIndex]| links.iter().filter_map(|index| health[*index]).min();
    let hit = |name, url, detail, links: &[LinkIndex]| Hit {
        name,
        url,
        detail,
        health: worst(links),
        simulated: links.iter().any(|index| fabric.links[*index].simulated),
    };
    let mut hosts = Vec::from_iter(found.hosts);
    hosts.sort_by_cached_key(|host| worst(fabric.links_of_host(host)));
    let groups = vec![
        hits(HOSTS, hosts, |host| {
            let links = fabric.links_of_host(&host);
            hit(host.clone(), frame.host_url(&host), counted(links.len(), "link"), links)
        }),
        hits("Switches", found.switches, |(node, name)| {
            hit(name, frame.switch_url(&node.to_string()), node.to_string(), fabric.links_of_switch(node))
        }),
        hits("Ports", found.ports, |(index, end)| {
            let link = &fabric.links[index];
            hit(link.ends[end].end.to_string(), frame.link_url(link.id), link.name(), &[index])
        }),
        hits("Links", links, |index| {
            let link = &fabric.links[index];
            hit(fabric.link_label(link), frame.link_url(link.id), link.id.to_string(), &[index])
        }),
        hits("Labels and serial numbers", labelled, |(index, label)| {
            let link = &fabric.links[index];
            hit(label.clone(), frame.link_url(link.id), fabric.link_label(link), &[index])
        }),
    ];
    // Array tasks, as in 5100_[3-9], look like a hostlist.
    let has_unknown_hosts = !found.unknown_hosts.is_empty() && !is_job;
    Found { groups, unknown_hosts: has_unknown_hosts.then(|| Hostlist::fold(&found.unknown_hosts)) }
}
