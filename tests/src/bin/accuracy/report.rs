//! The figures, as text.

use std::collections::BTreeMap;
use std::fmt;

use fabricwatch_core::model::{End, Hostlist, Suspect, Verdict};

use crate::outcome::{JUDGES, Outcome};

/// The place of fabricwatch among the [`JUDGES`].
const OURS: usize = 0;
/// With fewer, a precision of 0.98 would mean little.
const LEAST_FABRIC_VERDICTS: usize = 150;

pub struct Target {
    what: &'static str,
    goal: String,
    measured: String,
    pub is_met: bool,
}

impl Target {
    pub fn new(what: &'static str, goal: &str, measured: String, is_met: bool) -> Target {
        Target { what, goal: goal.into(), measured, is_met }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Target { what, goal, measured, is_met } = self;
        write!(f, "{}  {what:<52} {measured:<18} goal: {goal}", if *is_met { "PASS" } else { "FAIL" })
    }
}

/// Whether a job counts, given one judge's answer.
type Test = fn(&Outcome, usize) -> bool;

enum Goal {
    AtLeast(f64),
    Under(f64),
    Never,
    None,
}

struct Figure {
    what: &'static str,
    goal: Goal,
    among: Test,
    counts: Test,
}

fn says(job: &Outcome, judge: usize, verdict: Verdict) -> bool {
    job.has_failed() && job.answers[judge].verdict == verdict
}

fn is_traceable(job: &Outcome, verdict: Verdict) -> bool {
    job.is_traced() && job.truth.verdict() == verdict
}

/// The ends of the link at fault, if it left a trace on a known route.
fn findable_link(job: &Outcome) -> Option<&[End]> {
    match job.culprit() {
        Some(Suspect::Link { ends }) if job.is_traced() && job.has_known_routes => Some(ends),
        _ => None,
    }
}

#[rustfmt::skip]
const FIGURES: [Figure; 16] = [
    Figure { what: "fabric: precision", goal: Goal::AtLeast(0.98), among: |job, judge| says(job, judge, Verdict::Fabric), counts: Outcome::is_right },
    Figure { what: "fabric: recall of faults that left a trace", goal: Goal::AtLeast(0.90), among: |job, _| is_traceable(job, Verdict::Fabric), counts: Outcome::is_right },
    Figure { what: "node: precision", goal: Goal::AtLeast(0.95), among: |job, judge| says(job, judge, Verdict::Node), counts: Outcome::is_right },
    Figure { what: "node: recall of faults that left a trace", goal: Goal::AtLeast(0.90), among: |job, _| is_traceable(job, Verdict::Node), counts: Outcome::is_right },
    Figure { what: "application: precision", goal: Goal::AtLeast(0.95), among: |job, judge| says(job, judge, Verdict::Application), counts: Outcome::is_right },
    Figure { what: "application: recall of faults that left a trace", goal: Goal::AtLeast(0.90), among: |job, _| is_traceable(job, Verdict::Application), counts: Outcome::is_right },
    Figure { what: "the faulty link is first, where routes are known", goal: Goal::AtLeast(0.90), among: |job, _| findable_link(job).is_some(), counts: Outcome::names_culprit },
    Figure { what: "  of those, links between switches", goal: Goal::None, among: |job, _| findable_link(job).is_some_and(|ends| ends[0].device.is_none()), counts: Outcome::names_culprit },
    Figure { what: "verdicts that are high", goal: Goal::AtLeast(0.30), among: |job, _| job.has_failed(), counts: Outcome::is_high },
    Figure { what: "wrong among the high", goal: Goal::Under(0.005), among: |job, judge| job.has_failed() && job.is_high(judge), counts: |job, judge| !job.is_right(judge) },
    Figure { what: "critical pages for jobs that died of their own bugs", goal: Goal::Under(0.001), among: |job, judge| judge == OURS && job.truth.verdict() == Verdict::Application, counts: |job, _| job.has_paged },
    Figure { what: "failed jobs called no_fault_found", goal: Goal::Never, among: |job, _| job.has_failed(), counts: |job, judge| says(job, judge, Verdict::NoFaultFound) },
    Figure { what: "configuration: precision", goal: Goal::None, among: |job, judge| says(job, judge, Verdict::Configuration), counts: Outcome::is_right },
    Figure { what: "configuration: recall of faults that left a trace", goal: Goal::None, among: |job, _| is_traceable(job, Verdict::Configuration), counts: Outcome::is_right },
    Figure { what: "passing jobs that are blamed on something", goal: Goal::None, among: |job, _| !job.has_failed(), counts: Outcome::is_misblamed },
    Figure { what: "passing jobs that are called slowed", goal: Goal::Under(0.01), among: |job, judge| judge == OURS && !job.has_failed(), counts: |job, _| job.diagnosis.slowdown.is_some() },
];

