//! Why a use case refused a request, or failed.

#[derive(Debug, thiserror::Error)]
pub enum ServiceError {
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    NotFound(String),
    /// The request is valid, but not in the present state.
    #[error("{0}")]
    Conflict(String),
    #[error(transparent)]
    Failed(#[from] anyhow::Error),
}

pub type ServiceResult<T> = Result<T, ServiceError>;

impl ServiceError {
    pub fn invalid(message: impl ToString) -> ServiceError {
        ServiceError::Invalid(message.to_string())
    }

    pub fn not_found(message: impl ToString) -> ServiceError {
        ServiceError::NotFound(message.to_string())
    }
}

impl From<tokio::task::JoinError> for ServiceError {
    fn from(error: tokio::task::JoinError) -> ServiceError {
        ServiceError::Failed(error.into())
    }
}

/// Refuses free text that is too long, or holds a NUL. `what` names the field.
pub fn check_text(what: &str, text: &str) -> ServiceResult<()> {
    fabricwatch_core::wire::check::text(what, text).map_err(ServiceError::Invalid)
}
