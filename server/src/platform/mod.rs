//! What the server takes from its machine: the time, randomness, files and outgoing connections.

mod clock;
pub mod kubernetes;
pub mod oidc;
pub mod secrets;

use std::path::Path;

pub use clock::Clock;

/// The limit for a file of settings or secrets.
const MOST_BYTES: u64 = 1 << 20;

pub fn read_text(path: &Path) -> anyhow::Result<String> {
    use std::io::Read;
    let file = std::fs::File::open(path)?;
    let text = std::io::read_to_string(fabricwatch_core::text::decoded(file).take(MOST_BYTES + 1))?;
    anyhow::ensure!(text.len() as u64 <= MOST_BYTES, "it is longer than {} MiB", MOST_BYTES >> 20);
    Ok(text)
}

pub fn http_client(uses_tls: bool) -> reqwest::ClientBuilder {
    let builder = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none());
    // A host with no CA certificates must still be able to serve.
    let builder = if uses_tls { builder } else { builder.tls_certs_only([]) };
    builder.user_agent(concat!("fabricwatch/", env!("CARGO_PKG_VERSION")))
}
