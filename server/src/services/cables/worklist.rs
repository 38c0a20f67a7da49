//! The cables that need attention, the costliest first.

use crate::services::replaced::PageFabric;
use fabricwatch_core::links::DatedFinding;
use std::collections::BTreeSet;
use std::sync::Arc;

use fabricwatch_core::links::records::{CableRecords, Replacement};
use fabricwatch_core::links::replacement::{ReplacementCheck, State};
use fabricwatch_core::links::{CableHistory, Fabric, Link, LinkIndex, Thresholds, Trend, health};
use fabricwatch_core::model::{CLOCK_SLACK, DAY, End, Health, MINUTE, Span, Time};
use fabricwatch_core::telemetry::Observations;
use fabricwatch_core::verdict::lost_time;
use fabricwatch_core::verdict::lost_time::Lost;
use serde::Serialize;
use utoipa::ToSchema;

use crate::services::App;
use crate::state::window;

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Cable {
    #[serde(skip)]
    pub index: LinkIndex,
    pub id: String,
    pub ends: Vec<End>,
    pub label: Option<String>,
    pub serial: Option<String>,
    /// The serial number was read from the module, and nobody entered it.
    #[serde(skip)]
    pub is_serial_read: bool,
    pub health: Health,
    pub reasons: Vec<String>,
    /// What its bit error rates and modules say against it now.
    pub finding: Option<DatedFinding>,
    pub lost: Lost,
    /// One for each end. Absent where errors could not be counted.
    pub errors: Vec<Option<u64>>,
    pub flaps: u64,
    /// Its worst hour, as a multiple of the limit.
    #[serde(rename = "damage")]
    pub error_level: f64,
    #[serde(skip)]
    weight: f64,
    pub first_seen: Option<Time>,
    pub last_seen: Option<Time>,
    pub trend: Trend,
    pub replaced: Option<Replaced>,
    pub simulated: bool,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Replaced {
    #[serde(flatten)]
    pub replacement: Replacement,
    /// Absent until the replacement has been judged.
    #[serde(flatten)]
    #[schema(value_type = ReplacementCheck)]
    pub check: Option<ReplacementCheck>,
}

pub struct Worklist {
    pub fabric: Arc<Fabric>,
    pub cables: Vec<Cable>,
    /// Job time lost to the fabric, but to no cable on the list.
    pub elsewhere: Lost,
}

impl Worklist {
    pub const DEFAULT_RANGE: &str = "30d";

    pub async fn load(app: &Arc<App>, window: Span) -> anyhow::Result<Worklist> {
        let mut list = Worklist::of(app, window, None).await?;
        let is_troubled = |cable: &Cable| {
            let link = &list.fabric.links[cable.index];
            cable.first_seen.is_some()
                || cable.replaced.is_some()
                || cable.health == Health::Down
                || link.is_slow()
                || cable.finding.is_some()
                || link.remarks.failed_test.is_some()
        };
        list.cables.retain(is_troubled);

        list.cables.sort_by(|a, b| {
            let by_cost = b.lost.job_hours.total_cmp(&a.lost.job_hours).then(b.weight.total_cmp(&a.weight));
            let by_risk = a.finding.as_ref().zip(b.finding.as_ref()).map(|(a, b)| a.finding.by_urgency(&b.finding));
            let by_risk = by_risk.unwrap_or(b.finding.is_some().cmp(&a.finding.is_some()));
            by_cost.then(a.health.cmp(&b.health)).then(by_risk).then_with(|| a.ends.cmp(&b.ends))
        });
        Ok(list)
    }

    /// One link's entry over the last 30 days, troubled or not.
    pub async fn entry(app: &Arc<App>, link: &Link) -> anyhow::Result<Option<Cable>> {
        let mut entry =
            Worklist::of(app, Span::at(app.clock.now()).widened(30 * DAY, 0), Some(link)).await?.cables.pop();
        if let Some(cable) = &mut entry {
            cable.judge_replacement(app, link).await?;
        }
        Ok(entry)
    }

    async fn of(app: &Arc<App>, window: Span, only: Option<&Link>) -> anyhow::Result<Worklist> {
        let (current, now) = (PageFabric::current(app).await?, app.clock.now());
        let (PageFabric { fabric, .. }, with_errors) = match only {
            Some(link) => (current.with_earlier_names(app, &[link], window).await?, Vec::new()),
            None => {
                let with_errors = app.store.read().await?.ports_with_link_errors(window).await?;
                (current.with_earlier_ports(app, &with_errors).await?, with_errors)
            }
        };
        let mut blame = lost_time::share_out(&fabric, &app.store.jobs_blamed_on_the_fabric(window).await?);
        let records = app.store.cable_records().await?;
        let mut chosen = BTreeSet::new();
        if let Some(only) = only {
            chosen.extend(fabric.links.iter().position(|link| link.id == only.id));
        } else {
            chosen.extend(with_errors.into_iter().filter_map(|port| fabric.link_of_port(port)));
            chosen.extend(marked(app, &fabric, &records, window));
            chosen.retain(|index| !fabric.links[*index].remarks.retired);
            chosen.extend(blame.of_links.keys());
        }
        let ports = chosen.iter().flat_map(|index| fabric.links[*index].port_ids()).collect();
        let seen = window::of_ports(&app.cache, &ports, window, window::COARSEST_GRAIN).await?;
        let app = app.clone();
        let describe = move || {
            let thresholds = &app.config().thresholds;
            let cable = |index: LinkIndex| {
                let link = &fabric.links[index];
                let judged = health(link, &app.cache.read().seen, now, thresholds);
                let lost = blame.of_links.remove(&index).unwrap_or_default();
                Cable {
                    index,
                    health: judged.health,
                    reasons: judged.reasons,
                    label: records.label(link).map(String::from),
                    is_serial_read: records.serial(link).is_none(),
                    serial: records.serial(link).map(String::from).or_else(|| serial_read(&app, link)),
                    replaced: records
                        .replacement(link)
                        .map(|(_, it)| Replaced { replacement: it.clone(), check: None }),
                    ..Cable::with_history(
                        link,
                        lost,
                        &seen,
                        Span::new(window.from + 1, window.to.min(now).max(window.from + 1)),
                        thresholds,
                    )
                }
            };
            let cables = chosen.into_iter().map(cable).collect();
            Worklist { fabric, cables, elsewhere: blame.elsewhere }
        };
        Ok(tokio::task::spawn_blocking(describe).await?)
    }

    /// Returns these rows with their replacements judged. Judging is too slow to do for rows that are not shown.
    pub async fn rows(&self, app: &App, rows: std::ops::Range<usize>) -> anyhow::Result<Vec<Cable>> {
        let mut cables: Vec<Cable> = self.cables.iter().skip(rows.start).take(rows.len()).cloned().collect();
        for cable in &mut cables {
            cable.judge_replacement(app, &self.fabric.links[cable.index]).await?;
        }
        Ok(cables)
    }
}

fn serial_read(app: &App, link: &Link) -> Option<String> {
    let modules = link.measurements(&app.cache.read().latest, app.clock.now()).into_iter().filter_map(|it| it.module);
    modules.map(|module| module.serial).find(|serial| !serial.is_empty())
}

/// The links replaced in the window and, if the window reaches the present, those that may be down, are slow or have a finding.
fn marked(app: &App, fabric: &Fabric, records: &CableRecords, window: Span) -> Vec<LinkIndex> {
    let (seen, is_current) = (app.cache.read().seen.clone(), window.to >= app.clock.now() - MINUTE);
    let soon = app.clock.now() + CLOCK_SLACK;
    let was_replaced = |link: &Link| records.replacement(link).is_some_and(|(_, it)| window.contains(it.time));
    let is_down = |link: &Link| link.down_at(&seen, soon).is_some();
    let is_marked = |link: &Link| {
        was_replaced(link)
            || (is_current
                && (link.is_slow()
                    || is_down(link)
                    || link.remarks.cable.is_some()
                    || link.remarks.failed_test.is_some()))
    };
    (0..fabric.links.len()).filter(|index| is_marked(&fabric.links[*index])).collect()
}

impl Cable {
    fn with_history(link: &Link, lost: Lost, seen: &Observations, window: Span, thresholds: &Thresholds) -> Cable {
        let history = CableHistory::of(link, seen, window, thresholds);
        let times = || history.troubled.iter().flat_map(|span| [span.from, span.to]).chain(lost.first);
        Cable {
            index: 0,
            id: link.id.to_string(),
            ends: link.public_ends(),
            label: None,
            serial: None,
            is_serial_read: false,
            health: Health::Unobserved,
            reasons: Vec::new(),
            finding: link.remarks.cable.as_deref().cloned(),
            flaps: history.flaps,
            error_level: history.error_level,
            weight: history.weight(),
            first_seen: times().min(),
            last_seen: times().max(),
            trend: history.trend,
            errors: history.errors,
            replaced: None,
            simulated: link.simulated || lost.is_simulated,
            lost,
        }
    }

    async fn judge_replacement(&mut self, app: &App, link: &Link) -> anyhow::Result<()> {
        if let Some(replaced) = &mut self.replaced {
            let check = super::replacement::judge(app, link, replaced.replacement.time).await?;
            // The errors were the old cable's.
            if check.state == State::Clean {
                self.trend = Trend::Quiet;
            }
            replaced.check = Some(check);
        }
        Ok(())
    }
}
