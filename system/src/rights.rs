//! Lends one thread a user's rights. On Linux each thread has credentials of its own.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use rustix::process::{Gid, Uid, getegid, geteuid, getgroups};
use rustix::thread::{
    CapabilitySet, CapabilitySets, capabilities, set_capabilities, set_thread_groups, set_thread_res_gid,
    set_thread_res_uid,
};

use crate::command::{command, run};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct User {
    pub uid: u32,
    pub gid: u32,
    pub groups: Arc<[u32]>,
}

impl User {
    /// `id` asks the site's directory. A user whom it does not know has only the job's own group.
    pub fn groups_of(uid: u32) -> Arc<[u32]> {
        let listed = run(command("id").args(["-G", "--", &uid.to_string()])).unwrap_or_default();
        listed.split_whitespace().filter_map(|gid| gid.parse().ok()).collect()
    }

    /// `getent` asks the site's directory.
    pub fn home_of(uid: u32) -> Option<PathBuf> {
        let entry = run(command("getent").args(["passwd", &uid.to_string()])).ok()?;
        entry.split(':').nth(5).map(PathBuf::from).filter(|home| home.is_absolute())
    }

    /// Does `work` with this user's rights and no others, or not at all.
    pub fn act<T>(&self, work: impl FnOnce() -> T) -> io::Result<T> {
        let (uid, gid, groups, held) = (geteuid(), getegid(), getgroups()?, capabilities(None)?);
        let is_other = self.uid != uid.as_raw();
        if is_other && !held.effective.contains(CapabilitySet::SETUID | CapabilitySet::SETGID) {
            return Err(io::Error::other("the agent cannot take its user's rights without CAP_SETUID and CAP_SETGID"));
        }
        // To the kernel this number means "leave it as it is".
        if [self.uid, self.gid].iter().chain(&*self.groups).any(|id| *id == u32::MAX) {
            return Err(io::Error::other("its user has no valid id"));
        }
        let take = || {
            if is_other {
                set_thread_groups(&self.groups.iter().copied().map(Gid::from_raw).collect::<Vec<_>>())?;
                set_thread_res_gid(None, Gid::from_raw(self.gid), None)?;
                set_thread_res_uid(None, Uid::from_raw(self.uid), None)?;
            }
            // Only a change from root clears capabilities by itself.
            let effective = if self.uid == 0 { held.effective } else { CapabilitySet::empty() };
            set_capabilities(None, CapabilitySets { effective, ..held })
        };
        let outcome = take().map(|()| work());
        set_capabilities(None, held)?;
        if is_other {
            set_thread_res_gid(None, gid, None)?;
            set_thread_groups(&groups)?;
            set_thread_res_uid(None, uid, None)?;
            set_capabilities(None, held)?;
        }
        Ok(outcome?)
    }
}
