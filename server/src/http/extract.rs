//! Reads a request's query, path and body, and names the cause of each refusal.

use std::io::{self, Read};
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use fabricwatch_core::model::{Span, Time};
use fabricwatch_store::Page;
use http_body_util::BodyExt;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use utoipa::IntoParams;

use super::{HttpError, HttpResult};

const MAX_PAGE: u32 = 1000;
/// Room for a pasted log.
pub const MOST_FORM_BYTES: usize = 16 << 20;
/// A sender that stops or trickles in the middle of a body must not hold its connection and memory for ever.
const BODY_SILENCE: Duration = Duration::from_secs(30);
/// Each byte received adds this much to the body's remaining time, up to `BODY_SILENCE`.
const TIME_PER_BYTE: Duration = Duration::from_millis(1);

pub struct Query<T>(pub T);

impl<S: Sync, T: DeserializeOwned> FromRequestParts<S> for Query<T> {
    type Rejection = HttpError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> HttpResult<Self> {
        let query = axum::extract::Query::try_from_uri(&parts.uri);
        let cause = |rejection| {
            format!(
                "a parameter is wrong: {}",
                anyhow::Error::from(rejection).chain().nth(1).map(ToString::to_string).unwrap_or_default()
            )
        };
        query.map(|query| Query(query.0)).map_err(|rejection| HttpError::bad_request(cause(rejection)))
    }
}

/// A form's fields. The login middleware has checked its `csrf`.
pub struct Form<T>(pub T);

impl<T: DeserializeOwned> Form<T> {
    pub async fn within(request: Request, limit: usize) -> HttpResult<Self> {
        let fields = serde_urlencoded::from_bytes(&Limited::new(request, limit)?.bytes().await?);
        fields.map(Form).map_err(|error| HttpError::bad_request(format!("cannot read the form: {error}")))
    }
}

impl<S: Sync, T: DeserializeOwned> FromRequest<S> for Form<T> {
    type Rejection = HttpError;

    async fn from_request(request: Request, _: &S) -> HttpResult<Self> {
        Form::within(request, MOST_FORM_BYTES).await
    }
}

/// The route's one parameter.
pub struct Id(pub String);

impl<S: Send + Sync> FromRequestParts<S> for Id {
    type Rejection = HttpError;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> HttpResult<Self> {
        let path = axum::extract::Path::<String>::from_request_parts(parts, state).await;
        let id = path.map_err(|rejection| HttpError::bad_request(rejection.body_text()))?.0;
        fabricwatch_core::wire::check::name("id", &id).map_err(HttpError::bad_request)?;
        Ok(Id(id))
    }
}

/// The query that a [`Page`] is read from.
#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Paging {
    /// The most items to give.
    #[param(maximum = 1000, default = 1000)]
    limit: Option<u32>,
    /// How many items to skip.
    offset: Option<u32>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Period {
    /// The period's start.
    pub from: Option<Time>,
    /// Its end.
    pub to: Option<Time>,
}

impl Period {
    pub fn span(&self) -> HttpResult<Span> {
        let span = Span { from: self.from.unwrap_or(Time(i64::MIN)), to: self.to.unwrap_or(Time(i64::MAX)) };
        if span.to < span.from { Err(HttpError::bad_request("from is later than to")) } else { Ok(span) }
    }
}

/// The page that a request asks for.
pub struct Paged(pub Page);

impl<S: Sync> FromRequestParts<S> for Paged {
    type Rejection = HttpError;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> HttpResult<Self> {
        let Query(asked) = Query::<Paging>::from_request_parts(parts, state).await?;
        match asked.limit.unwrap_or(MAX_PAGE) {
            limit @ ..=MAX_PAGE => Ok(Paged(Page { limit, offset: asked.offset.unwrap_or(0) })),
            _ => Err(HttpError::bad_request(format!("limit is at most {MAX_PAGE}: use offset for the rest"))),
        }
    }
}

/// A body that is refused once it is past `limit` bytes, counted after decompression.
pub struct Limited {
    body: Body,
    limit: usize,
    read: usize,
    patience: Duration,
}

impl Limited {
    pub fn new(request: Request, limit: usize) -> HttpResult<Limited> {
        let stated =
            request.headers().get(header::CONTENT_LENGTH).and_then(|value| value.to_str().ok()?.parse::<usize>().ok());
        let mut body = request.into_body();
        if stated.is_some_and(|length| length > limit) {
            // Drain the body: many clients send all of it before reading the response, and would see only a broken
            // pipe.
            let discard = async move { while let Some(Ok(_)) = body.frame().await {} };
            tokio::spawn(tokio::time::timeout(Duration::from_secs(5), discard));
            return Err(too_large(limit));
        }
        Ok(Limited { body, limit, read: 0, patience: BODY_SILENCE })
    }

