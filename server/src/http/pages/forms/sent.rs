//! Reads a form's fields, and passes the request on as if they had not been read.

use std::convert::Infallible;
use std::sync::Arc;

use axum::body::{Body, Bytes};
use axum::extract::Request;
use axum::http::{HeaderValue, header};

use crate::http::extract::Limited;
use crate::http::pages::request::is_own_path;
use crate::http::{HttpError, HttpResult, csrf};
use crate::platform::secrets;

const URL_ENCODED: &str = "application/x-www-form-urlencoded";
/// The hidden fields of `form.html`.
const PAGE: &str = "back";
const KEY: &str = "once";
const MOST_PARTS: usize = 100;

/// The file that came with a form. Its handler finds it in the request's extensions.
#[derive(Clone)]
pub struct UploadedFile(pub Bytes);

#[derive(Default)]
pub struct SentForm {
    fields: Vec<(String, String)>,
}

impl SentForm {
    /// The request that is returned has its fields URL-encoded, however they came. Any other body is left unread.
    pub async fn read(request: Request, limit: usize) -> HttpResult<(Arc<SentForm>, Request)> {
        let kind =
            request.headers().get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok()).unwrap_or_default();
        let boundary = multer::parse_boundary(kind).ok();
        // Files that are dropped on `/diagnose` are no form, and are read as they arrive.
        let is_form =
            if boundary.is_some() { request.uri().path() != "/diagnose" } else { kind.starts_with(URL_ENCODED) };
        if !is_form {
            return Ok((Arc::default(), request));
        }
        let (mut head, body) = request.into_parts();
        let mut bytes = Limited::new(Request::from_parts(head.clone(), body), limit)?.bytes().await?;
        if let Some(boundary) = boundary {
            let unreadable = |error| HttpError::bad_request(format!("cannot read the form: {error}"));
            let (encoded, file) = parts(bytes, boundary).await.map_err(unreadable)?;
            bytes = encoded.into();
            head.headers.insert(header::CONTENT_TYPE, HeaderValue::from_static(URL_ENCODED));
            head.headers.remove(header::CONTENT_LENGTH);
            if let Some(file) = file {
                head.extensions.insert(file);
            }
        }
        let fields = url::form_urlencoded::parse(&bytes).take(MOST_PARTS);
        let sent = Arc::new(SentForm { fields: fields.map(|(key, value)| (key.into(), value.into())).collect() });
        head.extensions.insert(sent.clone());
        Ok((sent, Request::from_parts(head, Body::from(bytes))))
    }

    fn field(&self, name: &str) -> Option<&str> {
        self.fields.iter().find(|(key, value)| key == name && !value.is_empty()).map(|(_, value)| value.as_str())
    }

    /// The address of the page that the form was on.
    pub fn page(&self) -> Option<&str> {
        self.field(PAGE).filter(|page| is_own_path(page))
    }

    pub fn typed(&self) -> Vec<(String, String)> {
        self.fields.iter().filter(|(key, _)| ![csrf::FIELD, PAGE, KEY].contains(&key.as_str())).cloned().collect()
    }

    /// Equal for two sendings of one page's form with the same content. `None` if no page gave the form a key.
    pub fn hash(&self, action: &str) -> Option<String> {
        self.field(KEY)?;
        Some(secrets::hash(&serde_json::json!([action, self.fields]).to_string()))
    }
}

/// A multipart form's text fields, URL-encoded, and its file.
async fn parts(bytes: Vec<u8>, boundary: String) -> multer::Result<(String, Option<UploadedFile>)> {
    let mut parts = multer::Multipart::new(futures_util::stream::iter([Ok::<_, Infallible>(bytes)]), boundary);
    let (mut fields, mut file) = (Vec::new(), None);
    for _ in 0..MOST_PARTS {
        let Some(part) = parts.next_field().await? else { break };
        match part.file_name() {
            // A browser sends an empty part if no file was chosen.
            Some("") => {}
            Some(_) => file = Some(UploadedFile(part.bytes().await?)),
            None => fields.push((part.name().unwrap_or_default().to_owned(), part.text().await?)),
        }
    }
    Ok((serde_urlencoded::to_string(fields).unwrap_or_default(), file))
}
