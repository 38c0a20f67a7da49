//! How people prove who they are without a token: `[sign_on]` and `[munge]`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use fabricwatch_core::model::{Owner, Role};
use serde::Deserialize;
use url::Url;

use crate::platform::oidc::{Account, Provider, is_protected};

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Munge {
    pub enabled: bool,
    pub socket: Option<PathBuf>,
    /// The cluster whose users hold this host's MUNGE key.
    pub cluster: Option<String>,
}

impl Default for Munge {
    fn default() -> Munge {
        Munge { enabled: true, socket: None, cluster: None }
    }
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
pub struct Issuer(String);

impl TryFrom<String> for Issuer {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Issuer, Self::Error> {
        let is_valid = Url::parse(&text).is_ok_and(|url| is_protected(&url));
        is_valid.then_some(Issuer(text)).ok_or("the issuer must be an https:// URL")
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SignOn {
    issuer: Issuer,
    client_id: String,
    client_secret_file: Option<PathBuf>,
    ca_file: Option<PathBuf>,
    /// The default is the one claim that no provider lets its users edit.
    user_claim: Option<String>,
    groups_claim: Option<String>,
    #[serde(default)]
    admin_groups: Vec<String>,
    #[serde(default)]
    read_groups: Vec<String>,
    /// `*` stands for everyone who signs on.
    #[serde(default)]
    user_groups: Vec<String>,
    /// Each group's Kubernetes namespaces.
    #[serde(default)]
    namespaces: BTreeMap<String, Vec<String>>,
}

impl SignOn {
    pub fn provider(&self) -> Provider<'_> {
        Provider {
            issuer: &self.issuer.0,
            client_id: &self.client_id,
            secret_file: self.client_secret_file.as_deref(),
            ca_file: self.ca_file.as_deref(),
            user_claim: self.user_claim.as_deref().unwrap_or("sub"),
            groups_claim: self.groups_claim.as_deref().unwrap_or("groups"),
        }
    }

    /// The highest role of the account's groups, and what it owns.
    pub fn rights(&self, account: &Account) -> Option<(Role, Owner)> {
        let is_in = |groups: &[String]| groups.iter().any(|group| account.groups.contains(group));
        let namespaces =
            Vec::from_iter(account.groups.iter().filter_map(|group| self.namespaces.get(group)).flatten().cloned());
        let is_user = is_in(&self.user_groups) || self.user_groups.iter().any(|group| group == "*");
        let roles = [
            (Role::Admin, is_in(&self.admin_groups)),
            (Role::Read, is_in(&self.read_groups)),
            (Role::User, is_user || !namespaces.is_empty()),
        ];
        let (role, _) = roles.into_iter().find(|(_, has)| *has)?;
        Some((role, Owner { user: is_user.then(|| account.name.clone()), cluster: None, namespaces }))
    }
}
