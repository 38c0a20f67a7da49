//! Subscribes to one switch over gNMI.

mod grpc;
mod leaves;
mod messages;
#[cfg(test)]
mod tests;
mod tls;
mod vendors;

use std::net::{TcpStream, ToSocketAddrs};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use fabricwatch_core::model::{Millis, Time};
use prost::Message;
use rustls::{ClientConnection, StreamOwned};

use self::grpc::{Connection, Event};
use self::leaves::Leaves;
use self::messages::{Path, PathElem, SubscribeRequest, SubscribeResponse, SubscriptionList};
pub use self::tls::Certificates;
use super::reading::Reading;
use super::secrets::secret;
use super::targets::Target;

pub const PORT: u16 = 9339;
const TIMEOUT: Duration = Duration::from_secs(10);
/// Cumulus samples no faster.
const USUAL_SAMPLE_INTERVAL: Duration = Duration::from_secs(10);
const PERMISSION_DENIED: u32 = 7;
const UNAUTHENTICATED: u32 = 16;

pub struct Subscription {
    pub target: Target,
    certificates: Certificates,
    sample_interval: Duration,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    leaves: Leaves,
    /// When this connection's first values came.
    since: Option<Time>,
    failure: Option<String>,
}

impl Subscription {
    pub fn to_each(
        targets: Vec<Target>,
        certificates: &Certificates,
        interval: Duration,
    ) -> anyhow::Result<Vec<Subscription>> {
        if !targets.is_empty() {
            certificates.config()?;
            login()?;
        }
        // Samples do not keep step with readings, so several fall between two.
        let sample_interval = interval.min(USUAL_SAMPLE_INTERVAL).max(interval / 3);
        let subscription = |target| Subscription {
            target,
            certificates: certificates.clone(),
            sample_interval,
            state: Mutex::default(),
        };
        Ok(targets.into_iter().map(subscription).collect())
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// How long a switch may send nothing.
    fn patience(&self) -> Duration {
        2 * self.sample_interval + TIMEOUT
    }

    /// `None` until the first values or the first failure.
    pub fn reading(&self, now: Time) -> Option<Result<Reading, String>> {
        let mut state = self.state();
        let Some(since) = state.since else { return state.failure.clone().map(Err) };
        let reading = state.leaves.reading(now - self.patience().as_millis() as Millis, now);
        match reading.ports.is_empty() {
            true if now - since < TIMEOUT.as_millis() as Millis => None,
            true => Some(Err("gNMI gives no port's values".into())),
            false => Some(Ok(Reading { uptime: Some(now - since), ..reading })),
        }
    }

    /// Connects, and returns once the connection has failed.
    pub fn follow(&self, now: &dyn Fn() -> Time) {
        let Err(error) = self.receive(now);
        let is_silent =
            error.downcast_ref::<std::io::Error>().is_some_and(|it| it.kind() == std::io::ErrorKind::WouldBlock);
        let failure = if is_silent { "gNMI sends nothing".into() } else { format!("gNMI: {error:#}") };
        *self.state() = State { failure: Some(failure), ..State::default() };
    }

    fn receive(&self, now: &dyn Fn() -> Time) -> anyhow::Result<std::convert::Infallible> {
        let address =
            (&*self.target.host, self.target.port).to_socket_addrs()?.next().context("its name has no address")?;
        let socket = TcpStream::connect_timeout(&address, TIMEOUT)?;
        socket.set_read_timeout(Some(self.patience())).and(socket.set_write_timeout(Some(TIMEOUT)))?;
        let tls = ClientConnection::new(self.certificates.config()?, self.target.host.clone().try_into()?)?;
        let (authority, login) = (self.target.authority(), login()?);
        let mut headers = vec![
            (":method", "POST"),
            (":scheme", "https"),
            (":path", "/gnmi.gNMI/Subscribe"),
            (":authority", &authority),
            ("content-type", "application/grpc"),
            ("te", "trailers"),
        ];
        headers.extend(login.iter().map(|(name, value)| (*name, value.as_str())));
        let requests = Vec::from_iter(vendors::PATHS.iter().map(|(target, path)| self.request(target, path)));
        let mut connection = Connection::open(StreamOwned::new(tls, socket), &headers, &requests)?;
        let mut is_login_refused = false;
        while connection.has_calls() {
            match connection.next_event()? {
                Event::Ended(status) => is_login_refused |= matches!(status, Some(PERMISSION_DENIED | UNAUTHENTICATED)),
                Event::Messages(messages) => {
                    for message in messages {
                        if let Some(notification) = SubscribeResponse::decode(&*message)?.update {
                            let (mut state, time) = (self.state(), now());
                            state.since.get_or_insert(time);
                            state.leaves.apply(&notification, time);
                        }
                    }
                }
            }
        }
        ensure!(!is_login_refused, "it refuses the user, the password or the client certificate");
        bail!("it refused or ended every subscription")
    }

    fn request(&self, target: &str, path: &str) -> Vec<u8> {
        let (origin, encoding) =
            if target.is_empty() { ("openconfig", messages::PROTO) } else { ("", messages::JSON_IETF) };
        let elem = path.split('/').map(|name| PathElem { name: name.into(), key: Vec::new() }).collect();
        let subscription = vec![messages::Subscription {
            path: Some(Path { origin: origin.into(), elem, target: String::new() }),
            mode: messages::SAMPLE,
            sample_interval: self.sample_interval.as_nanos() as u64,
        }];
        let prefix = (!target.is_empty()).then(|| Path { target: target.into(), ..Path::default() });
        SubscribeRequest { subscribe: Some(SubscriptionList { prefix, subscription, encoding }) }.encode_to_vec()
    }
}

/// Most systems read the first two headers, and Cumulus the third.
fn login() -> anyhow::Result<Vec<(&'static str, String)>> {
    let Some(user) = secret("GNMI_USER")? else { return Ok(Vec::new()) };
    let password = secret("GNMI_PASSWORD")?.context("FABRICWATCH_GNMI_USER needs FABRICWATCH_GNMI_PASSWORD")?;
    let basic = format!("Basic {}", STANDARD.encode(format!("{user}:{password}")));
    Ok(vec![("username", user), ("password", password), ("authorization", basic)])
}
