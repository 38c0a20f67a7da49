//! What to do about a bad link, from where its light is low. The cheapest repair that fits comes first.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{LinkSignal, Medium, Symptom, SymptomKind};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[schema(as = CableAdvice)]
pub struct Advice {
    pub action: Action,
    /// In sentences.
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = CableAction)]
pub enum Action {
    Clean,
    ReplaceFibre,
    ReplaceModule,
    /// Copper, or a fibre with its modules fixed to it.
    ReplaceCable,
    Cool,
    Attenuate,
    /// It was bad elsewhere, and shows nothing here.
    Watch,
    #[serde(other)]
    Reseat,
}

impl Action {
    /// Whether the fault stays behind when the module moves to another port.
    pub fn is_of_the_place(self) -> bool {
        matches!(self, Action::Clean | Action::ReplaceFibre | Action::Cool | Action::Attenuate)
    }
}

impl LinkSignal<'_> {
    /// For a link that is bad by other signs, such as its error counters. `end` received the errors.
    pub fn advice_for_errors_at(&self, end: usize) -> Advice {
        self.judge().map_or_else(|| reseat(self, end), |finding| finding.advice)
    }

    /// The far end is named even if it is not known.
    fn name(&self, end: usize) -> &str {
        self.ends.get(end).map_or("the far end", |end| &end.name)
    }
}

/// `None` if there is no symptom. The worst comes first.
pub(super) fn of(link: &LinkSignal, symptoms: &[Symptom]) -> Option<Advice> {
    let ends = |kind| Vec::from_iter(symptoms.iter().filter(|it| it.kind == kind).map(|it| it.end));
    let (worst, is_one_piece) = (symptoms.first()?, matches!(link.medium(), Medium::Copper | Medium::ActiveOptical));
    let (weak, dim) = (ends(SymptomKind::WeakLaser), ends(SymptomKind::LowLight));
    let (action, text) = if let Some(end) = ends(SymptomKind::Hot).first() {
        (
            Action::Cool,
            format!("Check the airflow at {}. If its neighbours are cooler, replace its module.", link.name(*end)),
        )
    } else if is_one_piece && !(weak.is_empty() && dim.is_empty()) {
        (Action::ReplaceCable, "Replace the cable: its light is low, and its modules are fixed to it.".to_owned())
    } else if let Some(end) = weak.first() {
        (Action::ReplaceModule, format!("Replace the module at {}: its laser is failing.", link.name(*end)))
    } else if dim.len() > 1 {
        (
            Action::ReplaceFibre,
            "Look for a tight bend, and else replace the fibre: the light is low at both ends.".to_owned(),
        )
    } else if let [end] = dim[..] {
        let (near, far) = (link.name(end), link.name(usize::from(end == 0)));
        let is_sender_read = link.modules().any(|(at, module)| at != end && module.tx_power.lowest().is_some());
        let then = match is_sender_read {
            true => "replace the fibre".to_owned(),
            false => format!("read the light that {far} sends: replace that module if it is low, and else the fibre"),
        };
        (Action::Clean, format!("Clean the connectors at {near} and {far}. If the light stays low, {then}."))
    } else if let Some(end) = ends(SymptomKind::TooMuchLight).first() {
        (
            Action::Attenuate,
            format!("Check that the modules suit the fibre's length, or fit an attenuator at {}.", link.name(*end)),
        )
    } else if let Some(end) = ends(SymptomKind::BadBefore).first() {
        match is_one_piece {
            _ if worst.kind == SymptomKind::BadBefore => {
                (Action::Watch, "Nothing is amiss here so far. Replace it if errors begin in this port too.".to_owned())
            }
            true => (Action::ReplaceCable, "Replace the cable: it was bad on another port too.".to_owned()),
            false => {
                (Action::ReplaceModule, format!("Replace the module at {}: it came from a bad link.", link.name(*end)))
            }
        }
    } else {
        return Some(reseat(link, worst.end));
    };
    Some(Advice { action, text })
}

fn reseat(link: &LinkSignal, receiver: usize) -> Advice {
    let (near, far) = (link.name(receiver), link.name(usize::from(receiver == 0)));
    let is_lit =
        link.modules().any(|(end, module)| end == receiver && module.is_light_known() && !link.ends[end].is_module_old);
    let text = match link.medium() {
        Medium::Copper | Medium::ActiveOptical => {
            "Reseat both ends of the cable. If that does not help, replace it.".to_owned()
        }
        _ if is_lit => format!(
            "The light is normal, so reseat both modules. If that does not help, replace the one at {far}, and then the one at {near}."
        ),
        Medium::Optical => format!(
            "Clean and reseat both ends. If that does not help, replace the module at {far}, and then the fibre."
        ),
        Medium::Unknown => {
            "Reseat both ends, and clean them if they are optical. If that does not help, replace the cable.".to_owned()
        }
    };
    Advice { action: Action::Reseat, text }
}
