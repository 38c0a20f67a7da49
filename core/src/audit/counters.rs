//! A port's error counters, under the names that tools give them, in their narrow and their 64-bit form.

use crate::model::{Change, Counter, CounterMap};
use crate::text::letters;

/// No link has counted this much. Firmware shows such values for a counter that it lacks, or that went below zero.
const ABSURD: u64 = 1 << 60;

/// Each counter's name in the counter table, and in ibdiagnet and old and new infiniband-diags.
const NAMES: [(&str, &[&str]); 8] = [
    ("symbol_error", &["symbolerror", "symbolerrors"]),
    ("link_error_recovery", &["linkerrorrecovery", "linkrecovers"]),
    ("link_downed", &["linkdowned", "linkdown"]),
    ("port_rcv_errors", &["portrcverrors", "rcverrors"]),
    ("port_rcv_switch_relay_errors", &["portrcvswitchrelayerrors", "rcvswrelayerrors"]),
    ("port_xmit_discards", &["portxmitdiscards", "portxmitdiscard", "xmtdiscards"]),
    ("local_link_integrity_errors", &["locallinkintegrityerrors", "linkintegrityerrors"]),
    (
        "excessive_buffer_overrun_errors",
        &["excessivebufferoverrunerrors", "excessivebuffererrors", "excbufoverrunerrors"],
    ),
];

/// One of a counter's two forms.
#[derive(Clone, Copy)]
pub(super) struct Field {
    pub counter: Counter,
    pub is_wide: bool,
}

impl Field {
    pub fn named(name: &str) -> Option<Field> {
        let name = letters(name);
        let wide = name.strip_suffix("extended").or_else(|| name.strip_suffix("ext"));
        let stem = wide.unwrap_or(&name).trim_end_matches("counter");
        let (own, _) = NAMES.iter().find(|(_, names)| names.contains(&stem))?;
        Some(Field { counter: Counter::named(own)?, is_wide: wide.is_some() })
    }

    /// The narrow form of each counter.
    pub fn all() -> impl Iterator<Item = Field> {
        NAMES.iter().filter_map(|(name, _)| Some(Field { counter: Counter::named(name)?, is_wide: false }))
    }
}

/// Either form can stay at 0 while the other counts, so the higher one holds.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Count {
    narrow: Option<u64>,
    wide: Option<u64>,
}

impl Count {
    pub fn value(self) -> u64 {
        self.narrow.max(self.wide).unwrap_or(0)
    }

    pub fn is_saturated(self, counter: Counter) -> bool {
        self.narrow.is_some_and(|narrow| counter.is_saturated(narrow)) && self.wide < self.narrow
    }

    pub fn is_only_wide(self) -> bool {
        self.narrow.is_none()
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Counters(CounterMap<Count>);

impl Counters {
    pub fn set(&mut self, Field { counter, is_wide }: Field, value: u64) {
        if value < ABSURD {
            let held = self.0.get(counter).copied().unwrap_or_default();
            let value = Some(value);
            self.0
                .insert(counter, if is_wide { Count { wide: value, ..held } } else { Count { narrow: value, ..held } });
        }
    }

    /// Adds what another file of the same run read.
    pub fn add(&mut self, other: &Counters) {
        for (counter, Count { narrow, wide }) in other.iter() {
            narrow.into_iter().for_each(|value| self.set(Field { counter, is_wide: false }, value));
            wide.into_iter().for_each(|value| self.set(Field { counter, is_wide: true }, value));
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (Counter, Count)> + '_ {
        self.0.iter().map(|(counter, count)| (counter, *count))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn values(&self) -> CounterMap<u64> {
        self.iter().map(|(counter, count)| (counter, count.value())).collect()
    }

    /// The earlier value of each counter of errors or link downs that is lower now, in a form that both readings have.
    pub fn fallen_from(&self, earlier: &Counters) -> CounterMap<u64> {
        let fallen = |(counter, now): (Counter, Count)| {
            let then = *earlier.0.get(counter).filter(|_| counter.signal().is_link_error_or_down())?;
            let mut forms = [then.narrow.zip(now.narrow), then.wide.zip(now.wide)].into_iter().flatten();
            forms.any(|(then, now)| now < then).then_some((counter, then.value()))
        };
        self.iter().filter_map(fallen).collect()
    }

    /// The rise of each counter that both readings have in the same form. One that is stuck at its maximum has none.
    pub fn since(&self, earlier: &Counters) -> CounterMap<u64> {
        let rise = |(counter, now): (Counter, Count)| {
            let then = *earlier.0.get(counter)?;
            let forms = [then.narrow.zip(now.narrow), then.wide.zip(now.wide)].into_iter().flatten();
            let rise = forms.map(|(then, now)| counter.rise(Change(then, now))).max()?;
            (rise > 0 || !now.is_saturated(counter)).then_some((counter, rise))
        };
        self.iter().filter_map(rise).collect()
    }
}

impl FromIterator<(Field, u64)> for Counters {
    fn from_iter<I: IntoIterator<Item = (Field, u64)>>(values: I) -> Counters {
        let mut counters = Counters::default();
        values.into_iter().for_each(|(field, value)| counters.set(field, value));
        counters
    }
}
