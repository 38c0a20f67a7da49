//! Whose jobs someone with the `user` role may see.

use super::Job;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Owner {
    /// The login name under a batch scheduler.
    pub user: Option<String>,
    /// The one cluster on which that name is theirs, where names differ between clusters.
    pub cluster: Option<String>,
    pub namespaces: Vec<String>,
}

impl Owner {
    /// A user token's name is a login name, or `namespace/NAME`.
    pub fn named(name: &str) -> Owner {
        match name.strip_prefix("namespace/") {
            Some(namespace) => Owner { namespaces: vec![namespace.into()], ..Owner::default() },
            None => Owner { user: Some(name.into()), ..Owner::default() },
        }
    }

    /// A user and a namespace of the same name are different owners.
    pub fn owns(&self, job: &Job) -> bool {
        let name = &job.run.user;
        match job.run.kubernetes {
            _ if name.is_empty() => false,
            Some(_) => self.namespaces.contains(name),
            None => self.user.as_ref() == Some(name) && self.cluster.as_ref().is_none_or(|it| *it == job.cluster),
        }
    }
}
