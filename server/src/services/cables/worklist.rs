//! The cables that need attention, the costliest first.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use fabricwatch_core::links::{Condition, Fabric, Link, LinkIndex, Thresholds, Trend, health};
use fabricwatch_core::model::{DAY, End, Health, MINUTE, Span, Time};
use fabricwatch_core::telemetry::Observations;
use fabricwatch_store::{Label, Replacement};
use serde::Serialize;
use utoipa::ToSchema;

use super::blame::{self, Lost};
use super::probation::{self, Probation};
use crate::services::App;

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Cable {
    #[serde(skip)]
    pub index: LinkIndex,
    pub id: String,
    pub ends: Vec<End>,
    pub label: Option<String>,
    pub serial: Option<String>,
    pub health: Health,
    pub reasons: Vec<String>,
    pub lost: Lost,
    /// One for each end. Absent where errors could not be counted.
    pub errors: Vec<Option<u64>>,
    pub flaps: u64,
    /// Its worst hour, as a multiple of the limit.
    pub damage: f64,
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
    #[schema(value_type = Probation)]
    pub probation: Option<Probation>,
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
            cable.first_seen.is_some() || cable.replaced.is_some() || cable.health == Health::Down || is_slow(link)
        };
        list.cables.retain(is_troubled);
        let harm = |cable: &Cable| cable.damage + cable.flaps as f64;
        list.cables.sort_by(|a, b| {
            let by_cost = b.lost.job_hours.total_cmp(&a.lost.job_hours).then(harm(b).total_cmp(&harm(a)));
            by_cost.then_with(|| (a.health, &a.ends).cmp(&(b.health, &b.ends)))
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
        let (fabric, now) = (super::current_fabric(app).await?, app.clock.now());
        let mut blame = blame::share_out(&fabric, &app.store.jobs_blamed_on_the_fabric(window).await?);
        let (labels, replacements) = (app.store.labels().await?, app.store.replacements().await?);
        let mut chosen = BTreeSet::new();
        if let Some(only) = only {
            chosen.extend(fabric.links.iter().position(|link| link.id == only.id));
        } else {
            let harmed = app.store.read().await?.ports_with_link_errors(window).await?;
            chosen.extend(harmed.into_iter().filter_map(|port| fabric.link_of_port(port)));
            chosen.extend(marked(app, &fabric, &replacements, window));
            chosen.retain(|index| !fabric.links[*index].remarks.retired);
            chosen.extend(blame.of_links.keys());
        }
        let ports = super::ports_of(chosen.iter().map(|index| &fabric.links[*index]));
        let seen = super::seen_at(app, &ports, window, super::COARSEST_GRAIN).await?;
        let app = app.clone();
        let describe = move || {
            let thresholds = &app.config().thresholds;
            let cable = |index: LinkIndex| {
                let link = &fabric.links[index];
                let (id, judged) = (link.id.to_string(), health(link, &app.cache.read().seen, now, thresholds));
                let (label, replacement) = (labels.get(&id), replacements.get(&id));
                let lost = blame.of_links.remove(&index).unwrap_or_default();
                Cable {
                    index,
                    health: judged.health,
                    reasons: judged.reasons,
                    label: label.map(|label| label.label.clone()).filter(|text| !text.is_empty()),
                    serial: serial(label, replacement),
                    replaced: replacement.map(|it| Replaced { replacement: it.clone(), probation: None }),
                    ..Cable::harmed(link, lost, &seen, Span::new(window.from, window.to.min(now)), thresholds)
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

fn is_slow(link: &Link) -> bool {
    link.peers_rate.is_some() || link.remarks.baseline_rate.is_some()
}

/// The links replaced in the window and, if the window reaches the present, those that may be down or are slow.
fn marked(app: &App, fabric: &Fabric, replacements: &HashMap<String, Replacement>, window: Span) -> Vec<LinkIndex> {
    let (live, is_current) = (app.cache.read(), window.to >= app.clock.now() - MINUTE);
    let replaced = replacements.iter().filter(|(_, replacement)| window.contains(replacement.time));
    let replaced: BTreeSet<u64> = replaced.filter_map(|(id, _)| u64::from_str_radix(id, 16).ok()).collect();
    let is_down = |link: &Link| {
        let mut latest = link.ends.iter().flat_map(|end| end.ports(&live.seen)).filter_map(|port| port.versions.last());
        link.missing_since.is_some() || latest.any(|version| version.info.state.is_down())
    };
    let is_marked = |link: &Link| replaced.contains(&link.id.0) || (is_current && (is_slow(link) || is_down(link)));
    (0..fabric.links.len()).filter(|index| is_marked(&fabric.links[*index])).collect()
}

/// The current serial number. One that was imported before a replacement belongs to the old cable.
fn serial(label: Option<&Label>, replacement: Option<&Replacement>) -> Option<String> {
    let imported = label.filter(|label| replacement.is_none_or(|replacement| label.time > replacement.time));
    let known = imported.map(|label| &label.serial).into_iter().chain(replacement.map(|it| &it.serial));
    known.into_iter().find(|serial| !serial.is_empty()).cloned()
}

impl Cable {
    fn harmed(link: &Link, lost: Lost, seen: &Observations, window: Span, thresholds: &Thresholds) -> Cable {
        let condition = Condition::of(link, seen, window, thresholds);
        let rises = link.ends.iter().flat_map(|end| end.ports(seen)).flat_map(|port| port.rises_in(window));
        let rises = rises.filter(|rise| {
            rise.counter.signal().is_link_error() && condition.host_off.within(rise.span).next().is_none()
        });
        let falls = condition.falls.iter().map(|fall| (fall.span.to, fall.count));
        let harms: Vec<(Time, u64)> = rises.map(|rise| (rise.span.to, rise.amount)).chain(falls).collect();
        let times = || harms.iter().map(|harm| harm.0).chain(lost.first);
        Cable {
            index: 0,
            id: link.id.to_string(),
            ends: link.public_ends(),
            label: None,
            serial: None,
            health: Health::Unobserved,
            reasons: Vec::new(),
            errors: (0..link.ends.len()).map(|end| condition.errors_at(end)).collect(),
            flaps: condition.flaps(),
            damage: condition.damage,
            first_seen: times().min(),
            last_seen: times().max(),
            trend: Trend::of(&harms, &condition, window.to),
            replaced: None,
            simulated: link.simulated || lost.is_simulated,
            lost,
        }
    }

    async fn judge_replacement(&mut self, app: &App, link: &Link) -> anyhow::Result<()> {
        if let Some(replaced) = &mut self.replaced {
            let probation = probation::judge(app, link, replaced.replacement.time).await?;
            // The errors were the old cable's.
            if probation.state == probation::State::Clean {
                self.trend = Trend::Quiet;
            }
            replaced.probation = Some(probation);
        }
        Ok(())
    }
}
