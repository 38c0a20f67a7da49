//! The pages that show no data: logging in, and errors.

use askama::Template;

use crate::Frame;

#[derive(Template)]
#[template(path = "login.html")]
pub struct LoginPage {
    pub frame: Frame,
    /// The path to go on to.
    pub next: String,
    /// Why the last try failed.
    pub problem: Option<String>,
    pub unsaved: Option<UnsavedForm>,
}

/// A form that was sent after its login had ended.
pub enum UnsavedForm {
    /// The login form carries its path and its URL-encoded fields along.
    Kept {
        action: String,
        typed: String,
    },
    TooLarge,
}

#[derive(Template)]
#[template(path = "error.html")]
pub struct ErrorPage {
    pub frame: Frame,
    pub status: Option<u16>,
    pub title: String,
    pub message: String,
}
