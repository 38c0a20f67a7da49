//! Creating, listing and revoking tokens.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Request, State};
use fabricwatch_store::Listing;

use crate::http::HttpResult;
use crate::http::extract::{Id, Limited, Paged, Paging};
use crate::services::App;
use crate::services::access::{CreatedToken, NewToken, TokenSummary};

const MOST_BODY_BYTES: usize = 4 << 10;

/// List the valid tokens, without their secrets
#[utoipa::path(get, path = "/api/v1/tokens", params(Paging), responses((status = OK, body = Listing<TokenSummary>)))]
pub async fn list_tokens(State(app): State<Arc<App>>, Paged(page): Paged) -> HttpResult<Json<Listing<TokenSummary>>> {
    app.tokens.refresh(&app.store).await?;
    Ok(Json(page.of(app.tokens.list(), |token| token)))
}

/// Create a token
///
/// Only its hash is kept, so this answer is the only place to get it.
#[utoipa::path(post, path = "/api/v1/tokens", request_body = NewToken, responses((status = OK, body = CreatedToken)))]
pub async fn create_token(State(app): State<Arc<App>>, request: Request) -> HttpResult<Json<CreatedToken>> {
    let new = Limited::new(request, MOST_BODY_BYTES)?.json().await?;
    let created = app.tokens.create(&app.store, new, app.clock.now()).await?;
    tracing::info!("created the {} token {}", created.role.as_str(), created.id);
    Ok(Json(created))
}

/// Revoke a token, and end its logins
#[utoipa::path(
    delete,
    path = "/api/v1/tokens/{id}",
    params(("id" = String, Path, description = "The token's id")),
    responses(
        (status = OK, body = TokenSummary),
        (status = CONFLICT, description = "It is the last admin token, or comes from the server's environment or files")
    )
)]
pub async fn revoke_token(State(app): State<Arc<App>>, Id(id): Id) -> HttpResult<Json<TokenSummary>> {
    let revoked = app.tokens.revoke(&app.store, &id).await?;
    tracing::info!("revoked the {} token {}", revoked.role.as_str(), revoked.id);
    Ok(Json(revoked))
}
