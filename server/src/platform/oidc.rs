//! OpenID Connect's code flow with PKCE, as a client.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use fabricwatch_core::model::{MINUTE, SECOND, Time};
use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{Algorithm, DecodingKey, Validation};
use reqwest::{Client, RequestBuilder, header};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};
use url::{Host, Url, form_urlencoded};

use super::{read_text, secrets};

pub struct Provider<'a> {
    pub issuer: &'a str,
    pub client_id: &'a str,
    pub secret_file: Option<&'a Path>,
    pub ca_file: Option<&'a Path>,
    pub user_claim: &'a str,
    pub groups_claim: &'a str,
}

/// Who signed on. A session stores this.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Account {
    pub name: String,
    pub email: Option<String>,
    pub groups: Vec<String>,
}

/// One sign-on in progress. All its values come from a secret in the browser's cookie, so any server can finish it.
pub struct Attempt<'a> {
    pub secret: &'a str,
    pub callback: String,
}

impl Attempt<'_> {
    fn value(&self, purpose: &str) -> String {
        secrets::hash(&format!("{purpose} {}", self.secret))
    }

    pub fn state(&self) -> String {
        self.value("state")
    }
}

#[derive(Deserialize)]
struct Endpoints {
    issuer: String,
    authorization_endpoint: String,
    token_endpoint: String,
    jwks_uri: String,
    userinfo_endpoint: Option<String>,
    #[serde(default)]
    scopes_supported: Vec<String>,
}

/// Whether nobody on the network can read what is sent there.
pub fn is_protected(url: &Url) -> bool {
    let is_loopback = |host| match host {
        Host::Domain(name) => name == "localhost",
        Host::Ipv4(address) => address.is_loopback(),
        Host::Ipv6(address) => address.is_loopback(),
    };
    url.scheme() == "https" || url.scheme() == "http" && url.host().is_some_and(is_loopback)
}

fn protected(address: &str) -> anyhow::Result<Url> {
    Url::parse(address).ok().filter(is_protected).with_context(|| format!("{address:.200} is no https:// URL"))
}

async fn fetch<T: DeserializeOwned>(request: RequestBuilder) -> anyhow::Result<T> {
    let response = request.timeout(Duration::from_secs(10)).send().await?;
    let (status, url) = (response.status(), response.url().clone());
    if !status.is_success() {
        let refusal: Value = response.json().await.unwrap_or_default();
        bail!("{url} answered {status}: {:.100}", refusal["error"].as_str().unwrap_or("no reason"));
    }
    response.json().await.with_context(|| format!("cannot read the answer of {url}"))
}

