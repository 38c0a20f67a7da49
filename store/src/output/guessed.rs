//! Watched files whose job id was guessed from their names, and which job they may join.
//!
//! Until it joins one, such a file is a job that the scheduler has not reported, whose user is the file's owner. An
//! unreported job whose id was stated, as by `%j`, has no user.

use fabricwatch_core::model::{Job, Time};
use sha2::{Digest, Sha256};
use sqlx::query;

use crate::{Result, StoredJob, WriteTransaction};

pub struct GuessedFile<'a> {
    pub id: &'a str,
    pub path: &'a str,
    pub owner: &'a str,
}

impl GuessedFile<'_> {
    /// Whether it is output of the job that has its id and this user.
    pub fn is_of_job(&self, user: &str) -> bool {
        let is_owner = !user.is_empty() && user == self.owner;
        is_owner || !self.is_of_other_user(user) && self.has_schedulers_name()
    }

    /// Whether the file is known to belong to another user. A bare uid cannot be compared with a name, root writes for
    /// any user (as in containers), and NFS shows an unmapped owner as nobody.
    pub fn is_of_other_user(&self, user: &str) -> bool {
        let is_name = |name: &str| !name.bytes().all(|byte| byte.is_ascii_digit());
        let is_owner_known = is_name(self.owner) && !["root", "nobody", "nfsnobody"].contains(&self.owner);
        is_owner_known && is_name(user) && user != self.owner
    }

    /// Whether the name is `N.out`, `NAME-N.out` or `NAME.oN`, the same for standard error, or a rotated copy of
    /// these.
    pub fn has_schedulers_name(&self) -> bool {
        let name = self.path.rsplit('/').next().unwrap_or_default();
        let is_end = |rest: &str| rest.is_empty() || rest.starts_with(['.', '-']);
        let fits = |(at, id): (usize, &str)| {
            let (before, after) = (&name[..at], &name[at + id.len()..]);
            let has_ending = after.strip_prefix(".out").or(after.strip_prefix(".err")).is_some_and(is_end);
            (before.is_empty() || before.ends_with(['-', '_', '.'])) && has_ending
                || (before.ends_with(".o") || before.ends_with(".e")) && is_end(after)
        };
        Job::is_number(self.id) && name.match_indices(self.id).any(fits)
    }

    /// What a file has in common with its rotated copies and its standard error: its path up to the name's first dot.
    pub fn stem(path: &str) -> &str {
        let name = path.rfind('/').map_or(0, |slash| slash + 1);
        path[name..].find('.').map_or(path, |dot| &path[..name + dot])
    }

    /// A separate job id for this file, used when another job has the guessed id.
    pub fn own_id(&self) -> String {
        let digest = Sha256::digest(format!("{}:{}", self.owner, GuessedFile::stem(self.path)));
        Job::namesake_id(self.id, u32::from_be_bytes([digest[0], digest[1], digest[2], digest[3]]))
    }
}

impl WriteTransaction {
    /// Whether `found`, a job that the scheduler has not reported, holds output of the job with this id and user.
    pub(crate) async fn may_join(&mut self, found: &StoredJob, id: &str, user: &str) -> Result<bool> {
        let owner = &found.job.run.user;
        if found.job.id == id && owner.is_empty() {
            return Ok(true);
        }
        let files = self.followed_files(found.key).await?;
        Ok(files.iter().any(|(path, _)| GuessedFile { id, path, owner }.is_of_job(user)))
    }

    /// Moves an unreported job from its guessed id to a separate one, because another job turned out to have that id.
    pub async fn give_own_id(&mut self, found: &StoredJob, now: Time) -> Result<()> {
        let files = self.followed_files(found.key).await?;
        let path = files.first().map_or("", |(path, _)| path);
        let own_id = GuessedFile { id: &found.job.id, path, owner: &found.job.run.user }.own_id();
        if let Some(own) = self.attempts(&own_id).await?.first() {
            self.move_log(found.key, own.key, None, now).await?;
            self.carry_ruling(found, own.key, Time(0)).await?;
            return self.delete_job(found.key).await;
        }
        query("UPDATE jobs SET id = $2 WHERE key = $1").bind(found.key.0).bind(own_id).execute(&mut *self.0).await?;
        self.touch_job(found.key, now).await?;
        Ok(())
    }
}
