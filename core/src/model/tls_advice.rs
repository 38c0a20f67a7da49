//! What to do about a failed handshake, for every program that calls a server.

/// What rustls says, and what that means.
const ADVICE: [(&str, &str); 8] = [
    (
        "UnknownIssuer",
        "no trusted CA signed the server's certificate: use a token that ends in the server's CA pin (.ca-...), \
         or give its CA with --ca-file or FABRICWATCH_CA_FILE",
    ),
    (
        "NotThePinnedCa",
        "the server does not have the CA that the token names: copy the token from the server again, \
         or give the CA of its certificate or its proxy's with --ca-file",
    ),
    ("BadSignature", "the server's certificate is from another CA with the same name as the one in --ca-file"),
    ("CaUsedAsEndEntity", "the server shows a CA's own certificate: it needs one with basicConstraints=CA:FALSE"),
    ("not valid for name", "the host in --server must be in the certificate's subjectAltName"),
    ("certificate expired", "renew the server's certificate, or check this host's clock"),
    ("not valid yet", "check this host's clock"),
    ("InvalidContentType", "that port does not speak TLS: use http://, or start the server without --plain-http"),
];

/// The reason, with advice added if it is a TLS error.
pub fn explained(reason: &str) -> String {
    match ADVICE.iter().find(|(sign, _)| reason.contains(sign)) {
        // Cut off the time in seconds that follows, which would make every attempt's reason differ.
        Some((_, advice)) => format!("{}; {advice}", reason.split(": verification time").next().unwrap_or(reason)),
        None => reason.into(),
    }
}
