//! Signs as the Standard Webhooks specification says.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

const KEY_BYTES: std::ops::RangeInclusive<usize> = 24..=64;

pub struct SigningKey(Hmac<Sha256>);

impl std::str::FromStr for SigningKey {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<SigningKey, &'static str> {
        let encoded = text.strip_prefix("whsec_").unwrap_or(text).trim_end_matches('=');
        let key = STANDARD_NO_PAD.decode(encoded).ok().filter(|key| KEY_BYTES.contains(&key.len()));
        key.and_then(|key| Hmac::new_from_slice(&key).ok()).map(SigningKey).ok_or(
            "a secret is whsec_ and the base64 of 24 to 64 random bytes, as from: echo whsec_$(openssl rand -base64 32)",
        )
    }
}

/// The value of `webhook-signature`, with one signature for each key.
pub fn sign(keys: &[SigningKey], id: &str, seconds: i64, body: &str) -> String {
    let signature = |SigningKey(key): &SigningKey| {
        let mac = key.clone().chain_update(format!("{id}.{seconds}.")).chain_update(body);
        format!("v1,{}", STANDARD.encode(mac.finalize().into_bytes()))
    };
    keys.iter().map(signature).collect::<Vec<_>>().join(" ")
}

/// The value of `webhook-id`: a hash of `facts`, which must identify the message uniquely.
pub fn message_id(facts: &[&str]) -> String {
    format!("msg_{:.32}", crate::platform::secrets::hash(&facts.join("\n")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_public_test_vector_matches() {
        let key = "whsec_C2FVsBQIhrscChlQIMV+b5sSYspob7oD".parse().unwrap();
        let body = r#"{"email":"test@example.com","username":"test_user"}"#;
        let signature = sign(&[key], "msg_27UH4WbU6Z5A5EzD8u03UvzRbpk", 1_649_367_553, body);
        assert_eq!(signature, "v1,tZ1I4/hDygAJgO5TYxiSd6Sd0kDW6hPenDe+bTa3Kkw=");
    }
}
