//! Finds the symptoms of one link.

use super::Ber;
use super::advice;
use super::{
    BerLimits, CableFinding, Decline, Fec, Levels, Measurement, Medium, Module, Peers, Prediction, Symptom,
    SymptomKind, scientific,
};
use crate::model::{DAY, LinkLayer, Rate, Time};

/// Fewer errors than this give no rate that can be held against a limit.
const LEAST_ERRORS: f64 = 20.0;
/// NVIDIA warns from this share of a limit on.
const NEAR: f64 = 0.5;
/// Under these shares of its limit, a rate is harmless however it compares with its peers, or with its past.
const HARMLESS_BESIDE_PEERS: f64 = 0.02;
const HARMLESS: f64 = 0.001;
/// A link trains anew after each flap, and sound ones then differ by up to tenfold.
const WORSE_AFTER_FLAP: f64 = 30.0;
const MOST_DAYS_LEFT: f64 = 30.0;
/// In °C, for a module that gives no alarm: the top of the industrial range.
const HOTTEST: f32 = 85.0;
/// Light this near to its alarm, in dB, is low.
pub(super) const LIGHT_MARGIN: f32 = 0.5;

/// All that is known of a link's physical layer. Only `ends` is needed.
#[derive(Clone, Debug, Default)]
pub struct LinkSignal<'a> {
    pub ends: Vec<EndSignal<'a>>,
    pub rate: Option<&'a Rate>,
    pub layer: LinkLayer,
    /// Of links with the same rate and [`LinkSignal::medium`].
    pub peers: Option<Peers>,
    /// The site's own limit on the raw rate.
    pub raw_limit: Option<f64>,
}

#[derive(Clone, Debug, Default)]
pub struct EndSignal<'a> {
    /// The port, for sentences.
    pub name: String,
    /// Empty for an end that nothing reads.
    pub measurement: Measurement,
    /// Its light was read long before its errors, so normal light clears nothing.
    pub is_module_old: bool,
    /// As for [`Decline::of`].
    pub history: &'a [(Time, f64)],
    /// The raw rate before the link last went down, if that was lately.
    pub before_flap: Option<f64>,
    /// What was wrong where its module was before, as a clause.
    pub bad_before: Option<String>,
}

impl LinkSignal<'_> {
    /// Modules that are read through some tools do not say what they are, so either end's word counts.
    pub fn medium(&self) -> Medium {
        self.modules().map(|(_, module)| module.medium).min().unwrap_or_default()
    }

    pub(super) fn modules(&self) -> impl Iterator<Item = (usize, &Module)> {
        self.ends.iter().enumerate().filter_map(|(end, it)| Some((end, it.measurement.module.as_ref()?)))
    }

    pub fn limits(&self) -> BerLimits {
        let fec = self.ends.iter().map(|end| end.measurement.fec).find(|fec| *fec != Fec::Unknown).unwrap_or_default();
        let limits = BerLimits::of(self.rate, self.layer, self.medium(), fec);
        BerLimits { raw: self.raw_limit.or(limits.raw), ..limits }
    }

    /// Whether a rate is high enough for its history to matter.
    pub fn is_worth_a_trend(&self, raw: f64) -> bool {
        self.limits().raw.is_some_and(|limit| raw >= HARMLESS * limit)
    }

    /// As [`CableFinding::share_of_limit`].
    pub fn share_of_limit(&self) -> f64 {
        let rates = self.ends.iter().flat_map(|end| sure_rates(&end.measurement.ber, self.limits()));
        rates.map(|(.., rate, limit)| rate / limit).fold(0.0, f64::max)
    }

    /// `None` if nothing that was measured is amiss.
    pub fn judge(&self) -> Option<CableFinding> {
        let (limits, mut symptoms, mut days_left) = (self.limits(), Vec::new(), None::<f64>);
        for (end, signal) in self.ends.iter().enumerate() {
            let (name, Measurement { ber, histogram, module, .. }) = (&signal.name, &signal.measurement);
            let mut add = |kind, text| symptoms.push(Symptom { kind, end, text });
            for (kind, what, rate, limit) in sure_rates(ber, limits) {
                if rate > limit {
                    let lane = if kind == SymptomKind::RawBer { worst_lane(&ber.raw_by_lane) } else { String::new() };
                    add(
                        kind,
                        format!(
                            "the {what} bit error rate at {name} is {}{lane}, over the limit of {}",
                            scientific(rate),
                            scientific(limit)
                        ),
                    );
                }
            }
            if let Some((.., raw, limit)) =
                sure_rates(ber, limits).find(|(kind, _, raw, limit)| *kind == SymptomKind::RawBer && raw <= limit)
            {
                let decline = Decline::of(signal.history, limit)
                    .filter(|it| it.days_left <= MOST_DAYS_LEFT && raw >= HARMLESS * limit);
                days_left =
                    decline.iter().filter(|it| !it.has_paused).map(|it| it.days_left).chain(days_left).reduce(f64::min);
                self.margin(signal, raw, limit, decline).into_iter().for_each(|(kind, text)| add(kind, text));
            }
            if let Some(it) = Prediction::of(histogram).filter(|it| it.frame_loss > Prediction::LIMIT) {
                let (loss, bin) = (scientific(it.frame_loss), it.highest_bin);
                add(
                    SymptomKind::Histogram,
                    format!(
                        "FEC at {name} had to repair up to {bin} of the 15 symbols that it can, which predicts a frame loss of {loss} (fit {:.2})",
                        it.fit
                    ),
                );
            }
            module
                .iter()
                .flat_map(|module| of_module(name, module, self.rate))
                .for_each(|(kind, text)| add(kind, text));
            signal.bad_before.iter().for_each(|text| add(SymptomKind::BadBefore, text.clone()));
        }
        symptoms.sort_by_key(|symptom| symptom.kind);
        let advice = advice::of(self, &symptoms)?;
        Some(CableFinding { symptoms, advice, share_of_limit: self.share_of_limit(), days_left })
    }

    /// What speaks against a raw rate that is still within its limit.
    fn margin(&self, end: &EndSignal, raw: f64, limit: f64, decline: Option<Decline>) -> Vec<(SymptomKind, String)> {
        let rate = format!("the raw bit error rate at {} is {}", end.name, scientific(raw));
        let lanes = &end.measurement.ber.raw_by_lane;
        let is_near = raw >= NEAR * limit || lanes.iter().any(|lane| *lane > limit);
        let rising = decline.map(|Decline { factor, over, days_left, has_paused }| {
            if has_paused {
                return format!(
                    "{rate}, and has grown {factor:.0} times in {} days, though not in the last one",
                    over / DAY
                );
            }
            let left = match days_left {
                ..1.0 => "within a day".to_owned(),
                ..1.5 => "in about a day".to_owned(),
                _ => format!("in about {days_left:.0} days"),
            };
            format!(
                "{rate}, has grown {factor:.0} times in {} days, and at that pace passes its limit of {} {left}",
                over / DAY,
                scientific(limit)
            )
        });
        let near = (is_near && rising.is_none())
            .then(|| format!("{rate}{}, near the limit of {}", worst_lane(lanes), scientific(limit)));
        let before = end.before_flap.filter(|before| raw >= WORSE_AFTER_FLAP * before && raw >= HARMLESS * limit);
        let peers = self.peers.filter(|peers| raw >= peers.outlier && raw >= HARMLESS_BESIDE_PEERS * limit);
        let found = [
            (SymptomKind::Rising, rising),
            (SymptomKind::NearLimit, near),
            (
                SymptomKind::WorseAfterFlap,
                before.map(|it| format!("{rate}, and was {} before the link last went down", scientific(it))),
            ),
            (
                SymptomKind::UnlikePeers,
                peers.map(|it| {
                    format!("{rate}, where {} like ports have a median of {}", it.count, scientific(it.median))
                }),
            ),
        ];
        found.into_iter().filter_map(|(kind, text)| Some((kind, text?))).collect()
    }
}

