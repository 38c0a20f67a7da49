//! `fabricwatch token`

use anyhow::{Context, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use fabricwatch_core::model::Role;
use fabricwatch_store::Store;
use reqwest::Method;

use super::client::ServerOption;
use super::output::{self, PLAIN, Table};
use crate::platform::Clock;
use crate::services::ServiceResult;
use crate::services::access::{self, CertificateAuthority, CreatedToken, NewToken, TokenSummary, Tokens};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Make a token and print it, this once
    Create {
        /// What it may do
        #[arg(long, value_parser = role_parser())]
        role: Role,
        /// What it is for, such as "grafana". For the user role, a login name or namespace/NAME
        #[arg(long, default_value = "", hide_default_value = true)]
        name: String,
        #[command(flatten)]
        place: Place,
    },
    /// List the valid tokens, without their secrets
    List(Place),
    /// End a token and its logins, on every server of the database
    Revoke {
        /// As `token list` shows it
        id: String,
        #[command(flatten)]
        place: Place,
    },
}

#[derive(clap::Args)]
struct Place {
    #[command(flatten)]
    server: ServerOption,
    /// Work in this database, which needs no server and no admin token. With no URL, that of FABRICWATCH_DATABASE or
    /// FABRICWATCH_DATABASE_FILE
    #[arg(long, value_name = "URL")]
    database: Option<Option<String>>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    match args.action {
        Action::Create { role, name, place } => {
            let created = place.create(NewToken { role, name })?;
            if place.json {
                return output::print_json(&created);
            }
            eprintln!("This {} token has the id {}. It will not be shown again.", role.as_str(), created.id);
            output::write(&format!("{}\n", created.token))
        }
        Action::List(place) => match place.list()? {
            items if place.json => output::print_json(&serde_json::json!({"total": items.len(), "items": items})),
            items => print_table(&items),
        },
        Action::Revoke { id, place } => match place.revoke(&id)? {
            revoked if place.json => output::print_json(&revoked),
            revoked => output::write(&format!("Revoked the {} token {}.\n", revoked.role.as_str(), revoked.id)),
        },
    }
}

impl Place {
    fn create(&self, new: NewToken) -> anyhow::Result<CreatedToken> {
        if self.database.is_some() {
            return self.in_database(async |tokens, store| tokens.create(store, new, Clock::System.now()).await);
        }
        let client = self.server.client("admin")?;
        client.send(client.request(Method::POST, "/api/v1/tokens").json(&new)).with_context(|| client.origin())
    }

    fn list(&self) -> anyhow::Result<Vec<TokenSummary>> {
        if self.database.is_some() {
            return self.in_database(async |tokens, store| Ok(tokens.refresh(store).await.map(|()| tokens.list())?));
        }
        Ok(self.server.client("admin")?.list("tokens")?.1)
    }

    fn revoke(&self, id: &str) -> anyhow::Result<TokenSummary> {
        access::check_id(id)?;
        if self.database.is_some() {
            return self.in_database(async |tokens, store| tokens.revoke(store, id).await);
        }
        let client = self.server.client("admin")?;
        client.send(client.request(Method::DELETE, &format!("/api/v1/tokens/{id}"))).with_context(|| client.origin())
    }

    fn in_database<T>(&self, work: impl AsyncFnOnce(&Tokens, &Store) -> ServiceResult<T>) -> anyhow::Result<T> {
        let url = match (self.database.clone().flatten(), std::env::var_os("FABRICWATCH_DATABASE_FILE")) {
            (Some(url), _) => url,
            (None, Some(file)) => super::database::read_url(file.as_ref())?,
            (None, None) => {
                std::env::var("FABRICWATCH_DATABASE").context("give --database a URL, or set FABRICWATCH_DATABASE")?
            }
        };
        // A mistyped path would make a new database, and a token that no server knows.
        if let Some(path) = url.strip_prefix("sqlite://") {
            ensure!(std::fs::exists(path).with_context(|| path.to_owned())?, "there is no database {path}");
        }
        tokio::runtime::Runtime::new()?.block_on(async {
            let store = Store::open(&url).await?;
            let outcome = async {
                let pin = CertificateAuthority::stored(&store).await?.map(|authority| authority.pin());
                work(&Tokens::with_pin(pin), &store).await
            }
            .await;
            store.close().await;
            Ok(outcome?)
        })
    }
}

fn print_table(tokens: &[TokenSummary]) -> anyhow::Result<()> {
    let mut table = Table::new(["ID", "ROLE", "CREATED", "NAME"]);
    for TokenSummary { id, role, name, created } in tokens {
        let created = created.map_or_else(|| "-".into(), output::local_time);
        table.row(PLAIN, [id.clone(), role.as_str().into(), created, name.clone()]);
    }
    output::print(&table.lines())
}

fn role_parser() -> impl TypedValueParser<Value = Role> {
    PossibleValuesParser::new(Role::ALL.map(Role::as_str)).try_map(|name| serde_json::from_value(name.into()))
}
