//! Gives a job's diagnosis to those who ask for it. They take turns on threads of their own, so that a crowd delays no
//! upload or alert, and the viewers of a large job share one computation.

use std::sync::Arc;

use fabricwatch_core::links::{Fabric, LinkIndex};
use fabricwatch_core::model::{DAY, HOUR, Millis, SECOND, Time, short_name};
use fabricwatch_core::verdict::Diagnosis;
use fabricwatch_store::{JobKey, StoredJob};
use parking_lot::Mutex;
use tokio::sync::{OnceCell, Semaphore};

use super::diagnose::{Findings, compute};
use super::sources::{Sources, wait};
use crate::services::App;

/// A job that ended longer ago than this uses its stored diagnosis: the jobs that followed it are all known.
const SETTLED_AFTER: Millis = 30 * DAY;

/// A job is large past any of these.
const LARGE_HOSTS: usize = 1000;
const LARGE_PORTS: usize = 2000;
const LARGE_LOG_BYTES: u64 = 1 << 20;
/// What is computed for a large job is shown for this long, unless the job or the settings change.
const SHARED_FOR: Millis = 10 * SECOND;
const MOST_SHARED: usize = 4;
const VIEWS_AT_ONCE: usize = 4;

pub struct Views {
    turns: Arc<Semaphore>,
    /// A large job's diagnosis takes a core and much memory, so one runs at a time, and takes no turn from small jobs.
    large_turn: Arc<Semaphore>,
    findings: Shared<Findings>,
    pub host_links: Shared<HostLinks>,
}

/// The links of a job's hosts, as its page shows them.
pub struct HostLinks {
    pub fabric: Arc<Fabric>,
    pub worst: Vec<LinkIndex>,
    pub count: usize,
    pub is_simulated: bool,
}

impl Default for Views {
    fn default() -> Views {
        let (turns, large_turn) = (Arc::new(Semaphore::new(VIEWS_AT_ONCE)), Arc::new(Semaphore::new(1)));
        Views { turns, large_turn, findings: Shared(Mutex::default()), host_links: Shared(Mutex::default()) }
    }
}

impl Views {
    pub fn forget_old(&self, now: Time) {
        self.findings.forget_old(now);
        self.host_links.forget_old(now);
    }

    /// Runs `work` on a thread that may block, when its turn has come.
    pub async fn in_turn<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> anyhow::Result<T> {
        in_turn(&self.turns, work).await
    }
}

/// The thread keeps the turn, since it runs on if its viewer leaves.
async fn in_turn<T: Send + 'static>(
    turns: &Arc<Semaphore>,
    work: impl FnOnce() -> T + Send + 'static,
) -> anyhow::Result<T> {
    let turn = turns.clone().acquire_owned().await?;
    Ok(tokio::task::spawn_blocking(move || (work(), turn).0).await?)
}

/// One value for each of the last few large jobs.
pub struct Shared<T>(Mutex<Vec<Entry<T>>>);

struct Entry<T> {
    /// The job, its revision, and when the settings were loaded.
    key: (JobKey, i64, Time),
    began: Time,
    value: Arc<OnceCell<Arc<T>>>,
}

impl<T> Shared<T> {
    /// Awaits `make`, unless the job is large and another viewer has or does.
    pub async fn get<E>(
        &self,
        app: &App,
        job: &StoredJob,
        make: impl Future<Output = Result<T, E>>,
    ) -> Result<Arc<T>, E> {
        if !is_large(app, job) {
            return make.await.map(Arc::new);
        }
        let value = self.cell((job.key, job.revision, app.config().loaded), app.clock.now());
        value.get_or_try_init(async || make.await.map(Arc::new)).await.cloned()
    }

    fn cell(&self, key: (JobKey, i64, Time), now: Time) -> Arc<OnceCell<Arc<T>>> {
        self.forget_old(now);
        let mut entries = self.0.lock();
        if let Some(entry) = entries.iter().find(|entry| entry.key == key) {
            return entry.value.clone();
        }
        entries.retain(|entry| entry.key.0 != key.0);
        entries.truncate(MOST_SHARED - 1);
        entries.insert(0, Entry { key, began: now, value: Arc::default() });
        entries[0].value.clone()
    }

    fn forget_old(&self, now: Time) {
        let is_awaited = |entry: &Entry<T>| !entry.value.initialized() && Arc::strong_count(&entry.value) > 1;
        self.0.lock().retain(|entry| (0..SHARED_FOR).contains(&(now - entry.began)) || is_awaited(entry));
    }
}

pub(super) fn is_large(app: &App, job: &StoredJob) -> bool {
    let (hosts, live) = (&job.job.run.nodes, app.cache.read());
    let count = |name: &str| live.seen.ports_of(name).count();
    let ports = || hosts.iter().map(|host| count(&host).max(count(&short_name(&host)))).sum::<usize>();
    hosts.len() > LARGE_HOSTS || job.log_bytes_kept > LARGE_LOG_BYTES || ports() > LARGE_PORTS
}

