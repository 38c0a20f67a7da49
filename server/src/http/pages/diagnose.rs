//! `/diagnose`: a log that is pasted into a form or sent as the body, or several files. Nothing is stored.

use fabricwatch_core::model::Hostlist;
use std::io;
use std::io::Read;
use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::{FromRequest, Request, State};
use axum::http::{StatusCode, header};
use axum::response::Html;
use fabricwatch_core::logs::LogFacts;
use fabricwatch_core::model::{Confidence, Time, Verdict};
use fabricwatch_core::verdict;
use fabricwatch_core::verdict::Diagnosis;
use fabricwatch_web::{Frame, PastePage};
use serde::Deserialize;
use tokio::runtime::Handle;
use tokio::sync::Semaphore;

use super::render;
use super::request::PageRequest;
use crate::http::api::job_logs::MAX_LOG_BYTES;
use crate::http::extract::{BlockingBody, Form, Limited, Query};
use crate::http::{HttpError, HttpResult};
use crate::services::App;
use crate::services::jobs::dropped_files::{Files, Reading, Unreadable};
use crate::services::jobs::loose_log;
use crate::services::jobs::loose_log::{Circumstances, LooseLog};

/// Limits concurrent uploads: each holds a thread until it ends.
static READINGS: Semaphore = Semaphore::const_new(4);

/// A dump and two files of output for each of 4,096 ranks, and room to spare.
const MOST_FILES: usize = 16_384;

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
    let boundary = kind.and_then(|kind| multer::parse_boundary(String::from_utf8_lossy(kind)).ok());
    let one = |name: &str, log: Box<dyn Read + Send>| {
        let name = shortened(name);
        move |files: &mut Files| {
            files.add(&name, log);
            Ok(())
        }
    };
    let diagnosis = if kind.is_some_and(|kind| kind.starts_with(b"application/x-www-form-urlencoded")) {
        let Form(mut fields) = Form::<Fields>::from_request(request, &()).await?;
        let log = io::Cursor::new(std::mem::take(&mut fields.log));
        diagnose(&app, &fields, one(&fields.name, Box::new(log))).await?
    } else if let Some(boundary) = boundary {
        let body = Limited::new(request, MAX_LOG_BYTES)?;
        diagnose(&app, &in_query, |files| read_parts(body, boundary, files)).await?
    } else {
        let body = BlockingBody::new(Limited::new(request, MAX_LOG_BYTES)?).await?;
        diagnose(&app, &in_query, one(&in_query.name, Box::new(body))).await?
    };
    render(&PastePage { frame: Frame { simulated: diagnosis.simulated, ..frame }, diagnosis: Some(diagnosis) })
}

async fn diagnose(
    app: &Arc<App>,
    fields: &Fields,
    read: impl FnOnce(&mut Files) -> HttpResult<()> + Send + 'static,
) -> HttpResult<Diagnosis> {
    let circumstances = fields.circumstances()?;
    let turn = READINGS.acquire().await.map_err(anyhow::Error::from)?;
    let Reading { facts, excerpts, tools, unread } = tokio::task::spawn_blocking(move || {
        let (_turn, mut files) = (turn, Files::new(MAX_LOG_BYTES as u64));
        read(&mut files)?;
        files.finish().map_err(|why| match why {
            Unreadable::Binary => HttpError::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, why.to_string()),
            _ => HttpError::bad_request(why.to_string()),
        })
    })
    .await??;
    let mut diagnosis = verdict::log::alone(&facts);
    if let Some(audit) = tools.instead_of(&diagnosis) {
        let mut diagnosis = audit.diagnosis();
        diagnosis.missing.splice(0..0, unread);
        return Ok(diagnosis);
    }
    // With no time, or with hosts of another site, what this server saw belongs to some other job.
    let is_dated = diagnosis.first_error.is_some_and(|first| facts.errors[first..].iter().any(|it| it.time.is_some()));
    if circumstances.at.is_some() || is_dated && (circumstances.nodes.is_some() || knows_a_host(app, &facts)) {
        let weighed = loose_log::diagnose(app, LooseLog { excerpts, line_ups: facts.line_ups, circumstances }).await?;
        diagnosis = Diagnosis { call_site: diagnosis.call_site, ..weighed };
    }
    tools.add_to(&mut diagnosis);
    if diagnosis.verdict == Verdict::NoFaultFound && !unread.is_empty() {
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
            nodes: (nodes.map(Hostlist::parse_for_a_job).transpose())
                .map_err(|why| HttpError::bad_request(format!("the hosts are not a valid hostlist: {why}")))?,
            ..Circumstances::default()
        })
    }
}

/// Gives the next chunk of a part to a thread that may block.
struct BlockingPart {
    part: multer::Field<'static>,
    held: io::Cursor<Bytes>,
}

impl Read for BlockingPart {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.held.position() == self.held.get_ref().len() as u64 {
            match Handle::current().block_on(self.part.chunk()).map_err(io::Error::other)? {
                Some(bytes) => self.held = io::Cursor::new(bytes),
                None => return Ok(0),
            }
        }
        self.held.read(buffer)
    }
}

/// Reads each part of a multipart body as a file, as it arrives.
fn read_parts(body: Limited, boundary: String, files: &mut Files) -> HttpResult<()> {
    let chunks = futures_util::stream::try_unfold(body, |mut body| async {
        let bytes = body.next().await.map_err(|refusal| io::Error::other(refusal.message))?;
        // multer takes all that is ready, so a fast sender would have it hold the whole body.
        tokio::task::yield_now().await;
        io::Result::Ok(bytes.map(|bytes| (bytes, body)))
    });
    let mut parts = multer::Multipart::new(chunks, boundary);
    let refusal = |why: multer::Error| HttpError::bad_request(format!("the files could not be read: {why}"));
    for _ in 0..=MOST_FILES {
        let Some(part) = Handle::current().block_on(parts.next_field()).map_err(refusal)? else { return Ok(()) };
        let name = shortened(part.file_name().unwrap_or_default());
        files.add(&name, BlockingPart { part, held: io::Cursor::default() });
    }
    Err(HttpError::bad_request(format!("there are more than {MOST_FILES} files: use fabricwatch diagnose")))
}

fn shortened(name: &str) -> String {
    name.chars().take(255).collect()
}
