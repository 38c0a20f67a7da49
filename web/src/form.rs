//! What every form has, and a form that comes back with a message and what was typed.

use std::sync::atomic::{AtomicBool, Ordering};

use askama::Template;

use crate::Frame;

/// A form or filter that was sent, on the page that is shown in answer.
#[derive(Debug)]
pub struct ReturnedForm {
    /// The path that it was sent to, below the base. `None` for a filter.
    action: Option<String>,
    /// A form's fields, or the filters that the page is shown without.
    typed: Vec<(String, String)>,
    pub(crate) message: String,
    pub(crate) is_saved: bool,
    /// Set as the page draws this form. Otherwise the page shows the message and what was typed at its top.
    is_drawn: AtomicBool,
}

impl ReturnedForm {
    pub fn refused_filter(typed: Vec<(String, String)>, message: String) -> ReturnedForm {
        ReturnedForm { action: None, typed, message, is_saved: false, is_drawn: false.into() }
    }

    pub fn refused(action: &str, typed: Vec<(String, String)>, message: String) -> ReturnedForm {
        ReturnedForm { action: Some(action.into()), ..ReturnedForm::refused_filter(typed, message) }
    }

    pub fn saved(action: &str, message: String) -> ReturnedForm {
        ReturnedForm { is_saved: true, ..ReturnedForm::refused(action, Vec::new(), message) }
    }

    pub(crate) fn is_filter(&self) -> bool {
        self.action.is_none()
    }

    pub(crate) fn filled_in(&self) -> Vec<&(String, String)> {
        self.typed.iter().filter(|(_, value)| !value.is_empty()).collect()
    }

    fn value(&self, name: &str) -> Option<&str> {
        self.typed.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }
}

/// A form that is posted. It is written inside its `<form>`, as its hidden fields and its message.
#[derive(Template)]
#[template(path = "form.html")]
pub(crate) struct Form<'a> {
    frame: &'a Frame,
    pub action: String,
    returned: Option<&'a ReturnedForm>,
}

impl Form<'_> {
    pub(crate) fn is_returned(&self) -> bool {
        self.returned.is_some()
    }

    /// For a second form with the same address.
    pub(crate) fn without_message(&self) -> Form<'_> {
        Form { frame: self.frame, action: self.action.clone(), returned: None }
    }

    /// What was typed into this field, or else `default`.
    pub(crate) fn value(&self, name: &str, default: impl ToString) -> String {
        self.returned.and_then(|returned| returned.value(name)).map_or_else(|| default.to_string(), String::from)
    }
}

impl Frame {
    /// The form that is posted to this address.
    pub(crate) fn form(&self, action: impl ToString) -> Form<'_> {
        let action = action.to_string();
        let path = action.split('?').next().and_then(|path| path.strip_prefix(&self.base));
        let returned = self.returned.as_deref().filter(|it| path.is_some() && it.action.as_deref() == path);
        returned.inspect(|returned| returned.is_drawn.store(true, Ordering::Relaxed));
        Form { frame: self, action, returned }
    }

    /// A filter that came back, or a form that this page did not draw. Ask after the page's content.
    pub(crate) fn undrawn_form(&self) -> Option<&ReturnedForm> {
        self.returned.as_deref().filter(|returned| !returned.is_drawn.load(Ordering::Relaxed))
    }

    /// What was typed into this filter, if the page is shown without it.
    pub(crate) fn refused_filter(&self, key: &str) -> Option<&str> {
        self.returned.as_deref().filter(|returned| returned.is_filter())?.value(key)
    }

    /// What a filter's field holds.
    pub(crate) fn filter(&self, key: &str) -> &str {
        self.refused_filter(key).or(self.parameter(key)).unwrap_or_default()
    }
}
