//! `fabricwatch fence`: the service that carries out the server's orders where the scheduler's rights are.

mod kubernetes;
mod slurm;

use std::time::Duration;

use anyhow::Context;
use fabricwatch_core::fence::orders::{self, DrainResult, OrderRequest, Orders, RequeueResult};
use fabricwatch_core::fence::{Drain, DrainState, Node, Step, step};
use fabricwatch_core::model::Hostlist;
use reqwest::Method;

use super::client::ServerOption;

const INTERVAL: Duration = Duration::from_secs(3);

#[derive(clap::Args)]
#[command(
    group(clap::ArgGroup::new("scheduler").args(["slurm", "kubernetes"]).required(true)),
    after_help = "It takes a token with the fence role. What it does is set under [fence] in the server's settings."
)]
pub struct Args {
    /// Drain with scontrol, which needs root or Slurm's own user
    #[arg(long)]
    slurm: bool,
    /// Cordon through the Kubernetes API, by KUBECONFIG or this pod's service account
    #[arg(long)]
    kubernetes: bool,
    /// Act only on these hosts, where one server watches several schedulers
    #[arg(long, value_name = "HOSTLIST")]
    hosts: Option<Hostlist>,
    #[command(flatten)]
    server: ServerOption,
}

trait Scheduler {
    fn node(&self, host: &str) -> anyhow::Result<Option<Node>>;
    fn drain(&self, node: &Node, reason: &str) -> anyhow::Result<()>;
    fn resume(&self, node: &Node) -> anyhow::Result<()>;
}

pub fn run(args: &Args) -> anyhow::Result<()> {
    super::output::log_to_stderr();
    let mut client = args.server.client("fence")?;
    let cluster = args.slurm.then(slurm::cluster).transpose()?;
    let scheduler: Box<dyn Scheduler> =
        if args.slurm { Box::new(slurm::Slurm) } else { Box::new(kubernetes::Nodes::connect()?) };
    let mut request = OrderRequest { cluster, hosts: args.hosts.clone(), ..OrderRequest::default() };
    let mut problem = None;
    tracing::info!("taking orders from {}", client.origin());
    loop {
        match client
            .send::<Orders>(client.request(Method::POST, orders::PATH).json(&request))
            .with_context(|| client.origin())
        {
            Ok(orders) => {
                problem = None;
                request.drains = orders.drains.iter().map(|drain| carry_out(&*scheduler, drain)).collect();
                request.requeues = follow_job_orders(&orders, request.cluster.as_deref().unwrap_or_default());
            }
            // The results are kept, and sent again.
            Err(error) => {
                let why = Some(format!("{error:#}"));
                if std::mem::replace(&mut problem, why.clone()) != why {
                    tracing::error!("cannot fetch orders: {error:#}");
                }
                // The token's file may have changed.
                client = args.server.client("fence").unwrap_or(client);
            }
        }
        std::thread::sleep(INTERVAL);
    }
}

fn carry_out(scheduler: &dyn Scheduler, drain: &Drain) -> DrainResult {
    let act = || {
        let node = scheduler.node(&drain.host)?;
        anyhow::Ok(match (step(drain, node.as_ref()), node.unwrap_or_default()) {
            (Step::Drain, node) => {
                scheduler.drain(&node, &drain.reason).map(|()| (DrainState::Drained, String::new()))?
            }
            (Step::Resume, node) => scheduler.resume(&node).map(|()| (DrainState::Resumed, drain.note.clone()))?,
            (Step::Report(state, note), _) => (state, note),
        })
    };
    let (state, note) =
        act().unwrap_or_else(|error| (drain.state, format!("The fence service failed, and will try again: {error:#}")));
    if (state, &note) != (drain.state, &drain.note) {
        tracing::info!("{}: {} {note}", drain.host, state.as_str());
    }
    DrainResult { id: drain.id, was: drain.state, state, note }
}

fn follow_job_orders(orders: &Orders, cluster: &str) -> Vec<RequeueResult> {
    let mut results = Vec::new();
    for order in &orders.jobs {
        if let Some(Err(error)) = order.comment.as_ref().map(|line| slurm::comment(order, cluster, line)) {
            tracing::warn!("job {} gets no AdminComment: {error:#}", order.job);
        }
        if let Some(hosts) = &order.requeue_without {
            let outcome = slurm::requeue(order, hosts).unwrap_or_else(|error| format!("not requeued: {error:#}"));
            tracing::info!("job {}: {outcome}", order.job);
            results.push(RequeueResult { job: order.job.clone(), outcome });
        }
    }
    results
}
