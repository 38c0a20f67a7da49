//! Keeps the jobs of a Kubernetes cluster in the database, and gives each its verdict as an Event.

use fabricwatch_store::Lock;
use std::collections::BTreeSet;

use anyhow::bail;
use fabricwatch_core::kubernetes::{Attempt, Inventory, SeenJob, advance};
use fabricwatch_core::model::{Millis, PodRun, SECOND, Time, Verdict};
use fabricwatch_store::Announcement;
use parking_lot::Mutex;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use crate::platform::kubernetes::{Event, Watch, write_event};
use crate::platform::secrets;
use crate::services::App;

const JOBS_PER_TURN: usize = 200;
const EVENTS_PER_TURN: u32 = 50;
/// How often a job is looked at whose attempt time alone may end.
const RECHECK_AFTER: Millis = 5 * SECOND;
/// An Event's message is cut at 1,024 bytes, and ends in an address.
const LONGEST_VERDICT: usize = 600;

/// What the holder of the lease keeps between its turns.
#[derive(Default)]
pub struct Follower {
    watch: Option<Watch>,
    recorder: Recorder,
}

impl Follower {
    pub async fn turn(&mut self, app: &App) -> anyhow::Result<()> {
        let Some(kubernetes) = &app.settings.kubernetes else { return Ok(()) };
        let inventory = || Inventory::new(kubernetes.rdma_resources.clone());
        let watch = self.watch.get_or_insert_with(|| Watch::start(&kubernetes.client, inventory(), &app.clock));
        self.recorder.record(app, &watch.inventory).await?;
        match watch.problem() {
            Some(problem) => bail!("{problem}"),
            None => Ok(()),
        }
    }
}

/// Writes what has changed in an inventory to the database.
#[derive(Default)]
pub struct Recorder {
    has_resumed: bool,
    unsettled: Vec<(Time, SeenJob)>,
}

impl Recorder {
    pub async fn record(&mut self, app: &App, inventory: &Mutex<Inventory>) -> anyhow::Result<()> {
        let now = app.clock.now();
        if !self.has_resumed {
            // Jobs may have ended, and been deleted, while no server watched.
            for stored in app.store.running_kubernetes_jobs().await? {
                let run = &stored.job.run;
                run.kubernetes
                    .iter()
                    .for_each(|workload| inventory.lock().recheck(&stored.job.id, &run.name, workload));
            }
            self.has_resumed = true;
        }
        let recheck = |job: &SeenJob| inventory.lock().recheck(&job.id, &job.name, &job.workload);
        self.unsettled.extract_if(.., |(due, _)| *due <= now).for_each(|(_, job)| recheck(&job));
        let (changed, mut outcome) = (inventory.lock().take_changed(JOBS_PER_TURN, now), Ok(()));
        for job in changed {
            match save(app, &job, now).await {
                Ok(is_unsettled) => {
                    inventory.lock().stored(&job);
                    if is_unsettled && self.unsettled.iter().all(|(_, other)| other.id != job.id) {
                        self.unsettled.push((now + RECHECK_AFTER, SeenJob { runs: Vec::new(), ..job }));
                    }
                }
                Err(error) => {
                    recheck(&job);
                    outcome = Err(error);
                }
            }
        }
        outcome
    }
}

/// Returns whether the job's latest attempt is unsettled.
async fn save(app: &App, job: &SeenJob, now: Time) -> anyhow::Result<bool> {
    let mut attempts = app.store.attempts(&job.id).await?.into_iter();
    let latest = match attempts.find(|it| it.job.run.kubernetes.as_ref().is_some_and(|it| it.uid == job.workload.uid)) {
        Some(stored) => Some(Attempt { pods: app.store.pods(stored.key).await?, run: stored.job.run }),
        None => None,
    };
    let attempts = advance(latest.clone(), job, now);
    let is_unsettled = attempts.last().is_some_and(Attempt::is_unsettled);
    if attempts == latest.as_slice() {
        return Ok(is_unsettled);
    }
    let (mut writing, mut stored) =
        (app.store.write_under(Lock::JobId(&job.id)).await?, latest.map(|latest| latest.pods).unwrap_or_default());
    let mut previous = None;
    for Attempt { run, pods } in &attempts {
        let key = writing.put_job("", &job.id, run, now).await?.key;
        writing.put_pods(key, &std::mem::take(&mut stored), pods).await?;
        if let Some((earlier, its_pods)) = previous.replace((key, pods)) {
            // A retry prints before it is known to be one.
            let kept = BTreeSet::from_iter(its_pods.iter().map(PodRun::key));
            let own = BTreeSet::from_iter(attempts.iter().flat_map(|attempt| &attempt.pods).map(PodRun::key));
            writing
                .move_pod_logs(earlier, key, |log| own.contains(&log.key()) && !kept.contains(&log.key()), now)
                .await?;
        }
    }
    writing.commit().await.map(|()| is_unsettled)
}

/// Writes an Event for each verdict that is new.
pub async fn announce(app: &App) -> anyhow::Result<()> {
    let (Some(kubernetes), now, mut outcome) = (&app.settings.kubernetes, app.clock.now(), Ok(())) else {
        return Ok(());
    };
    for Announcement { key, job: listed, version } in app.store.announcements(None, now, EVENTS_PER_TURN).await? {
        let (job, line) = (&listed.job, listed.verdict_line(LONGEST_VERDICT).unwrap_or_default());
        let (Some(about), Some(verdict)) = (&job.run.kubernetes, listed.verdict) else { continue };
        let id = utf8_percent_encode(&job.id, NON_ALPHANUMERIC).to_string().replace("%2D", "-").replace("%3A", ":");
        let which = if job.attempt > 1 || job.run.name != about.name {
            format!("{}, attempt {}: ", job.run.name, job.attempt)
        } else {
            String::new()
        };
        let event = Event {
            name: format!(
                "fabricwatch.{:.24}",
                secrets::hash(&format!("{} {} {version} {line}", about.uid, job.run.started))
            ),
            about,
            is_warning: verdict != Verdict::NoFaultFound,
            reason: reason(verdict),
            message: format!("{which}{line} {}/jobs/{id}?attempt={}", app.settings.external_url, job.attempt),
            time: now,
        };
        match write_event(&kubernetes.client, event).await {
            Ok(()) => app.store.mark_announced(key, &version).await?,
            Err(error) => outcome = Err(error),
        }
    }
    outcome
}

fn reason(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Fabric => "FabricFault",
        Verdict::Node => "NodeFault",
        Verdict::Configuration => "ConfigurationFault",
        Verdict::Application => "ApplicationFault",
        Verdict::Inconclusive => "Inconclusive",
        Verdict::NoFaultFound => "NoFaultFound",
    }
}