/// Each rate that rests on enough errors, with its name and its limit.
fn sure_rates(ber: &Ber, limits: BerLimits) -> impl Iterator<Item = (SymptomKind, &'static str, f64, f64)> {
    let rates = [
        (SymptomKind::SymbolBer, "symbol", ber.symbol, limits.symbol),
        (SymptomKind::EffectiveBer, "effective", ber.effective, limits.effective),
        (SymptomKind::RawBer, "raw", ber.raw, limits.raw),
    ];
    let is_sure = |rate: &f64| ber.bits.is_none_or(|bits| rate * bits >= LEAST_ERRORS);
    rates.into_iter().filter_map(move |(kind, what, rate, limit)| Some((kind, what, rate.filter(is_sure)?, limit?)))
}

/// Names a lane that has most of the errors.
fn worst_lane(lanes: &[f64]) -> String {
    let total: f64 = lanes.iter().sum();
    let worst = (1..).zip(lanes).find(|(_, rate)| lanes.len() > 1 && **rate > 0.8 * total);
    worst.map(|(lane, rate)| format!(" ({} on lane {lane})", scientific(*rate))).unwrap_or_default()
}

/// What is beyond the module's own alarm limits.
fn of_module(name: &str, module: &Module, rate: Option<&Rate>) -> Vec<(SymptomKind, String)> {
    let low =
        |levels: &Levels, margin| levels.lowest().zip(levels.low).filter(|((_, value), low)| *value < low + margin);
    let high = |levels: &Levels| levels.highest().zip(levels.high).filter(|((_, value), high)| value > high);
    let text = |what: &'static str, unit: &'static str| {
        move |((lane, value), limit): ((usize, f32), f32)| {
            format!("lane {lane} at {name} {what} {value:.1} {unit}, and its module's alarm is at {limit:.1}")
        }
    };
    let alarm = module.temperature.high;
    let hot = module.temperature.highest().filter(|(_, value)| *value >= alarm.unwrap_or(HOTTEST));
    let [unreceived, unsent] = module.dark_lanes(rate.and_then(|rate| rate.lanes));
    let found = [
        (SymptomKind::WeakLaser, low(&module.tx_power, 0.0).map(text("sends", "dBm"))),
        (SymptomKind::WeakLaser, high(&module.bias).map(text("drives its laser with", "mA"))),
        (SymptomKind::LowLight, low(&module.rx_power, LIGHT_MARGIN).map(text("receives", "dBm"))),
        (SymptomKind::WeakLaser, unsent.map(|lane| format!("lane {lane} at {name} sends no light"))),
        (SymptomKind::LowLight, unreceived.map(|lane| format!("lane {lane} at {name} receives no light"))),
        (SymptomKind::TooMuchLight, high(&module.rx_power).map(text("receives", "dBm"))),
        (
            SymptomKind::Hot,
            hot.map(|(_, value)| {
                let limit = alarm.map_or(format!("no module is made for more than {HOTTEST}"), |it| {
                    format!("its alarm is at {it:.0}")
                });
                format!("the module at {name} is at {value:.0} °C, and {limit}")
            }),
        ),
    ];
    found.into_iter().filter_map(|(kind, text)| Some((kind, text?))).collect()
}