impl Provider<'_> {
    async fn discover(&self) -> anyhow::Result<(Client, Endpoints)> {
        let mut client = super::http_client(self.issuer.starts_with("https:"));
        if let Some(file) = self.ca_file {
            let pem = read_text(file).with_context(|| format!("cannot read {}", file.display()))?;
            client = client.tls_certs_only(reqwest::Certificate::from_pem_bundle(pem.as_bytes())?);
        }
        let (client, root) = (client.build()?, self.issuer.trim_end_matches('/'));
        let endpoints: Endpoints = fetch(client.get(format!("{root}/.well-known/openid-configuration"))).await?;
        ensure!(endpoints.issuer.trim_end_matches('/') == root, "the provider calls itself {:.200}", endpoints.issuer);
        Ok((client, endpoints))
    }

    /// Where to send the browser.
    pub async fn begin(&self, attempt: &Attempt<'_>) -> anyhow::Result<Url> {
        let (_, endpoints) = self.discover().await?;
        // Some providers give groups only for this scope, and others refuse it.
        let is_offered = |scope: &&str| *scope == "openid" || endpoints.scopes_supported.iter().any(|it| it == scope);
        let scopes = Vec::from_iter(["openid", "profile", "email", "groups"].into_iter().filter(is_offered)).join(" ");
        let mut url = protected(&endpoints.authorization_endpoint)?;
        url.query_pairs_mut().extend_pairs([
            ("response_type", "code"),
            ("client_id", self.client_id),
            ("redirect_uri", &attempt.callback),
            ("scope", &scopes),
            ("state", &attempt.state()),
            ("nonce", &attempt.value("nonce")),
            ("code_challenge", &BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(attempt.value("verifier")))),
            ("code_challenge_method", "S256"),
        ]);
        Ok(url)
    }

    pub async fn finish(&self, attempt: &Attempt<'_>, code: &str, now: Time) -> anyhow::Result<Account> {
        let (client, endpoints) = self.discover().await?;
        let tokens: Value = fetch(self.exchange(&client, &endpoints, attempt, code)?).await?;
        let keys: Value = fetch(client.get(protected(&endpoints.jwks_uri)?)).await?;
        let id_token = tokens["id_token"].as_str().context("the provider gave no ID token")?;
        let mut claims = self.verify(id_token, &keys, &endpoints.issuer, now).context("the ID token is not valid")?;
        ensure!(claims["nonce"] == attempt.value("nonce"), "the ID token is of another sign-on");
        let lacks_claims = claims[self.user_claim].is_null() || claims[self.groups_claim].is_null();
        if let Some((url, token)) =
            endpoints.userinfo_endpoint.zip(tokens["access_token"].as_str()).filter(|_| lacks_claims)
        {
            let more: Value = fetch(client.get(protected(&url)?).bearer_auth(token)).await?;
            ensure!(more["sub"] == claims["sub"], "the user info is of another account");
            for key in [self.user_claim, self.groups_claim, "email"] {
                if claims[key].is_null() {
                    claims[key] = more[key].clone();
                }
            }
        }
        let text = |value: &Value| value.as_str().filter(|text| !text.is_empty()).map(String::from);
        let groups = &claims[self.groups_claim];
        Ok(Account {
            name: text(&claims[self.user_claim])
                .with_context(|| format!("the provider gave no claim {}", self.user_claim))?,
            email: text(&claims["email"]),
            groups: groups
                .as_array()
                .map_or(std::slice::from_ref(groups), Vec::as_slice)
                .iter()
                .filter_map(text)
                .collect(),
        })
    }

    fn exchange(
        &self,
        client: &Client,
        endpoints: &Endpoints,
        attempt: &Attempt,
        code: &str,
    ) -> anyhow::Result<RequestBuilder> {
        let verifier = attempt.value("verifier");
        let mut form = vec![
            ("grant_type", "authorization_code"),
            ("code", code),
            ("redirect_uri", &attempt.callback),
            ("code_verifier", &verifier),
        ];
        let mut request = client.post(protected(&endpoints.token_endpoint)?);
        match self.secret_file {
            Some(file) => {
                let secret = read_text(file).with_context(|| format!("cannot read {}", file.display()))?;
                let encoded = |text: &str| String::from_iter(form_urlencoded::byte_serialize(text.as_bytes()));
                request = request.basic_auth(encoded(self.client_id), Some(encoded(secret.trim())));
            }
            None => form.push(("client_id", self.client_id)),
        }
        Ok(request
            .header(header::CONTENT_TYPE, "application/x-www-form-urlencoded")
            .body(serde_urlencoded::to_string(form)?))
    }

    fn verify(&self, token: &str, keys: &Value, issuer: &str, now: Time) -> anyhow::Result<Value> {
        let head = jsonwebtoken::decode_header(token)?;
        ensure!(
            !matches!(head.alg, Algorithm::HS256 | Algorithm::HS384 | Algorithm::HS512),
            "it is not signed with a public key"
        );
        let mut rules = Validation::new(head.alg);
        rules.set_issuer(&[issuer]);
        rules.set_audience(&[self.client_id]);
        rules.set_required_spec_claims(&["iss", "aud", "sub", "exp"]);
        rules.validate_exp = false;
        let keys = keys["keys"].as_array().into_iter().flatten().filter_map(|key| Jwk::deserialize(key).ok());
        let tried = keys
            .filter(|key| head.kid.is_none() || key.common.key_id == head.kid)
            .map(|key| jsonwebtoken::decode::<Value>(token, &DecodingKey::from_jwk(&key)?, &rules));
        let claims = tried.reduce(Result::or).context("the provider does not list its key")??.claims;
        let expires = claims["exp"].as_i64().map(|seconds| Time(seconds.saturating_mul(SECOND)));
        ensure!(expires.is_some_and(|expires| now - MINUTE < expires), "it has expired");
        ensure!(claims["azp"].as_str().is_none_or(|party| party == self.client_id), "it is for another client");
        Ok(claims)
    }
}
