//! What a token may do.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Role {
    Admin,
    Agent,
    Read,
    /// Opens only `/metrics`.
    Metrics,
    /// Sees only its own jobs.
    User,
    /// Takes the fence's orders.
    Fence,
}

impl Role {
    pub const ALL: [Role; 6] = [Role::Admin, Role::Agent, Role::Read, Role::Metrics, Role::User, Role::Fence];
    /// The roles that every site needs, and that get a token at the first start.
    pub const ESSENTIAL: [Role; 3] = [Role::Admin, Role::Agent, Role::Read];

    pub fn as_str(self) -> &'static str {
        self.into()
    }

    pub fn variable(self) -> String {
        format!("FABRICWATCH_{}_TOKEN", self.as_str().to_uppercase())
    }

    pub fn may_act_as(self, needed: Role) -> bool {
        self == needed || matches!((self, needed), (Role::Admin, _) | (Role::Read, Role::Metrics | Role::User))
    }
}