impl Figure {
    /// The share, which is NaN of no jobs and so meets no goal, and its text.
    fn measure(&self, jobs: &[Outcome], judge: usize) -> (f64, String) {
        let among = jobs.iter().filter(|job| (self.among)(job, judge));
        let (part, whole) = (among.clone().filter(|job| (self.counts)(job, judge)).count(), among.count());
        let share = part as f64 / whole as f64;
        (share, if whole == 0 { "no cases".into() } else { format!("{share:.3} ({part}/{whole})") })
    }
}

pub fn targets(jobs: &[Outcome]) -> impl Iterator<Item = Target> {
    let verdicts = jobs.iter().filter(|job| says(job, OURS, Verdict::Fabric)).count();
    let goal = format!("at least {LEAST_FABRIC_VERDICTS}");
    let enough = Target::new("fabric verdicts", &goal, verdicts.to_string(), verdicts >= LEAST_FABRIC_VERDICTS);
    [enough].into_iter().chain(FIGURES.iter().filter_map(|figure| {
        let (share, measured) = figure.measure(jobs, OURS);
        let (goal, is_met) = match figure.goal {
            Goal::AtLeast(least) => (format!("at least {least:.2}"), share >= least),
            Goal::Under(limit) => (format!("under {limit}"), share < limit),
            Goal::Never => ("none".into(), share == 0.0),
            Goal::None => return None,
        };
        Some(Target::new(figure.what, &goal, measured, is_met))
    }))
}

pub fn describe(seed: u64, jobs: &[Outcome]) {
    let failed = jobs.iter().filter(|job| job.has_failed()).count();
    println!("Simulated, seed {seed}: {failed} failed jobs and {} that passed.", jobs.len() - failed);
    let of_fabric = jobs.iter().filter(|job| job.truth.verdict() == Verdict::Fabric).count();
    println!("The fabric caused {:.1}% of the failures.", 100.0 * of_fabric as f64 / failed as f64);
    (0..JUDGES.len()).for_each(|judge| confusion_matrix(jobs, judge));
    println!("\n{:<52}{}", "Figures", JUDGES.map(|judge| format!("{judge:>21}")).concat());
    for figure in &FIGURES {
        let cells: String = (0..JUDGES.len()).map(|judge| format!("{:>21}", figure.measure(jobs, judge).1)).collect();
        println!("{:<52}{cells}", figure.what);
    }
}

pub fn break_down(jobs: &[Outcome]) {
    breakdown("By fault", jobs, |job| {
        job.truth.cause.iter().map(|cause| format!("{}: {}", cause.verdict.as_str(), cause.kind)).collect()
    });
    breakdown("By circumstance", jobs, circumstances);
}

fn circumstances(job: &Outcome) -> Vec<String> {
    let truth = &job.truth;
    let end = if job.output.contains("Watchdog caught") { "watchdog" } else { truth.state.unwrap_or("exit") };
    let size = match truth.hosts.len() {
        1 => "one host",
        2..100 => "a few hosts",
        _ => "hundreds of hosts",
    };
    let log = truth.cut.map_or("whole".into(), |cut| format!("{cut:?}"));
    let own = [
        format!("library: {:?}", truth.program.library),
        format!("log: {log}"),
        format!("end: {end}"),
        format!("job: {size}"),
    ];
    job.site.map(String::from).into_iter().chain(own).collect()
}

/// A row for each truth, and a column for each verdict.
fn confusion_matrix(jobs: &[Outcome], judge: usize) {
    println!("\n{:<26}{}", JUDGES[judge], Verdict::ALL.map(|verdict| format!("{:>15}", verdict.as_str())).concat());
    let mut rows: BTreeMap<(Verdict, bool), [usize; 6]> = BTreeMap::new();
    for job in jobs {
        let row = rows.entry((job.truth.verdict(), job.has_failed() && !job.is_traced())).or_default();
        row[job.answers[judge].verdict as usize] += 1;
    }
    for ((truth, is_traceless), counts) in rows {
        let name = if truth == Verdict::NoFaultFound { "passed" } else { truth.as_str() };
        let name = format!("{name}{}", if is_traceless { ", no trace" } else { "" });
        println!("  {name:<24}{}", counts.map(|count| format!("{count:>15}")).concat());
    }
}

