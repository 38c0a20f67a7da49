//! The files that pages load. They are built in, since clusters have no internet.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::LazyLock;

const STYLE: &str = concat!(
    include_str!("../assets/theme.css"),
    include_str!("../assets/layout.css"),
    include_str!("../assets/heatmap.css"),
    include_str!("../assets/fabric.css"),
    include_str!("../assets/job.css"),
    include_str!("../assets/part.css"),
    include_str!("../assets/receivers.css"),
    include_str!("../assets/account.css"),
    include_str!("../assets/traffic.css"),
    include_str!("../assets/ranks.css"),
    include_str!("../assets/runbook.css"),
    include_str!("../assets/report.css"),
);

const SCRIPT: &str = "text/javascript; charset=utf-8";

const ASSETS: &[(&str, &str, &str)] = &[
    ("style.css", "text/css; charset=utf-8", STYLE),
    ("keys.js", SCRIPT, include_str!("../assets/keys.js")),
    ("forms.js", SCRIPT, include_str!("../assets/forms.js")),
    ("live.js", SCRIPT, include_str!("../assets/live.js")),
    ("copy.js", SCRIPT, include_str!("../assets/copy.js")),
    ("diagnose.js", SCRIPT, include_str!("../assets/diagnose.js")),
    ("icon.svg", "image/svg+xml", include_str!("../assets/icon.svg")),
];

/// The content type and bytes of `/assets/NAME`.
pub fn asset(name: &str) -> Option<(&'static str, &'static [u8])> {
    ASSETS.iter().find(|asset| asset.0 == name).map(|(_, content_type, text)| (*content_type, text.as_bytes()))
}

/// Goes in each asset's address, so that a browser's cache does not outlive an upgrade.
pub(crate) static FINGERPRINT: LazyLock<u64> = LazyLock::new(|| {
    let mut hasher = DefaultHasher::new();
    ASSETS.hash(&mut hasher);
    hasher.finish()
});
