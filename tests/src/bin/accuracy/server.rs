//! A real server on an injected clock, and a simulated site's deliveries to it.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Result, ensure};
use axum::Router;
use axum::body::{Body, Bytes};
use axum::http::Request;
use fabricwatch::{Clock, Instance, Role, Settings};
use fabricwatch_core::model::Time;
use fabricwatch_core::wire::{self, Upload};
use fabricwatch_sim::cluster::{Cluster, LinkIndex, Step, Subnet};
use fabricwatch_sim::trial::{Routing, START};
use serde::de::DeserializeOwned;
use tokio::task::JoinSet;
use tower::ServiceExt;

const TOKEN: &str = "admin";
/// The server defers uploads past the length of its queue, and these are not tried again.
const UPLOADS_AT_ONCE: usize = 32;

pub struct Server {
    pub cluster: Cluster,
    /// Every running job is reported, and not only the neighbours of those that end.
    pub reports_all_jobs: bool,
    routing: Routing,
    app: Arc<Instance>,
    router: Router,
    clock: Clock,
    _folder: tempfile::TempDir,
}

async fn send(router: Router, method: &str, path: &str, body: impl Into<Body>) -> Result<Bytes> {
    let request = Request::builder().method(method).uri(path).header("authorization", format!("Bearer {TOKEN}"));
    let response = router.oneshot(request.body(body.into())?).await?;
    let status = response.status();
    let answer = axum::body::to_bytes(response.into_body(), usize::MAX).await?;
    ensure!(status.is_success(), "{method} {path}: {status} {}", String::from_utf8_lossy(&answer));
    Ok(answer)
}

impl Server {
    /// Imports the site's topology and takes its first readings.
    pub async fn start(cluster: Cluster, routing: Routing) -> Result<Server> {
        // Commits to a disk would take most of the time.
        let folder = tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir())?;
        let database = format!("sqlite://{}/accuracy.db", folder.path().display());
        let settings = Settings { database, tokens: vec![(Role::Admin, TOKEN.into())], ..Settings::default() };
        let clock = Clock::starting_at(START);
        let app = Instance::open(settings, clock.clone()).await?;
        let mut server = Server {
            cluster,
            reports_all_jobs: false,
            routing,
            router: fabricwatch::router(&app),
            app,
            clock,
            _folder: folder,
        };
        server.import(BTreeSet::new()).await?;
        server.live_until(START).await?;
        Ok(server)
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        Ok(serde_json::from_slice(&send(self.router.clone(), "GET", path, "").await?)?)
    }

    async fn import(&self, down: BTreeSet<LinkIndex>) -> Result<()> {
        let subnet = Subnet::new(&self.cluster.network, down);
        let path = format!("/api/v1/topology?simulated=true&adaptive={}", self.routing == Routing::Adaptive);
        let texts = match self.routing {
            Routing::Ecmp => vec![subnet.cabling_csv()],
            Routing::NoTables => vec![subnet.ibnetdiscover()],
            Routing::Known | Routing::Adaptive => vec![subnet.ibnetdiscover(), subnet.dump_fts()],
        };
        for text in texts {
            send(self.router.clone(), "POST", &path, text).await?;
        }
        Ok(())
    }

    /// Discoveries arrive at their times. Readings and jobs arrive at the end, and then the server does its duties.
    pub async fn live_until(&mut self, time: Time) -> Result<Step> {
        let step = self.cluster.skip_to(time);
        for (found, down) in &step.discoveries {
            self.clock.set(*found);
            self.import(down.clone()).await?;
        }
        self.clock.set(time);
        let mut uploads = JoinSet::new();
        for (reporter, batches) in self.cluster.reporters.iter().zip(&step.batches) {
            let Some(first) = batches.first() else { continue };
            let upload = Upload {
                version: wire::VERSION,
                stream: reporter.name.clone(),
                host: reporter.name.clone(),
                simulated: true,
                sent: time + reporter.setup.skew,
                oldest_seq: first.seq,
                batches: batches.iter().collect(),
            };
            if uploads.len() == UPLOADS_AT_ONCE {
                uploads.join_next().await.transpose()?.transpose()?;
            }
            uploads.spawn(send(self.router.clone(), "POST", wire::PATH, serde_json::to_vec(&upload)?));
        }
        uploads.join_all().await.into_iter().try_for_each(|answer| answer.map(drop))?;
        for job in &step.ended {
            let path = format!("/api/v1/jobs/{}", job.id);
            send(self.router.clone(), "PUT", &path, serde_json::to_vec(&job.record)?).await?;
            if !job.output.is_empty() {
                send(self.router.clone(), "POST", &format!("{path}/log"), job.output.clone()).await?;
            }
        }
        // Only a job's neighbours matter to its diagnosis before they end.
        let hosts: BTreeSet<String> = step.ended.iter().flat_map(|job| job.record.nodes.iter()).collect();
        for (id, record) in self
            .cluster
            .running_jobs()
            .filter(|(_, job)| self.reports_all_jobs || job.nodes.iter().any(|host| hosts.contains(&host)))
        {
            send(self.router.clone(), "PUT", &format!("/api/v1/jobs/{id}"), serde_json::to_vec(&record)?).await?;
        }
        // The alert rules run before the review, so they see new diagnoses only the second time.
        self.app.run_due_tasks().await?;
        if !step.ended.is_empty() {
            self.app.run_due_tasks().await?;
        }
        Ok(step)
    }
}
