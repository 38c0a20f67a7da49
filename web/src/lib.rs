//! The pages of fabricwatch: view models in, HTML and inline SVG out.
//!
//! Pages have no inline style or script, so they work under a strict content security policy.

#![forbid(unsafe_code)]

mod assets;
mod audit;
mod audit_log;
mod cables;
mod chart;
mod drains;
mod fabric;
mod form;
mod frame;
mod grid;
mod heatmap;
mod incidents;
mod job;
mod layer;
mod report;

mod notices;
mod overview;
mod paging;
mod part;
mod physical;
mod range;
mod receivers;
mod runbook;
mod search;
mod words;

pub use askama::Template as Page;
pub use assets::asset;
pub use audit::AuditPage;
pub use audit_log::{AuditLogPage, AuditRow};
pub use cables::{CableAtRisk, CableRow, CablesPage, ReplacedNote};
pub use chart::{Chart, Series, Unit};
pub use drains::DrainsPage;
pub use fabric::{
    ActiveFilter, Block, Bundle, ChassisGroup, Chip, ChipGroup, Drawing, FabricPage, FaultySwitch, Finding, Port,
    PortMap, Section, SwitchRow, TierMap, View,
};
use fabricwatch_core::links::heatmap::{Cell, Layer};
pub use form::ReturnedForm;
use frame::Choice;
pub use frame::{Frame, RANGE_KEYS};
pub use grid::Grid;
pub use heatmap::{Heatmap, LinkRow};
pub use incidents::{IncidentPage, IncidentRow, IncidentsPage, SilenceRow};
pub use job::{ArrayPage, CauseRow, EarlierAttempts, JobPage, JobsPage, OwnJobPage, PastePage, ticket, two_answers};
pub use report::{ReportPage, loss_figures};

pub use notices::{ErrorPage, LoginPage, UnsavedForm};
pub use overview::{Coverage, JobRow, LinkCounts, LossRow, OverviewPage};
pub use paging::Paging;
pub use part::{
    Capped, ChartRow, CrossingJob, LinkLine, PartPage, Place, PortAddress, PortEvent, SaturatedCounters, Watcher,
};
pub use physical::{PhysicalPanel, StayLine};
pub use range::Range;
pub use receivers::{DeliveryRow, ReceiverCard, ReceiversPage};
pub use runbook::RunbookPage;
pub use search::{Hit, Hits, SearchPage};
pub use words::{counted, ending, outcome};
