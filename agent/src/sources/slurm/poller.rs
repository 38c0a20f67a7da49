//! One round of questions to Slurm, each asked no more often than it is worth.

use std::collections::HashSet;

use fabricwatch_core::model::{DAY, JobReport, MINUTE, Millis, Span, Step, Time};
use fabricwatch_core::slurm::{KnownJobs, Listed, Listing, Site, amend, lacks_final_state};
use fabricwatch_system::slurm::Commands;

/// How long Slurm's version and settings are cached. They can change while the agent runs.
const SITE_HOLDS_FOR: Millis = 10 * MINUTE;
const STEP_MANAGERS_PAUSE: Millis = MINUTE;
/// Listing steps takes at most one part in this many of the time. Single jobs can have step managers at any site.
const STEPS_REST_FACTOR: Millis = 20;
/// A longer time between two listings is an absence.
const LONGEST_GAP: Millis = MINUTE;
const LONGEST_LOOK_BACK: Millis = DAY;
const ACCOUNTING_RETRY: Millis = MINUTE;
/// A job from accounting stays in the listing this long, so that its output is read.
const RECOVERED_FOR: Millis = 5 * MINUTE;

pub struct Poller {
    pub known_jobs: KnownJobs,
    slurm: Option<(Commands, Site, Time)>,
    last_listing: Time,
    is_first: bool,
    /// A gap between listings in which jobs may have ended unseen, and that accounting has not yet been asked about.
    absence: Option<Span>,
    accounting_due: Time,
    accounting_problem: Option<String>,
    recovered: Vec<(Time, Listed)>,
    steps: Vec<(String, Step)>,
    steps_due: Time,
    steps_problem: Option<String>,
}

pub struct Round {
    pub jobs: Vec<Listed>,
    pub news: Vec<JobReport>,
    /// What could not be read from Slurm.
    pub problems: Vec<String>,
}

impl Poller {
    pub fn resume(known_jobs: KnownJobs, complete_until: Time) -> Poller {
        Poller {
            known_jobs,
            slurm: None,
            last_listing: complete_until,
            is_first: true,
            absence: None,
            accounting_due: Time(0),
            accounting_problem: None,
            recovered: Vec::new(),
            steps: Vec::new(),
            steps_due: Time(0),
            steps_problem: None,
        }
    }

    /// Every job that ended before this has been reported.
    pub fn complete_until(&self) -> Time {
        self.absence.map_or(self.last_listing, |absence| absence.from)
    }

    pub fn poll(&mut self, clock: &dyn Fn() -> Time) -> anyhow::Result<Round> {
        let asked = clock();
        let (mut slurm, site, learnt) = match self.slurm.take().filter(|(.., learnt)| asked - *learnt < SITE_HOLDS_FOR)
        {
            Some(known) => known,
            None => {
                let slurm = Commands::new()?;
                let site = slurm.site();
                (slurm, site, asked)
            }
        };
        let mut listing = slurm.jobs(None, asked)?;
        if site.has_accounting && (self.is_first || asked - self.last_listing > LONGEST_GAP) {
            self.absence = Some(Span::new(self.complete_until().min(asked), asked));
        }
        self.absence.take_if(|_| !site.has_accounting);
        (self.last_listing, self.is_first) = (asked, false);
        self.add_steps(&slurm, site, &mut listing, clock);
        let earlier_attempts = self.recover(&mut slurm, &mut listing, clock());
        let mut news = self.known_jobs.update_from(&listing, clock());
        let unexplained: Vec<&str> = news.iter().filter(|it| lacks_final_state(it)).map(|it| it.id.as_str()).collect();
        if site.has_accounting && !unexplained.is_empty() && asked >= self.accounting_due {
            let accounted = slurm.accounted_of(&unexplained);
            let accounted = self.note_accounting(accounted, clock()).unwrap_or_default();
            news.iter_mut().for_each(|report| amend(report, &accounted));
        }
        let is_reported =
            |report: &JobReport| news.iter().any(|it| it.id == report.id && it.run.started == report.run.started);
        let news =
            earlier_attempts.into_iter().filter(|report| !is_reported(report)).chain(news.iter().cloned()).collect();
        self.slurm = Some((slurm, site, learnt));
        let unread = listing.unread.iter().map(|(id, reason)| format!("job {id:.20} is left out: {reason}"));
        let problems = unread.chain(self.steps_problem.clone()).chain(self.accounting_problem.clone()).collect();
        Ok(Round { jobs: listing.jobs, news, problems })
    }

    fn add_steps(&mut self, slurm: &Commands, site: Site, listing: &mut Listing, clock: &dyn Fn() -> Time) {
        let asked = clock();
        if asked >= self.steps_due && listing.jobs.iter().any(|job| job.state == "running") {
            self.steps_problem = slurm.steps().map(|steps| self.steps = steps).err().map(|it| format!("steps: {it:#}"));
            let least = if site.has_step_managers { STEP_MANAGERS_PAUSE } else { 0 };
            self.steps_due = asked + least.max((clock() - asked) * STEPS_REST_FACTOR);
        }
        listing.add_steps(&self.steps);
    }

    /// Adds to the listing the jobs that ended in an absence. Returns the attempts that a later one has replaced.
    fn recover(&mut self, slurm: &mut Commands, listing: &mut Listing, now: Time) -> Vec<JobReport> {
        let mut earlier_attempts = Vec::new();
        let listed: HashSet<String> = listing.jobs.iter().map(|job| job.id.clone()).collect();
        self.recovered.retain(|(found, job)| now - *found < RECOVERED_FOR && !listed.contains(&job.id));
        if let Some(absence) = self.absence.filter(|_| now >= self.accounting_due) {
            let accounted = slurm.accounted_since(absence.from.max(now - LONGEST_LOOK_BACK), now);
            if let Some(accounted) = self.note_accounting(accounted, now) {
                let (latest, earlier) = self.known_jobs.missed(accounted, listing, absence);
                self.recovered.retain(|(_, job)| latest.iter().all(|other| other.id != job.id));
                self.recovered.extend(latest.into_iter().map(|job| (now, job)));
                (earlier_attempts, self.absence) = (earlier, None);
            }
        }
        listing.jobs.extend(self.recovered.iter().map(|(_, job)| job.clone()));
        earlier_attempts
    }

    fn note_accounting(&mut self, answer: anyhow::Result<Vec<Listed>>, now: Time) -> Option<Vec<Listed>> {
        self.accounting_problem = answer.as_ref().err().map(|error| format!("{error:#}"));
        if answer.is_err() {
            self.accounting_due = now + ACCOUNTING_RETRY;
        }
        answer.ok()
    }
}
