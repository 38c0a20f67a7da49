//! The OpenAPI document: what each handler says of itself, and what holds for all of them.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use fabricwatch_core::model::Role;
use utoipa::openapi::path::{Operation, ParameterIn};
use utoipa::openapi::security::{HttpAuthScheme, HttpBuilder, SecurityRequirement, SecurityScheme};
use utoipa::openapi::{Content, OpenApi, Ref, RefOr, Response, Server};
use utoipa::{OpenApi as _, ToSchema};

use crate::http::error::Problem;
use crate::services::App;

const SCHEME: &str = "token";

#[derive(utoipa::OpenApi)]
#[openapi(components(schemas(Problem)))]
struct Outline;

/// Give this OpenAPI document
#[utoipa::path(get, path = "/api/v1/openapi.json", responses((status = OK, body = Object)))]
pub async fn serve(State(app): State<Arc<App>>) -> Json<OpenApi> {
    let (mut document, base) = (document(), app.settings.base_path());
    document.servers = (!base.is_empty()).then(|| vec![Server::new(base)]);
    Json(document)
}

pub fn document() -> OpenApi {
    let mut document = Outline::openapi();
    for (role, routes) in super::routes_by_role() {
        let mut part = routes.into_openapi();
        for (path, item) in &mut part.paths.paths {
            let methods = [
                ("get", &mut item.get),
                ("put", &mut item.put),
                ("post", &mut item.post),
                ("patch", &mut item.patch),
                ("delete", &mut item.delete),
            ];
            for (method, operation) in methods.into_iter().filter_map(|(method, it)| Some((method, it.as_mut()?))) {
                name(operation, method, path);
                add_responses(operation, role);
                add_role(operation, role);
            }
        }
        document.merge(part);
    }
    let bearer = HttpBuilder::new()
        .scheme(HttpAuthScheme::Bearer)
        .description(Some("Each operation names the role that it needs. An admin token may do everything, and a read token what a metrics or user token may. A user token sees only its own jobs."));
    document.components.get_or_insert_default().add_security_scheme(SCHEME, SecurityScheme::Http(bearer.build()));
    document
}

/// Names an operation by its route: handler names repeat, and renaming a handler must not change generated clients.
fn name(operation: &mut Operation, method: &str, path: &str) {
    let route = path.trim_start_matches("/api/v1");
    let words: Vec<_> = route.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    operation.operation_id = Some(format!("{method}_{}", words.join("_")));
    operation.tags = route.split('/').nth(1).map(|first| vec![first.into()]);
}

fn add_role(operation: &mut Operation, role: Option<Role>) {
    operation.security = Some(role.iter().map(|role| SecurityRequirement::new(SCHEME, [role.as_str()])).collect());
    let needs = role.map_or("Needs no token.".into(), |role| format!("Needs the {} role.", role.as_str()));
    operation.description = Some(format!("{} {needs}", operation.description.take().unwrap_or_default()).trim().into());
}

/// Adds the error responses of the auth middleware and the extractors, unless the handler documents them itself.
fn add_responses(operation: &mut Operation, role: Option<Role>) {
    let parameters = operation.parameters.as_deref().unwrap_or_default();
    let has_id = parameters.iter().any(|it| matches!(it, RefOr::T(it) if it.parameter_in == ParameterIn::Path));
    let has_body = operation.request_body.is_some();
    let refusals = [
        ("400", has_body || !parameters.is_empty(), "A parameter or the body is wrong"),
        ("401", role.is_some(), "The token is missing or unknown"),
        ("403", role.is_some(), "The token has another role"),
        ("404", has_id, "The path names nothing that is known"),
        ("408", has_body, "The body stopped before its end"),
        ("413", has_body, "The body is past its limit"),
        ("415", has_body, "The body's encoding cannot be read"),
        ("429", role.is_some(), "This address has tried too many wrong tokens"),
        ("500", role.is_some(), "The server failed; its log says why"),
        ("503", role.is_some(), "The database failed or is busy; try again after `Retry-After`"),
    ];
    let responses = &mut operation.responses.responses;
    for (status, _, description) in refusals.into_iter().filter(|(_, applies, _)| *applies) {
        responses.entry(status.into()).or_insert_with(|| Response::new(description).into());
    }
    for (status, response) in responses {
        let RefOr::T(response) = response else { continue };
        if !status.starts_with('2') {
            let problem = Content::new(Some(Ref::from_schema_name(Problem::name())));
            response.content.insert("application/json".into(), problem.into());
        } else if response.description.is_empty() {
            response.description = "Success".into();
        }
    }
}
