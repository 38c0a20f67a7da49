//! Advances a job's delivery as far as possible now: queries Slurm, reads the output, and uploads to the server.

use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use fabricwatch_core::model::{Job, Span};
use fabricwatch_system::slurm::Commands;
use reqwest::{Method, StatusCode};

use super::folder::Folder;
use super::job::{DumpSearch, EndedJob};
use crate::cli::client::{Client, Refusal, job_path};
use crate::cli::log_upload;
use crate::cli::output::complain;
use crate::cli::user_files::{in_time, read_dumps, read_output, unread, user};
use crate::platform::Clock;

/// After a failure, the server is not called for each of the other jobs that wait.
const SERVER_PAUSE: Duration = Duration::from_secs(5);

pub struct Delivery {
    client: Client,
    folder: Option<Folder>,
    slurm: Option<Commands>,
    read_limit: Duration,
    gives_up_on_slow_files: bool,
    server_due: Instant,
}

impl Delivery {
    pub fn new(client: Client, folder: Option<Folder>, read_limit: Duration) -> Delivery {
        let gives_up_on_slow_files = folder.is_none();
        Delivery { client, folder, slurm: None, read_limit, gives_up_on_slow_files, server_due: Instant::now() }
    }

    /// Gives up on a file that takes too long to read. By default it is left for a process with more time.
    pub fn giving_up_on_slow_files(self) -> Delivery {
        Delivery { gives_up_on_slow_files: true, ..self }
    }

    /// Saves the job to the folder. A failure, such as a full disk, is only logged, so that the upload still happens.
    pub fn keep(&self, job: &EndedJob) {
        if let Some(Err(error)) = self.folder.as_ref().map(|folder| folder.save(job)) {
            complain(&format!("job {} cannot be kept: {error:#}", job.id));
        }
    }

    pub fn advance(&mut self, mut job: EndedJob) -> anyhow::Result<()> {
        let id = job.id.clone();
        let progress = |job: &EndedJob| (job.report.clone(), job.is_sent, job.backlog());
        let mut kept = progress(&job);
        let asked = if job.has_final_state() { Ok(()) } else { self.ask_slurm(&mut job) };
        if asked.is_ok() && job.report.is_none() {
            self.folder.iter().for_each(|folder| folder.remove(&job));
            bail!("job {id} is not reported: Slurm no longer knows it");
        }
        self.read_output(&mut job);
        self.read_dumps(&mut job);
        if progress(&job) != kept {
            self.keep(&job);
            kept = progress(&job);
        }
        let sent = self.send(&mut job);
        let is_done = job.has_final_state() && job.is_sent && job.backlog() == (0, 0);
        if is_done || sent.as_ref().is_err_and(is_lasting) {
            self.folder.iter().for_each(|folder| folder.remove(&job));
            return sent.with_context(|| format!("job {id} is given up"));
        }
        if progress(&job) != kept {
            self.keep(&job);
        }
        asked.and(sent).with_context(|| format!("job {id} is not yet delivered"))
    }

    fn ask_slurm(&mut self, job: &mut EndedJob) -> anyhow::Result<()> {
        let slurm = match &mut self.slurm {
            Some(slurm) => slurm,
            empty => empty.insert(Commands::new()?),
        };
        let (id, now) = (job.id.clone(), Clock::System.now());
        let listing = slurm.jobs(Some(&id), now)?;
        if let Some((_, reason)) = listing.unread.iter().find(|(unread, _)| *unread == id) {
            bail!("squeue's row cannot be read: {reason}");
        }
        // Many sites have no accounting.
        job.learn(listing.jobs, || slurm.accounted_of(&[&id]).unwrap_or_default(), now);
        Ok(())
    }

    fn read_output(&self, job: &mut EndedJob) {
        let Some(report) = &job.report else { return };
        let written = Span::new(report.run.started, job.noticed.max(report.run.started));
        job.to_read.retain(|file| {
            let own = file.clone();
            let excerpts = in_time(self.read_limit, move || read_output(&user(own.uid, own.gid), &own.path, written));
            let given_up = || self.gives_up_on_slow_files.then(|| unread("reading it took too long"));
            let Some(excerpts) = excerpts.or_else(given_up) else { return true };
            job.to_send.push((file.path.clone(), excerpts));
            false
        });
    }

    fn read_dumps(&self, job: &mut EndedJob) {
        // Output that is slow to read has used up the time.
        let Some(DumpSearch { search, uid, gid }) = job.dumps_to_find.clone().filter(|_| job.to_read.is_empty()) else {
            return;
        };
        let line_up = in_time(self.read_limit, move || read_dumps(&user(uid, gid), &search));
        if line_up.is_none() && self.gives_up_on_slow_files {
            complain(&format!("the dumps of job {} are given up: reading them took too long", job.id));
        }
        if line_up.is_some() || self.gives_up_on_slow_files {
            (job.dumps_to_find, job.line_up_to_send) = (None, line_up.flatten());
        }
    }

    fn send(&mut self, job: &mut EndedJob) -> anyhow::Result<()> {
        let has_news = !job.is_sent || job.backlog().1 > 0;
        let Some(report) = job.report.as_ref().filter(|_| has_news && Instant::now() >= self.server_due) else {
            return Ok(());
        };
        let mut send = || {
            let path = job_path(&report.id, "");
            let request = self.client.request(Method::PUT, &path).query(&[("cluster", &report.cluster)]);
            let stored: Job = self.client.send(request.json(&report.run))?;
            job.is_sent = true;
            while let Some((path, excerpts)) = job.to_send.first() {
                match log_upload::send(&self.client, &stored, path, excerpts) {
                    Err(error) if is_lasting(&error) => complain(&format!("{path} is given up: {error:#}")),
                    sent => sent?,
                }
                job.to_send.remove(0);
            }
            match job.line_up_to_send.as_ref().map(|line_up| log_upload::send_line_up(&self.client, &stored, line_up)) {
                Some(Err(error)) if is_lasting(&error) => complain(&format!("the job's dumps are given up: {error:#}")),
                sent => _ = sent.transpose()?,
            }
            job.line_up_to_send = None;
            anyhow::Ok(())
        };
        let sent = send().with_context(|| self.client.origin());
        if sent.is_err() {
            self.server_due = Instant::now() + SERVER_PAUSE;
        }
        sent
    }
}

/// Whether a retry would be refused again. A wrong token or an old server can be fixed, so those are retried.
fn is_lasting(error: &anyhow::Error) -> bool {
    let lasting = [StatusCode::BAD_REQUEST, StatusCode::PAYLOAD_TOO_LARGE, StatusCode::UNPROCESSABLE_ENTITY];
    error.downcast_ref::<Refusal>().is_some_and(|refusal| lasting.contains(&refusal.status))
}
