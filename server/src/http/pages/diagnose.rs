//! `/diagnose`: a log that is pasted into a form, or sent as the body. Nothing is stored.

use std::io::{self, Read};
use std::sync::Arc;

use axum::extract::{FromRequest, Request, State};
use axum::http::{StatusCode, header};
use axum::response::Html;
use fabricwatch_core::logs::{Excerpter, Excerpts, LogFacts, Place, Reader, Scope};
use fabricwatch_core::model::{Confidence, Time, Verdict};
use fabricwatch_core::text::{Chunks, Content, IS_BINARY};
use fabricwatch_core::verdict::{self, Diagnosis};
use fabricwatch_web::{Frame, PastePage};
use serde::Deserialize;
use tokio::sync::Semaphore;

use super::render;
use super::request::PageRequest;
use crate::http::api::job_logs::MAX_LOG_BYTES;
use crate::http::extract::{BlockingBody, Form, Limited, Query};
use crate::http::{HttpError, HttpResult};
use crate::services::App;
use crate::services::jobs::loose_log::{self, Circumstances, LooseLog, MAX_EXCERPT_BYTES};

/// Limits concurrent uploads: each holds a thread until it ends.
static READINGS: Semaphore = Semaphore::const_new(4);

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Fields {
    log: String,
    /// The log file's name.
    name: String,
    at: String,
    nodes: String,
}

pub async fn show(PageRequest(frame): PageRequest) -> HttpResult<Html<String>> {
    render(&PastePage { frame, diagnosis: None })
}

pub async fn submit(
    State(app): State<Arc<App>>,
    PageRequest(frame): PageRequest,
    Query(in_query): Query<Fields>,
    request: Request,
) -> HttpResult<Html<String>> {
    let kind = request.headers().get(header::CONTENT_TYPE).map(|value| value.as_bytes());
    let diagnosis = if kind.is_some_and(|kind| kind.starts_with(b"application/x-www-form-urlencoded")) {
        let Form(mut fields) = Form::<Fields>::from_request(request, &()).await?;
        let log = io::Cursor::new(std::mem::take(&mut fields.log));
        diagnose(&app, &fields, log).await?
    } else {
        diagnose(&app, &in_query, BlockingBody::new(Limited::new(request, MAX_LOG_BYTES)?).await?).await?
    };
    render(&PastePage { frame: Frame { simulated: diagnosis.simulated, ..frame }, diagnosis: Some(diagnosis) })
}

async fn diagnose(app: &App, fields: &Fields, log: impl Read + Send + 'static) -> HttpResult<Diagnosis> {
    let (circumstances, name) = (fields.circumstances()?, fields.name.chars().take(255).collect());
    let turn = READINGS.acquire().await.map_err(anyhow::Error::from)?;
    let Reading { facts, excerpts, unread } = tokio::task::spawn_blocking(move || {
        let _turn = turn;
        read(log, name)
    })
    .await??;
    let mut diagnosis = verdict::log::alone(&facts);
    // With no time, or with hosts of another site, what this server saw belongs to some other job.
    let is_dated = diagnosis.first_error.is_some_and(|first| facts.errors[first..].iter().any(|it| it.time.is_some()));
    if circumstances.at.is_some() || is_dated && (circumstances.nodes.is_some() || knows_a_host(app, &facts)) {
        let weighed = loose_log::diagnose(app, LooseLog { excerpts, circumstances }).await?;
        diagnosis = Diagnosis { call_site: diagnosis.call_site, ..weighed };
    }
    if diagnosis.verdict == Verdict::NoFaultFound && unread.is_some() {
        diagnosis.confidence = Confidence::Low;
    }
    diagnosis.missing.splice(0..0, unread);
    Ok(diagnosis)
}

fn knows_a_host(app: &App, facts: &LogFacts) -> bool {
    let fabric = app.cache.read().fabric(app.clock.now());
    loose_log::hosts_named(facts).iter().any(|host| fabric.hosts.resolve(&host).is_some())
}

impl Fields {
    fn circumstances(&self) -> HttpResult<Circumstances> {
        let [at, nodes] = [&self.at, &self.nodes].map(|field| Some(field.trim()).filter(|text| !text.is_empty()));
        // A browser's date field sends no zone, and its label says UTC.
        let at = at.map(|at| format!("{at}Z").parse::<Time>().or_else(|_| at.parse())).transpose();
        Ok(Circumstances {
            at: at.map_err(|why| HttpError::bad_request(format!("the time is wrong: {why}")))?,
            nodes: (nodes.map(str::parse).transpose())
                .map_err(|why| HttpError::bad_request(format!("the hosts are not a valid hostlist: {why}")))?,
            ..Circumstances::default()
        })
    }
}

struct Reading {
    facts: LogFacts,
    excerpts: Excerpts,
    /// Why the log was not read to its end.
    unread: Option<String>,
}

fn read(log: impl Read + Send, file: String) -> HttpResult<Reading> {
    let (mut reader, mut excerpter) = (Reader::default(), Excerpter::new(Scope::Job));
    reader.start(Place { file: file.clone(), line: 1 });
    let mut chunks = Chunks::new(log, MAX_LOG_BYTES as u64);
    for chunk in &mut chunks {
        reader.feed(&chunk);
        excerpter.feed(&chunk);
    }
    match (chunks.error, chunks.content) {
        (error, Content::Text) => {
            let unread = error.map(|why| format!("The log could be read only in part: {why}."));
            let mut excerpts = Excerpts::default();
            excerpts.add(&file, excerpter.finish(), MAX_EXCERPT_BYTES);
            Ok(Reading { excerpts, facts: reader.finish(), unread })
        }
        (_, Content::Binary) => Err(HttpError::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, format!("this {IS_BINARY}"))),
        (Some(why), _) => Err(HttpError::bad_request(format!("the log could not be read: {why}"))),
        (None, _) => Err(HttpError::bad_request("the log is empty")),
    }
}
