//! Measures how often the verdict is right: simulated sites report to real servers in this process.

mod baselines;
mod cables;
mod outcome;
mod pace;
mod pages;
mod report;
mod server;
mod week;

use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::{Parser, value_parser};
use fabricwatch_sim::trial::{IDS_PER_SITE, Trial};
use outcome::Outcome;
use tokio::task::JoinSet;

/// Single jobs of the seeds from here on are never shown, so that no rule is written from one.
const FIRST_MEASURING_SEED: u64 = 100;

/// For so many failed jobs, one job hangs or is slowed.
const JOBS_PER_TROUBLED_JOB: usize = 4;

/// Runs simulated jobs with known faults through the server, and scores its verdicts.
///
/// Exits 0 if every target is met, 1 if one is missed, and 2 on an error.
#[derive(Parser)]
#[command(name = "fabricwatch-accuracy")]
struct Cli {
    /// Seeds below 100 are for tuning the rules, and the others for measuring them. Each must meet every target
    #[arg(long, value_delimiter = ',', default_values_t = [1000, 2000, 3000])]
    seed: Vec<u64>,
    /// Add sites until at least this many jobs have failed
    #[arg(long, default_value_t = 2400, value_parser = value_parser!(u32).range(1..=1_000_000))]
    jobs: u32,
    /// List each job whose verdict is wrong, whose trace was missed, or whose culprit is not the first suspect
    #[arg(long)]
    misses: bool,
    /// Print only this job's truth, output and diagnosis. With --only pace, it is a job of that part
    #[arg(long, value_name = "JOB", conflicts_with_all = ["jobs", "misses"])]
    show: Option<u64>,
    /// Run only this part
    #[arg(long)]
    only: Option<Part>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Part {
    Jobs,
    /// Hangs and slowdowns
    Pace,
    Week,
    /// Warnings before cables fail, which have no target
    Cables,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    match run(Cli::parse()).await {
        Ok(has_passed) => ExitCode::from(u8::from(!has_passed)),
        Err(error) => {
            eprintln!("fabricwatch-accuracy: {error:#}");
            ExitCode::from(2)
        }
    }
}

async fn run(cli: Cli) -> Result<bool> {
    let is_tuning = cli.seed.iter().all(|seed| *seed < FIRST_MEASURING_SEED);
    ensure!(
        is_tuning || (!cli.misses && cli.show.is_none()),
        "--misses and --show need a --seed below {FIRST_MEASURING_SEED}"
    );
    let mut has_passed = true;
    for seed in &cli.seed {
        has_passed &= run_seed(*seed, &cli).await?;
    }
    Ok(has_passed)
}

async fn run_seed(seed: u64, &Cli { jobs, misses, show, only, .. }: &Cli) -> Result<bool> {
    if let Some(id) = show.filter(|_| only == Some(Part::Pace)) {
        return pace::show(seed, id).await.map(|()| true);
    }
    if let Some(id) = show {
        let (trial, name) = (Trial::new(seed, id / IDS_PER_SITE), id.to_string());
        ensure!(trial.truths.iter().any(|truth| truth.id == name), "seed {seed} has no job {id}");
        outcome::play(trial).await?.iter().filter(|outcome| outcome.truth.id == name).try_for_each(report::show)?;
        return Ok(true);
    }
    let mut targets = Vec::new();
    if only.is_none_or(|part| part == Part::Jobs) {
        let outcomes = play_sites(seed, jobs as usize).await?;
        report::describe(seed, &outcomes);
        if seed < FIRST_MEASURING_SEED {
            report::break_down(&outcomes);
        }
        if misses {
            report::list_misses(&outcomes);
        }
        targets.extend(report::targets(&outcomes));
    }
    if only.is_none_or(|part| part == Part::Pace) {
        targets.extend(pace::report(
            seed,
            &pace::play_sites(seed, jobs as usize / JOBS_PER_TROUBLED_JOB).await?,
            misses,
        ));
    }
    if only.is_none_or(|part| part == Part::Cables) {
        cables::report(seed);
    }
    if only.is_none_or(|part| part == Part::Week) {
        targets.extend(week::play(seed).await?);
    }
    println!("\nTargets, seed {seed}");
    targets.iter().for_each(|target| println!("{target}"));
    println!();
    Ok(targets.iter().all(|target| target.is_met))
}

/// Each site has a server of its own, so they can run side by side.
async fn play_sites(seed: u64, least_failed: usize) -> Result<Vec<Outcome>> {
    let at_once = std::thread::available_parallelism()?.get();
    let (mut playing, mut outcomes) = (JoinSet::new(), Vec::new());
    let (mut sites, mut failed) = (0, 0);
    loop {
        while failed < least_failed && playing.len() < at_once {
            sites += 1;
            let trial = Trial::new(seed, sites);
            failed += trial.truths.iter().filter(|truth| truth.cause.is_some()).count();
            playing.spawn_blocking(|| {
                tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(outcome::play(trial))
            });
        }
        let Some(played) = playing.join_next().await else { break };
        outcomes.extend(played??);
    }
    outcomes.sort_by_key(|outcome| (outcome.truth.id.parse::<u64>().ok(), outcome.truth.run.from));
    Ok(outcomes)
}
