//! Random secrets and their hashes.

use sha2::{Digest, Sha256};

/// Secrets are long and random, so a fast hash is enough, and comparing hashes leaks nothing through timing.
pub fn hash(secret: &str) -> String {
    hex::encode(Sha256::digest(secret))
}

pub fn random_secret() -> anyhow::Result<String> {
    let mut bytes = [0; 24];
    getrandom::fill(&mut bytes).map_err(|error| anyhow::anyhow!("no randomness: {error}"))?;
    Ok(hex::encode(bytes))
}
