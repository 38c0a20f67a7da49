//! One error type for every route.

use axum::Json;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use utoipa::ToSchema;

use crate::services::ServiceError;

#[derive(Clone, Debug)]
pub struct HttpError {
    pub status: StatusCode,
    pub message: String,
}

/// The body of every refusal and failure.
#[derive(Serialize, ToSchema)]
pub struct Problem<'a> {
    /// What is wrong, in words.
    error: &'a str,
}

pub type HttpResult<T> = Result<T, HttpError>;

impl HttpError {
    pub fn new(status: StatusCode, message: impl ToString) -> HttpError {
        HttpError { status, message: message.to_string() }
    }

    pub fn bad_request(message: impl ToString) -> HttpError {
        HttpError::new(StatusCode::BAD_REQUEST, message)
    }

    pub fn not_found(message: impl ToString) -> HttpError {
        HttpError::new(StatusCode::NOT_FOUND, message)
    }
}

/// Internal causes go to the log, not to the caller.
impl From<anyhow::Error> for HttpError {
    fn from(error: anyhow::Error) -> HttpError {
        if fabricwatch_store::note_full_disk(&error) {
            return HttpError::new(StatusCode::SERVICE_UNAVAILABLE, fabricwatch_store::DISK_IS_FULL);
        }
        tracing::error!("{error:#}");
        match fabricwatch_store::is_database_error(&error) {
            true => HttpError::new(StatusCode::SERVICE_UNAVAILABLE, "the database failed: the server's log says why"),
            false => HttpError::new(StatusCode::INTERNAL_SERVER_ERROR, "the server failed: its log says why"),
        }
    }
}

impl From<ServiceError> for HttpError {
    fn from(error: ServiceError) -> HttpError {
        match error {
            ServiceError::Invalid(message) => HttpError::bad_request(message),
            ServiceError::NotFound(message) => HttpError::not_found(message),
            ServiceError::Conflict(message) => HttpError::new(StatusCode::CONFLICT, message),
            ServiceError::Failed(cause) => cause.into(),
        }
    }
}

impl From<tokio::task::JoinError> for HttpError {
    fn from(error: tokio::task::JoinError) -> HttpError {
        anyhow::Error::from(error).into()
    }
}

/// As JSON. The error rides along in the extensions, so that a page's route can show it as a page instead.
impl IntoResponse for HttpError {
    fn into_response(self) -> Response {
        let mut response = (self.status, Json(Problem { error: &self.message })).into_response();
        let advice = match self.status {
            StatusCode::UNAUTHORIZED => Some((header::WWW_AUTHENTICATE, "Bearer")),
            StatusCode::SERVICE_UNAVAILABLE => Some((header::RETRY_AFTER, "2")),
            _ => None,
        };
        response.headers_mut().extend(advice.map(|(name, value)| (name, header::HeaderValue::from_static(value))));
        response.extensions_mut().insert(self);
        response
    }
}