fn breakdown(title: &str, jobs: &[Outcome], groups_of: impl Fn(&Outcome) -> Vec<String>) {
    let columns: [(&str, Test); 8] = [
        ("jobs", |_, _| true),
        ("traced", |job, _| job.is_traced()),
        ("right", Outcome::is_right),
        ("missed", |job, judge| job.is_traced() && !job.is_right(judge)),
        ("misblamed", Outcome::is_misblamed),
        ("culprit 1st", Outcome::names_culprit),
        ("high", Outcome::is_high),
        ("high, wrong", |job, judge| job.is_high(judge) && !job.is_right(judge)),
    ];
    let mut groups: BTreeMap<String, Vec<&Outcome>> = BTreeMap::new();
    for job in jobs.iter().filter(|job| job.has_failed()) {
        groups_of(job).into_iter().for_each(|group| groups.entry(group).or_default().push(job));
    }
    println!("\n{title:<38}{}", columns.map(|(name, _)| format!("  {name:>5}")).concat());
    for (group, jobs) in groups {
        let count = |test: Test| jobs.iter().filter(|job| test(job, OURS)).count();
        println!(
            "  {group:<36}{}",
            columns.map(|(name, test)| format!("  {:>1$}", count(test), name.len().max(5))).concat()
        );
    }
}

/// How the answer falls short, if it does.
fn miss(job: &Outcome) -> Option<&'static str> {
    match job.is_right(OURS) {
        _ if job.has_paged && job.truth.verdict() == Verdict::Application => Some("paged"),
        false if job.is_misblamed(OURS) || job.is_high(OURS) && job.has_failed() => Some("wrong"),
        false if job.is_traced() || says(job, OURS, Verdict::NoFaultFound) => Some("missed"),
        true if job.is_traced() && job.culprit().is_some() && !job.names_culprit(OURS) => Some("suspect"),
        _ => None,
    }
}

pub fn list_misses(jobs: &[Outcome]) {
    let mut groups: BTreeMap<String, Vec<&Outcome>> = BTreeMap::new();
    for (job, how) in jobs.iter().filter_map(|job| Some((job, miss(job)?))) {
        let kind = job.truth.cause.as_ref().map_or("passed", |cause| cause.kind);
        let trace = if job.is_traced() { "traced" } else { "no trace" };
        let (truth, verdict) = (job.truth.verdict().as_str(), job.diagnosis.verdict.as_str());
        groups.entry(format!("{how:<7} {truth}: {kind} ({trace}) -> {verdict}")).or_default().push(job);
    }
    println!("\nMisses (--show JOB prints one in full)");
    for (group, jobs) in &groups {
        println!("{group}");
        for job in jobs {
            let (confidence, summary) = (job.diagnosis.confidence.as_str(), &job.diagnosis.summary);
            println!("  {:>6} {confidence}: {summary}\n         {}", job.truth.id, circumstances(job).join("; "));
        }
    }
    println!("\nMisses by fault");
    for (group, jobs) in &groups {
        let ids: Vec<_> = jobs.iter().take(4).map(|job| job.truth.id.as_str()).collect();
        println!("  {:>4}  {group:<78} {}", jobs.len(), ids.join(" "));
    }
}

pub fn show(job: &Outcome) -> anyhow::Result<()> {
    let truth = &job.truth;
    println!(
        "Job {} ({}) on {}, {} to {}",
        truth.id,
        truth.name,
        Hostlist::fold(&truth.hosts),
        truth.run.from,
        truth.run.to
    );
    println!("{:?}\nCircumstances: {}", truth.program, circumstances(job).join("; "));
    match &truth.cause {
        Some(cause) => println!(
            "Truth: {}, {} at {}; left a trace: {}",
            cause.verdict.as_str(),
            cause.kind,
            cause.time,
            cause.left_a_trace
        ),
        None => println!("Truth: it passed"),
    }
    job.culprit().iter().for_each(|culprit| println!("Culprit: {culprit}"));
    truth.failed_pairs.iter().for_each(|[sender, peer]| println!("Failed: {sender} to {peer}"));
    truth.bystanders.iter().for_each(|bystander| println!("Bystander: {bystander}"));
    println!("\nOutput{}:\n{}", truth.cut.map_or(String::new(), |cut| format!(" ({cut:?})")), job.output);
    println!("{}", serde_json::to_string_pretty(&job.diagnosis)?);
    Ok(())
}
