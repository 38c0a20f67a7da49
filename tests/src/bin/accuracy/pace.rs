//! Plays the sites whose jobs hang or are slowed, and scores what was said of each job while it ran and at its end.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use fabricwatch_core::model::{Activity, Span, Suspect};
use fabricwatch_core::verdict::Diagnosis;
use fabricwatch_sim::trial::{IDS_PER_SITE, PACE_ROUNDS, PaceSite, PaceTruth, ROUND, START, Trouble};
use tokio::task::JoinSet;

use crate::FIRST_MEASURING_SEED;
use crate::outcome::is_same_link;
use crate::report::Target;
use crate::server::Server;

pub struct Outcome {
    truth: PaceTruth,
    output: String,
    while_running: Vec<Diagnosis>,
    at_the_end: Diagnosis,
}

impl Outcome {
    fn is_traced(&self) -> bool {
        self.truth.job.cause.as_ref().is_some_and(|cause| cause.left_a_trace)
    }

    fn names_culprit(&self) -> bool {
        let real = self.truth.job.cause.as_ref().and_then(|cause| cause.culprit.as_ref());
        match (real, self.at_the_end.suspects.first()) {
            (Some(Suspect::Link { ends: real }), Some(Suspect::Link { ends })) => is_same_link(real, ends),
            (real, named) => real.is_some() && real == named,
        }
    }

    fn was_called_hung(&self) -> bool {
        self.while_running.iter().any(|it| it.activity.as_ref().is_some_and(Activity::is_hung))
    }

    fn was_called_slowed(&self) -> bool {
        self.while_running.iter().chain([&self.at_the_end]).any(|it| it.slowdown.is_some())
    }

    fn is_miss(&self) -> bool {
        match self.truth.trouble {
            Some(_) => self.is_traced() && !self.names_culprit(),
            None => self.was_called_hung() || self.was_called_slowed(),
        }
    }

    /// Its fault, or a healthy job's habit.
    fn kind(&self) -> String {
        match self.truth.trouble.zip(self.truth.job.cause.as_ref()) {
            Some((trouble, cause)) => format!("{trouble:?}: {}", cause.kind).to_lowercase(),
            None => format!("healthy: {}", self.truth.habit),
        }
    }
}

async fn play(PaceSite { site, cluster, truths }: PaceSite) -> Result<Vec<Outcome>> {
    let mut server = Server::start(cluster, site.routing).await?;
    server.reports_all_jobs = true;
    let (mut outcomes, mut while_running) = (Vec::new(), BTreeMap::<String, Vec<Diagnosis>>::new());
    let path = |id: &str| format!("/api/v1/jobs/{id}/diagnosis");
    for round in (0..PACE_ROUNDS).map(|round| Span::new(START + round * ROUND, START + (round + 1) * ROUND)) {
        let mut ended = Vec::new();
        for time in PaceSite::looks(round).into_iter().chain([round.to]).filter(|_| outcomes.len() < truths.len()) {
            ended.extend(server.live_until(time).await?.ended);
            for (id, _) in server.cluster.running_jobs() {
                while_running.entry(id.into()).or_default().push(server.get(&path(id)).await?);
            }
        }
        for job in ended {
            outcomes.push(Outcome {
                truth: truths.iter().find(|truth| truth.job.id == job.id).context("a job has no truth")?.clone(),
                while_running: while_running.remove(&job.id).unwrap_or_default(),
                at_the_end: server.get(&path(&job.id)).await?,
                output: job.output,
            });
        }
    }
    Ok(outcomes)
}

pub async fn play_sites(seed: u64, least_troubled: usize) -> Result<Vec<Outcome>> {
    let at_once = std::thread::available_parallelism()?.get();
    let (mut playing, mut outcomes) = (JoinSet::new(), Vec::new());
    let (mut sites, mut troubled) = (0, 0);
    loop {
        while troubled < least_troubled.max(1) && playing.len() < at_once {
            sites += 1;
            let site = PaceSite::new(seed, sites);
            troubled += site.truths.iter().filter(|truth| truth.trouble.is_some()).count();
            playing.spawn_blocking(|| {
                tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(play(site))
            });
        }
        let Some(played) = playing.join_next().await else { break };
        outcomes.extend(played??);
    }
    outcomes.sort_by_key(|outcome| outcome.truth.job.id.parse::<u64>().ok());
    Ok(outcomes)
}

type Test = fn(&Outcome) -> bool;

