//! What the commands that list things share.

use anyhow::Context;
use reqwest::Method;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::client::{Client, ServerOption};
use super::output::{self, DIM, Line, PLAIN};

const LONGEST_PAGE: usize = 1000;

#[derive(clap::Args)]
pub struct ListOptions {
    /// List at most this many
    #[arg(long, short = 'n', value_name = "N", default_value_t = 50)]
    limit: usize,
    /// List them all
    #[arg(long, conflicts_with = "limit")]
    all: bool,
    /// Print JSON, as the API gives it
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub server: ServerOption,
}

/// A page of results. Items stay raw JSON, so that `--json` also prints a newer server's keys.
#[derive(Default, Serialize, Deserialize)]
struct Listed {
    total: usize,
    items: Vec<Value>,
}

impl ListOptions {
    /// Prints the list at `/api/v1/{things}`.
    pub fn print<T: DeserializeOwned>(
        &self,
        things: &str,
        filter: &impl Serialize,
        table: impl FnOnce(&[T]) -> Vec<Line>,
    ) -> anyhow::Result<()> {
        let client = self.server.client("read")?;
        let failure = || format!("{} gave no list of {things}", client.origin());
        let listed = self.fetch(&client, things, filter).with_context(failure)?;
        if self.json {
            return output::print_json(&listed);
        }
        if listed.total == 0 {
            return output::print(&[Line::new(PLAIN, &format!("No {things} found."))]);
        }
        let items: Vec<T> = serde_json::from_value(listed.items.into()).with_context(failure)?;
        let mut lines = table(&items);
        if items.len() < listed.total {
            lines.push(Line::new(DIM, &format!("{} of {} {things}; --all lists the rest.", items.len(), listed.total)));
        }
        output::print(&lines)
    }

    fn fetch(&self, client: &Client, things: &str, filter: &impl Serialize) -> anyhow::Result<Listed> {
        let (wanted, mut listed) = (if self.all { usize::MAX } else { self.limit }, Listed::default());
        loop {
            let offset = listed.items.len();
            let request = client.request(Method::GET, &format!("/api/v1/{things}")).query(filter);
            let place = [("offset", offset), ("limit", LONGEST_PAGE.min(wanted - offset))];
            let page: Listed = client.send(request.query(&place))?;
            let is_last = page.items.is_empty() || offset + page.items.len() >= wanted.min(page.total);
            listed.total = page.total;
            listed.items.extend(page.items);
            if is_last {
                return Ok(listed);
            }
        }
    }
}

/// Puts "(simulated)" at the start of a row's text, where it is never cut off.
pub fn marked(is_simulated: bool, text: &str) -> String {
    if is_simulated { format!("(simulated) {text}") } else { text.into() }
}
