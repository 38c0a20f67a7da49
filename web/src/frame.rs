//! What every page shares, and the addresses that pages link to.

use std::sync::Arc;

use askama::filters::urlencode_strict;
use fabricwatch_core::links::LinkId;
use fabricwatch_core::model::{Job, Span, Time};

use crate::assets::FINGERPRINT;
use crate::{Range, ReturnedForm};

pub const RANGE_KEYS: [&str; 3] = ["range", "from", "to"];

#[derive(Clone, Debug, Default)]
pub struct Frame {
    /// The path that the pages are served under, such as `/fabricwatch`. Empty at the root.
    pub base: String,
    pub now: Time,
    /// Something on the page is simulated.
    pub simulated: bool,
    /// Why charts may lack traffic, congestion and gauges.
    pub missing_traffic: Option<String>,
    /// Whether to show the controls that change things.
    pub is_admin: bool,
    /// The reader may see only their own jobs.
    pub is_owner: bool,
    /// The site has an OpenID Connect provider.
    pub has_sign_on: bool,
    /// The CSRF token that this browser's forms must send back.
    pub csrf: String,
    /// New for each page that is served. Its forms send it back, so that a double click can be told from a new form.
    pub form_key: String,
    pub returned: Option<Arc<ReturnedForm>>,
    /// The path and query that were asked for, below `base`. A page may add to `query`, but not to this.
    pub asked: String,
    /// This page's path, below `base`.
    pub path: String,
    /// This page's query, decoded.
    pub query: Vec<(String, String)>,
}

/// One of a row of links that choose a view.
pub(crate) struct Choice {
    pub label: String,
    pub url: String,
    pub is_current: bool,
}

impl Frame {
    /// A form sends its empty fields too, and they count as absent.
    pub fn parameter(&self, key: &str) -> Option<&str> {
        self.query.iter().find(|(held, value)| held == key && !value.is_empty()).map(|(_, value)| value.as_str())
    }

    /// The range in this page's address, or else `default`, such as `24h`.
    pub fn range(&self, default: &str) -> Result<Range, String> {
        match RANGE_KEYS.map(|key| self.parameter(key)) {
            [None, None, None] => Range::parse(Some(default), None, None, self.now),
            [range, from, to] => Range::parse(range, from, to, self.now),
        }
    }

    /// A copy whose addresses carry this span.
    pub fn during(&self, span: Span) -> Frame {
        self.over(Range::Fixed(span))
    }

    pub fn over(&self, range: Range) -> Frame {
        let mut frame = self.clone();
        frame.query.retain(|(key, _)| !RANGE_KEYS.contains(&key.as_str()));
        frame.query.extend(range.parameters().map(|(key, value)| (key.into(), value)));
        frame
    }

    /// This page's address with these keys changed. An empty value removes its key.
    pub fn with(&self, changes: &[(&str, &str)]) -> String {
        self.address(&self.path, |_| true, changes)
    }

    /// Another page's address, over the same time range unless `query` gives one.
    pub fn url(&self, path: &str, query: &[(&str, &str)]) -> String {
        let has_range = query.iter().any(|(key, _)| RANGE_KEYS.contains(key));
        self.address(path, |key| !has_range && RANGE_KEYS.contains(&key), query)
    }

    /// The time range that was asked for. One that a page chose for itself, as a job's does, is not the user's choice.
    pub(crate) fn asked_range(&self) -> Vec<(String, String)> {
        let query = self.asked.split_once('?').map_or("", |(_, query)| query);
        let mut pairs: Vec<(String, String)> = serde_urlencoded::from_str(query).unwrap_or_default();
        pairs.retain(|(key, value)| RANGE_KEYS.contains(&key.as_str()) && !value.is_empty());
        pairs
    }

    /// The address of a page in the top navigation.
    pub(crate) fn navigation_url(&self, path: &str) -> String {
        Frame { base: self.base.clone(), query: self.asked_range(), ..Frame::default() }.url(path, &[])
    }

    fn address(&self, path: &str, keeps: impl Fn(&str) -> bool, changes: &[(&str, &str)]) -> String {
        let held = self.query.iter().map(|(key, value)| (key.as_str(), value.as_str()));
        let kept = held.filter(|(key, _)| keeps(key) && changes.iter().all(|(changed, _)| changed != key));
        let kept = kept.filter(|(key, value)| !value.is_empty() || *key == "cluster");
        let pairs: Vec<_> = kept.chain(changes.iter().copied().filter(|(_, value)| !value.is_empty())).collect();
        // Colons need no escape, and times read better without.
        let query = serde_urlencoded::to_string(pairs).unwrap_or_default().replace("%3A", ":");
        format!("{}{path}{}{query}", self.base, if query.is_empty() { "" } else { "?" })
    }