/// The share, which is NaN of no jobs and so meets no goal, and its text.
fn measure(jobs: &[Outcome], among: impl Fn(&Outcome) -> bool, counts: Test) -> (f64, String) {
    let among = Vec::from_iter(jobs.iter().filter(|job| among(job)));
    let (part, whole) = (among.iter().filter(|job| counts(job)).count(), among.len());
    let share = part as f64 / whole as f64;
    (share, if whole == 0 { "no cases".into() } else { format!("{share:.3} ({part}/{whole})") })
}

pub fn report(seed: u64, jobs: &[Outcome], lists_misses: bool) -> [Target; 2] {
    let count = |trouble| jobs.iter().filter(|job| job.truth.trouble == trouble).count();
    let [hung, slowed, healthy] = [Some(Trouble::Hang), Some(Trouble::Slowdown), None].map(count);
    println!("\nSimulated, seed {seed}: {hung} jobs that hung, {slowed} that were slowed and {healthy} healthy ones.");
    for (what, trouble) in [("hangs", Trouble::Hang), ("slowdowns", Trouble::Slowdown)] {
        let among = |job: &Outcome| job.truth.trouble == Some(trouble) && job.is_traced();
        println!(
            "  {:<50}{}",
            format!("the culprit is first, in {what}"),
            measure(jobs, among, Outcome::names_culprit).1
        );
    }
    // A watchdog ends the other hangs before they are long enough.
    let lasts = |job: &Outcome| job.truth.trouble == Some(Trouble::Hang) && job.truth.job.state == Some("cancelled");
    println!(
        "  {:<50}{}",
        "hangs with no watchdog, called hung as they ran",
        measure(jobs, lasts, Outcome::was_called_hung).1
    );
    if seed < FIRST_MEASURING_SEED {
        break_down(jobs);
    }
    for job in jobs.iter().filter(|job| lists_misses && job.is_miss()) {
        let is_alarm = |it: &&Diagnosis| it.slowdown.is_some() || it.activity.as_ref().is_some_and(Activity::is_hung);
        let alarm = job.while_running.iter().find(is_alarm).filter(|_| job.truth.trouble.is_none());
        let summary = &alarm.unwrap_or(&job.at_the_end).summary;
        println!("  {:>6} {} ({}): {summary}", job.truth.job.id, job.kind(), job.truth.habit);
    }
    let (found, found_text) = measure(jobs, Outcome::is_traced, Outcome::names_culprit);
    // A job on one host is never judged by its traffic, so it would only flatter the figure.
    let is_healthy = |job: &Outcome| job.truth.trouble.is_none() && job.truth.job.hosts.len() > 1;
    let (false_alarms, false_text) = measure(jobs, is_healthy, Outcome::is_miss);
    [
        Target::new("the culprit is first, in hangs and slowdowns", "at least 0.95", found_text, found >= 0.95),
        Target::new("healthy jobs called slowed or hung", "under 0.01", false_text, false_alarms < 0.01),
    ]
}

fn break_down(jobs: &[Outcome]) {
    let columns: [(&str, Test); 5] = [
        ("jobs", |_| true),
        ("traced", Outcome::is_traced),
        ("missed", Outcome::is_miss),
        ("called hung", Outcome::was_called_hung),
        ("called slowed", Outcome::was_called_slowed),
    ];
    let mut groups: BTreeMap<String, Vec<&Outcome>> = BTreeMap::new();
    jobs.iter().for_each(|job| groups.entry(job.kind()).or_default().push(job));
    println!("\n{:<42}{}", "By fault or habit", columns.map(|(name, _)| format!("  {name:>5}")).concat());
    for (group, jobs) in groups {
        let cell = |(name, test): (&str, Test)| {
            format!("  {:>1$}", jobs.iter().filter(|job| test(job)).count(), name.len().max(5))
        };
        println!("  {group:<40}{}", columns.map(cell).concat());
    }
}

pub async fn show(seed: u64, id: u64) -> Result<()> {
    let outcomes = play(PaceSite::new(seed, id / IDS_PER_SITE)).await?;
    let job = outcomes.iter().find(|job| job.truth.job.id == id.to_string());
    let job = job.with_context(|| format!("seed {seed} has no job {id}"))?;
    println!("Truth: {:#?}\n\nOutput:\n{}", job.truth, job.output);
    job.while_running.iter().for_each(|diagnosis| println!("While it ran: {}", diagnosis.summary));
    println!("{}", serde_json::to_string_pretty(&job.at_the_end)?);
    Ok(())
}
