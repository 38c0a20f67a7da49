//! The end of a token that names the server's CA, so that a client can verify the server before it sends the secret.

use std::fmt;

use sha2::{Digest, Sha256};

/// Needs no quoting in a shell, an environment file or a header.
const MARK: &str = ".ca-";

/// The SHA-256 fingerprint of a CA's certificate. It is displayed as it follows a token's secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CaPin([u8; 32]);

impl CaPin {
    pub fn of(certificate_der: &[u8]) -> CaPin {
        CaPin(Sha256::digest(certificate_der).into())
    }

    /// A token's secret, and its pin if it has one.
    pub fn split(token: &str) -> (&str, Option<CaPin>) {
        let pinned = token
            .rsplit_once(MARK)
            .filter(|(secret, _)| !secret.is_empty())
            .and_then(|(secret, digits)| Some((secret, Some(CaPin(hex::FromHex::from_hex(digits).ok()?)))));
        pinned.unwrap_or((token, None))
    }

    /// Whether the token ends in only a part of a pin, as when it was not copied whole.
    pub fn is_cut_off(token: &str) -> bool {
        let is_hex = |digits: &str| digits.bytes().all(|digit| digit.is_ascii_hexdigit());
        token.rsplit_once(MARK).is_some_and(|(_, digits)| is_hex(digits)) && CaPin::split(token).1.is_none()
    }

    /// The token with this pin, or with none, in place of any that it has.
    pub fn set(token: &str, pin: Option<CaPin>) -> String {
        let (secret, _) = CaPin::split(token);
        pin.map_or_else(|| secret.into(), |pin| format!("{secret}{pin}"))
    }
}

impl fmt::Display for CaPin {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{MARK}{}", hex::encode(self.0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pin_comes_off_a_token_and_leaves_any_secret_whole() {
        let (old, new) = (CaPin::of(b"old"), CaPin::of(b"new"));
        for secret in ["fw_agent_00ff", "my.ca-token", "a.ca-00ff", "base64=="] {
            let token = CaPin::set(secret, Some(old));
            assert_eq!(CaPin::split(secret), (secret, None));
            assert_eq!(CaPin::split(&token), (secret, Some(old)));
            assert_eq!(CaPin::split(&CaPin::set(&token, Some(new))), (secret, Some(new)));
            assert_eq!(CaPin::set(&token, None), secret);
        }
        assert_eq!(CaPin::split(&old.to_string()).1, None, "a pin alone is no token");
    }
}
