//! The fabric page: every link over a range of time, worst first.

use askama::Template;
use fabricwatch_core::model::Health;

use crate::{Choice, Frame, Heatmap, LinkCounts, Paging, Range, words};

#[derive(Template)]
#[template(path = "fabric.html")]
pub struct FabricPage {
    pub frame: Frame,
    pub range: Range,
    /// Only links whose health is now this.
    pub health: Option<Health>,
    pub links: LinkCounts,
    pub paging: Paging,
    pub heatmap: Heatmap,
}

impl FabricPage {
    fn health_choices(&self) -> Vec<Choice> {
        let choice = |health: Option<Health>, name, count| Choice {
            label: format!("{name} {}", words::grouped(count)),
            url: self.frame.with(&[("health", health.map_or("", Health::as_str)), ("page", "")]),
            is_current: self.health == health,
        };
        let each = Health::ALL.map(|health| choice(Some(health), words::health(&health), self.links.of(health)));
        [choice(None, "All", self.links.total())].into_iter().chain(each).collect()
    }
}
