//! Asks the server for its view of this host.

use std::io;
use std::time::{Duration, Instant};

use fabricwatch_core::wire::NodeStatus;

use super::Task;
use crate::settings::Settings;

pub enum Answer {
    NoServer,
    Given {
        node_status: NodeStatus,
        took: Duration,
    },
    /// It was not reached, or not in time.
    Silent(String),
    /// The token is missing or wrong.
    Denied(String),
    /// What answered is not working, or is not a server of ours.
    Unusable(String),
}

pub struct Question(Result<Task<Answer>, Answer>);

impl Question {
    pub fn ask(settings: &Settings) -> io::Result<Question> {
        let client = match settings.client() {
            Ok(client) => client,
            Err(_) if settings.server.is_none() => return Ok(Question(Err(Answer::NoServer))),
            Err(error) => return Ok(Question(Err(Answer::Denied(format!("{error:#}"))))),
        };
        let (host, began) = (settings.host.clone(), Instant::now());
        let task = Task::start(move || match client.node_status(&host) {
            Ok(node_status) => Answer::Given { node_status, took: began.elapsed() },
            Err(failure) => match failure.status {
                None => Answer::Silent(format!("the server does not answer: {}", failure.reason)),
                Some(401 | 403) => Answer::Denied(failure.reason),
                Some(_) => Answer::Unusable(failure.reason),
            },
        })?;
        Ok(Question(Ok(task)))
    }

    pub fn answer_by(self, deadline: Instant) -> Answer {
        match self.0 {
            Ok(task) => {
                task.result_by(deadline).unwrap_or_else(|| Answer::Silent("the server does not answer in time".into()))
            }
            Err(answer) => answer,
        }
    }
}

impl Answer {
    pub fn node_status(&self) -> Option<&NodeStatus> {
        match self {
            Answer::Given { node_status, .. } => Some(node_status),
            _ => None,
        }
    }

    pub fn trouble(&self) -> Option<&str> {
        match self {
            Answer::NoServer | Answer::Given { .. } => None,
            Answer::Silent(reason) | Answer::Denied(reason) | Answer::Unusable(reason) => Some(reason),
        }
    }
}