pub async fn diagnosis(app: &Arc<App>, job: &StoredJob) -> anyhow::Result<Diagnosis> {
    view(app, job, false, |findings| findings.diagnosis).await
}

/// Gives `show` the job's findings, on a thread that may block.
pub async fn view<T: Send + 'static>(
    app: &Arc<App>,
    job: &StoredJob,
    wants_account: bool,
    show: impl FnOnce(Findings) -> T + Send + 'static,
) -> anyhow::Result<T> {
    let (views, ruling, is_large) = (&app.job_views, job.ruling.clone(), is_large(app, job));
    let (own_app, own_job) = (app.clone(), job.clone());
    let turns = if is_large { &views.large_turn } else { &views.turns };
    let make = async { in_turn(turns, move || load(&own_app, &own_job, wants_account || is_large)).await? };
    let shared = views.findings.get(app, job, make).await?;
    let show = move || {
        let mut findings = match Arc::try_unwrap(shared) {
            Ok(own) => own,
            Err(shared) if wants_account => Findings::clone(&shared),
            Err(shared) => Findings { diagnosis: shared.diagnosis.clone(), account: None },
        };
        ruling.iter().for_each(|ruling| ruling.apply_to(&mut findings.diagnosis));
        show(findings)
    };
    views.in_turn(show).await
}

fn load(app: &Arc<App>, job: &StoredJob, wants_account: bool) -> anyhow::Result<Findings> {
    let (store, now) = (&app.store, app.clock.now());
    // Once its readings are thinned out, a stored diagnosis is better than a new one.
    let thinned = wait(async { store.read().await?.horizons().await })?.minutes + HOUR;
    let is_settled = job.job.run.ended.is_some_and(|ended| ended < thinned.max(now - SETTLED_AFTER));
    // A page shows the last review if nothing has changed since, as diagnosing a large job takes longer than a page may.
    if wants_account && (is_settled || !super::evidence::has_news(app, job.job.run.span(now))) {
        let since = if is_settled { Time(0) } else { app.config().loaded };
        if let Some((diagnosis, account)) = wait(store.reviewed_account(job.key, since, now))? {
            return Ok(Findings { diagnosis, account: Some(account) });
        }
    }
    let afresh =
        || compute(&mut Sources::new(app, 1)?, job, wait(store.job_inputs(&[job.key]))?.remove(0), wants_account);
    match if is_settled { wait(store.diagnosis(job.key))? } else { None } {
        Some(diagnosis) if wants_account => Ok(Findings { diagnosis, ..afresh()? }),
        Some(diagnosis) => Ok(Findings { diagnosis, account: None }),
        None => afresh(),
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use fabricwatch_core::model::JobUpdate;

    use super::*;
    use crate::{Clock, Settings};

    #[tokio::test]
    async fn the_viewers_of_a_large_job_share_one_computation_until_it_changes_or_ages() {
        let folder = tempfile::tempdir().unwrap();
        let database = fabricwatch_store::testing::fresh(folder.path()).await;
        let token_file = Some(folder.path().join("tokens"));
        let app = App::open(Settings { database, token_file, ..Settings::default() }, Clock::starting_at(Time(DAY)))
            .await
            .unwrap();
        let put = async |nodes: &str| {
            let (mut writing, run) =
                (app.store.write().await.unwrap(), JobUpdate { nodes: nodes.parse().unwrap(), ..JobUpdate::default() });
            let job = writing.put_job("", "1", &run, Time(DAY)).await.unwrap();
            writing.commit().await.map(|()| job).unwrap()
        };
        let (shared, computed) = (Shared(Mutex::default()), AtomicUsize::new(0));
        let computed_for_thirty = async |job: &StoredJob| {
            let make = || async {
                tokio::task::yield_now().await;
                anyhow::Ok(computed.fetch_add(1, Ordering::Relaxed))
            };
            futures_util::future::join_all((0..30).map(|_| shared.get(&app, job, make()))).await;
            computed.swap(0, Ordering::Relaxed)
        };
        assert_eq!(computed_for_thirty(&put("n[1-4]").await).await, 30);
        for port in 0..=LARGE_PORTS as u32 {
            Arc::make_mut(&mut app.cache.write().seen).port_mut(&format!("n{}", port % 4 + 1), "mlx5_0", port);
        }
        assert_eq!(computed_for_thirty(&put("n[1-3]").await).await, 30);
        assert_eq!(computed_for_thirty(&put("n[1-4].site").await).await, 1);
        let large = put("n[1-10000]").await;
        assert_eq!([computed_for_thirty(&large).await, computed_for_thirty(&large).await], [1, 0]);
        let changed = put("n[1-10001]").await;
        assert_eq!(computed_for_thirty(&changed).await, 1);
        app.clock.set(Time(DAY + SHARED_FOR));
        assert_eq!(computed_for_thirty(&changed).await, 1);
    }
}