    pub async fn next(&mut self) -> HttpResult<Option<Bytes>> {
        let began = tokio::time::Instant::now();
        let frame = tokio::time::timeout(self.patience, self.body.frame()).await;
        let frame =
            frame.map_err(|_| HttpError::new(StatusCode::REQUEST_TIMEOUT, "the body stopped before its end"))?;
        let frame =
            frame.transpose().map_err(|error| HttpError::bad_request(format!("cannot read the body: {error}")))?;
        let bytes = frame.map(|frame| frame.into_data().unwrap_or_default());
        let length = bytes.as_ref().map_or(0, Bytes::len);
        let earned = TIME_PER_BYTE * length.try_into().unwrap_or(u32::MAX);
        self.patience = BODY_SILENCE.min(self.patience.saturating_sub(began.elapsed()) + earned);
        self.read += length;
        if self.read > self.limit { Err(too_large(self.limit)) } else { Ok(bytes) }
    }

    pub async fn bytes(mut self) -> HttpResult<Vec<u8>> {
        let mut all = Vec::new();
        while let Some(bytes) = self.next().await? {
            all.extend_from_slice(&bytes);
        }
        Ok(all)
    }

    /// Parses the body as JSON whatever its content type, since `curl -d` labels it as a form.
    pub async fn json<T: DeserializeOwned>(self) -> HttpResult<T> {
        parse_json(&self.bytes().await?)
    }

    /// As `json`, but an empty body gives the default value.
    pub async fn json_or_default<T: DeserializeOwned + Default>(self) -> HttpResult<T> {
        let bytes = self.bytes().await?;
        if bytes.is_empty() { Ok(T::default()) } else { parse_json(&bytes) }
    }
}

/// A body for a thread that may block, so that a log is never held whole.
pub struct BlockingBody {
    /// `None` once the body has ended.
    body: Option<Limited>,
    held: io::Cursor<Bytes>,
    runtime: tokio::runtime::Handle,
    /// Why the body did not arrive whole.
    pub failure: Option<HttpError>,
}

impl BlockingBody {
    const READ_AHEAD: usize = 1 << 20;

    /// Waits for the body's start first, so that a slow sender of a short body holds no thread.
    pub async fn new(body: Limited) -> HttpResult<BlockingBody> {
        let (mut body, mut start) = (Some(body), Vec::new());
        while let Some(unread) = body.as_mut().filter(|_| start.len() < BlockingBody::READ_AHEAD) {
            match unread.next().await? {
                Some(bytes) => start.extend_from_slice(&bytes),
                None => body = None,
            }
        }
        let (held, runtime) = (io::Cursor::new(start.into()), tokio::runtime::Handle::current());
        Ok(BlockingBody { body, held, runtime, failure: None })
    }
}

impl Read for BlockingBody {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.held.position() == self.held.get_ref().len() as u64 {
            let Some(body) = &mut self.body else { return Ok(0) };
            match self.runtime.block_on(body.next()) {
                Ok(Some(bytes)) => self.held = io::Cursor::new(bytes),
                Ok(None) => self.body = None,
                Err(error) => return Err(io::Error::other(self.failure.insert(error).message.clone())),
            }
        }
        self.held.read(buffer)
    }
}

pub fn parse_json<T: DeserializeOwned>(bytes: &[u8]) -> HttpResult<T> {
    let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    serde_json::from_slice(text).map_err(|error| HttpError::bad_request(format!("the JSON body is wrong: {error}")))
}

fn too_large(limit: usize) -> HttpError {
    let size = if limit < 1 << 20 { format!("{} KiB", limit >> 10) } else { format!("{} MiB", limit >> 20) };
    HttpError::new(StatusCode::PAYLOAD_TOO_LARGE, format!("the body is larger than this route's limit of {size}"))
}

#[cfg(test)]
mod tests {
    use futures_util::{StreamExt, stream};

    use super::*;

    #[tokio::test]
    async fn a_body_that_trickles_is_given_up() {
        let drip = async |()| {
            tokio::time::sleep(10 * TIME_PER_BYTE).await;
            std::io::Result::Ok("x")
        };
        let body = Body::from_stream(stream::repeat(()).then(drip));
        let limited = Limited { body, limit: 1000, read: 0, patience: 50 * TIME_PER_BYTE };
        assert_eq!(limited.bytes().await.unwrap_err().status, StatusCode::REQUEST_TIMEOUT);
    }

    #[tokio::test]
    async fn a_body_that_flows_earns_time_up_to_a_limit() {
        let mut limited = Limited { body: vec![0; 1 << 20].into(), limit: 1 << 20, read: 0, patience: TIME_PER_BYTE };
        limited.next().await.unwrap();
        assert_eq!(limited.patience, BODY_SILENCE);
    }
}