    /// What a form that sets `except` must send again, so that the rest of the view stays.
    pub(crate) fn parameters_but(&self, except: &[&str]) -> Vec<&(String, String)> {
        self.query
            .iter()
            .filter(|(key, value)| !value.is_empty() && key != "page" && !except.contains(&&**key))
            .collect()
    }

    pub(crate) fn page_url(&self, page: usize) -> String {
        self.with(&[("page", &page.to_string())])
    }

    pub fn link_url(&self, link: impl std::borrow::Borrow<LinkId>) -> String {
        self.url(&format!("/links/{}", link.borrow()), &[])
    }

    pub fn host_url(&self, host: &str) -> String {
        self.url(&format!("/hosts/{}", encoded(host)), &[])
    }

    pub fn switch_url(&self, switch: &str) -> String {
        self.url(&format!("/switches/{}", encoded(switch)), &[])
    }

    /// Whether this page lies in the part of the site that starts at `path`. Arrays belong to the jobs.
    pub(crate) fn is_under(&self, path: &str) -> bool {
        let own = if self.path.starts_with("/arrays/") { "/jobs" } else { &self.path };
        own.strip_prefix(path).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    }

    pub(crate) fn asset_url(&self, name: &str) -> String {
        format!("{}/assets/{name}?v={:x}", self.base, *FINGERPRINT)
    }

    pub fn job_url(&self, job: &Job) -> String {
        self.attempt_url(job.label(), &job.cluster, job.attempt)
    }

    pub(crate) fn attempt_url(&self, label: &str, cluster: &str, attempt: u32) -> String {
        format!("{}/jobs/{}{}", self.base, encoded(label), job_query(cluster, attempt))
    }

    /// `rest` is empty, or such as `/ticket`. It goes by the raw id, since a later array can reuse a task's label.
    pub(crate) fn exact_job_url(&self, job: &Job, rest: &str) -> String {
        format!("{}/jobs/{}{rest}{}", self.base, encoded(&job.id), job_query(&job.cluster, job.attempt))
    }

    pub fn array_url(&self, array: u64, cluster: &str) -> String {
        // An empty cluster chooses the array that has none.
        format!("{}/arrays/{array}?cluster={}", self.base, encoded(cluster))
    }

    pub(crate) fn diagnosis_url(&self, job: &Job) -> String {
        format!("{}/api/v1/jobs/{}/diagnosis{}", self.base, encoded(&job.id), job_query(&job.cluster, job.attempt))
    }
}

/// An attempt with no cluster chooses the job that has none.
pub(crate) fn job_query(cluster: &str, attempt: u32) -> String {
    match cluster {
        "" => format!("?attempt={attempt}"),
        cluster => format!("?cluster={}&attempt={attempt}", encoded(cluster)),
    }
}

pub(crate) fn encoded(text: &str) -> String {
    let Ok(encoded) = urlencode_strict(text);
    encoded.0.to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn frame() -> Frame {
        let query = [("range", "6h"), ("layer", "flaps"), ("page", "3")].map(|(key, value)| (key.into(), value.into()));
        Frame { base: "/watch".into(), path: "/fabric".into(), query: query.into(), ..Frame::default() }
    }

    #[test]
    fn a_changed_address_keeps_the_rest_of_the_view() {
        let changed = frame().with(&[("job", "a&b"), ("page", "")]);
        assert_eq!(changed, "/watch/fabric?range=6h&layer=flaps&job=a%26b");
    }

    #[test]
    fn another_page_gets_the_time_range_alone() {
        assert_eq!(frame().host_url("n/1"), "/watch/hosts/n%2F1?range=6h");
        assert_eq!(frame().url("/jobs", &[("range", "7d")]), "/watch/jobs?range=7d");
        let then = frame().during(Span::new(Time(0), Time(60_000))).url("/jobs", &[]);
        assert_eq!(then, "/watch/jobs?from=1970-01-01T00:00:00Z&to=1970-01-01T00:01:00Z");
    }
}
