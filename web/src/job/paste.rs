//! A log that is pasted or dropped, and its diagnosis.

use super::ranks::RanksView;
use askama::Template;
use fabricwatch_core::verdict::Diagnosis;
use fabricwatch_core::verdict::account::{PairCounts, Timeline};

use super::errors::Errors;
use super::matrix::Matrix;
use super::reasons::Reasons;
use crate::{Frame, words};

#[derive(Template)]
#[template(path = "diagnose.html")]
pub struct PastePage {
    pub frame: Frame,
    pub diagnosis: Option<Diagnosis>,
}

impl PastePage {
    fn reasons<'a>(&'a self, diagnosis: &'a Diagnosis) -> Reasons<'a> {
        Reasons { frame: &self.frame, diagnosis, of_job: None }
    }

    fn ranks<'a>(&self, diagnosis: &'a Diagnosis) -> Option<RanksView<'a>> {
        RanksView::of(diagnosis)
    }

    fn matrix(&self, diagnosis: &Diagnosis) -> Option<Matrix> {
        Matrix::of(&PairCounts::as_printed(&diagnosis.errors), diagnosis.errors_omitted)
    }

    fn errors<'a>(&self, diagnosis: &'a Diagnosis) -> Errors<'a> {
        Errors { diagnosis, json_url: None }
    }

    fn ticket(&self, diagnosis: &Diagnosis) -> String {
        super::ticket(None, diagnosis, &Timeline::default())
    }
}
