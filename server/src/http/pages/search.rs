//! `/search`

use std::collections::HashMap;
use std::sync::Arc;

use axum::extract::State;
use axum::response::{IntoResponse, Redirect, Response};
use fabricwatch_core::links::LinkIndex;
use fabricwatch_core::model::{ArrayTask, Health, Hostlist, Job};
use fabricwatch_store::StoredJob;
use fabricwatch_web::{Frame, Hit, Hits, SearchPage, counted};

use super::render;
use super::request::PageRequest;
use crate::http::{HttpError, HttpResult};
use crate::services::App;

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
    let mut groups = vec![jobs(&app, &frame, &text).await?];
    // If the text is a job id, skip substring matches: almost any number is part of some host's name.
    let is_job = !groups[0].shown.is_empty();
    let in_fabric = {
        let (app, frame, text) = (app.clone(), frame.clone(), text.clone());
        tokio::task::spawn_blocking(move || fabric(&app, &frame, &text, is_job)).await?
    };
    groups.extend(in_fabric.groups);
    if !is_job {
        groups.push(names(&frame, "Users", "user", app.store.users_like(&text, MOST_HITS).await?));
        groups.push(names(&frame, "Programs", "program", app.store.programs_like(&text, MOST_HITS).await?));
    }
    groups.retain(|group| group.total > 0);
    if let ([Hits { total: 1, shown, .. }], None) = (&groups[..], &in_fabric.unknown_hosts) {
        return Ok(Redirect::to(&shown[0].url).into_response());
    }
    frame.simulated = groups.iter().flat_map(|group| &group.shown).any(|hit| hit.simulated);
    Ok(render(&SearchPage { frame, text, groups, unknown_hosts: in_fabric.unknown_hosts })?.into_response())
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

struct InFabric {
    groups: [Hits; 3],
    unknown_hosts: Option<String>,
}

fn fabric(app: &App, frame: &Frame, text: &str, is_job: bool) -> InFabric {
    let ranked = app.ranked_links();
    let fabric = &ranked.fabric;
    let mut found = fabric.look_up(&app.cache.read().seen, text);
    if found.is_empty() && !is_job {
        found = fabric.names_with(text);
    }
    let health: HashMap<LinkIndex, Health> = ranked.links.iter().map(|(index, it)| (*index, it.health)).collect();
    let worst = |links: &[LinkIndex]| links.iter().filter_map(|index| health.get(index)).min().copied();
    let hit = |name, url, detail, links: &[LinkIndex]| Hit {
        name,
        url,
        detail,
        health: worst(links),
        simulated: links.iter().any(|index| fabric.links[*index].simulated),
    };
    let mut hosts = Vec::from_iter(found.hosts);
    hosts.sort_by_cached_key(|host| worst(fabric.links_of_host(host)));
    let groups = [
        hits("Hosts", hosts, |host| {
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
    ];
    // Array tasks, as in 5100_[3-9], look like a hostlist.
    let has_unknown_hosts = !found.unknown_hosts.is_empty() && !is_job;
    InFabric { groups, unknown_hosts: has_unknown_hosts.then(|| Hostlist::fold(&found.unknown_hosts)) }
}
