//! Asks one switch's agent for values. It has no way to set one.

use std::time::Duration;

use anyhow::{Context, anyhow, bail, ensure};
use snmp2::v3::{Auth, AuthProtocol, Cipher, KeyExtension, Security};
use snmp2::{Error, Oid, SyncSession};

use super::{Agent, Value};
use crate::switches::secrets::secret;
use crate::switches::targets::Target;

const TIMEOUT: Duration = Duration::from_secs(3);
const ATTEMPTS: usize = 3;
/// So many counters fit in a datagram that is not fragmented.
pub const VALUES_PER_REQUEST: usize = 40;
const ROWS_PER_REQUEST: u32 = 32;
const MOST_ROWS: usize = 50_000;
const AUTHORIZATION_ERROR: u32 = 16;

#[derive(Clone, Copy, clap::Args)]
pub struct Protocols {
    /// How SNMP v3 authenticates
    #[arg(long, default_value = "sha256", value_name = "PROTOCOL", env = "FABRICWATCH_SNMP_AUTH")]
    snmp_auth: Authentication,
    /// How SNMP v3 encrypts
    #[arg(long, default_value = "aes", value_name = "PROTOCOL", env = "FABRICWATCH_SNMP_PRIV")]
    snmp_priv: Privacy,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Authentication {
    Md5,
    Sha,
    Sha224,
    Sha256,
    Sha384,
    Sha512,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Privacy {
    Des,
    Aes,
    Aes192,
    Aes256,
}

enum Credentials {
    Community(String),
    User(Box<Security>),
}

impl Protocols {
    fn credentials(self) -> anyhow::Result<Credentials> {
        let Some(user) = secret("SNMP_USER")? else {
            let community = secret("SNMP_COMMUNITY")?;
            return community
                .map(Credentials::Community)
                .context("set FABRICWATCH_SNMP_COMMUNITY, or FABRICWATCH_SNMP_USER for SNMP v3");
        };
        let password = secret("SNMP_AUTH_PASSWORD")?.context("SNMP v3 needs FABRICWATCH_SNMP_AUTH_PASSWORD")?;
        let protocol = match self.snmp_auth {
            Authentication::Md5 => AuthProtocol::Md5,
            Authentication::Sha => AuthProtocol::Sha1,
            Authentication::Sha224 => AuthProtocol::Sha224,
            Authentication::Sha256 => AuthProtocol::Sha256,
            Authentication::Sha384 => AuthProtocol::Sha384,
            Authentication::Sha512 => AuthProtocol::Sha512,
        };
        let cipher = match self.snmp_priv {
            Privacy::Des => Cipher::Des,
            Privacy::Aes => Cipher::Aes128,
            Privacy::Aes192 => Cipher::Aes192,
            Privacy::Aes256 => Cipher::Aes256,
        };
        let level = secret("SNMP_PRIV_PASSWORD")?
            .map_or(Auth::AuthNoPriv, |it| Auth::AuthPriv { cipher, privacy_password: it.into() });
        let security =
            Security::new(user.as_bytes(), password.as_bytes()).with_auth_protocol(protocol).with_auth(level);
        Ok(Credentials::User(Box::new(security.with_key_extension_method(KeyExtension::Blumenthal))))
    }
}

pub struct Session {
    pub target: Target,
    protocols: Protocols,
    open: Option<Box<SyncSession>>,
}

type Answer = Vec<(Oid<'static>, Option<Value>)>;

impl Session {
    /// Fails only if the credentials are missing.
    pub fn new(target: Target, protocols: Protocols) -> anyhow::Result<Session> {
        protocols.credentials()?;
        Ok(Session { target, protocols, open: None })
    }

    fn connect(&self) -> anyhow::Result<Box<SyncSession>> {
        let (address, first_id) = ((&*self.target.host, self.target.port), fastrand::i32(1..1 << 30));
        let session = match self.protocols.credentials()? {
            Credentials::Community(community) => {
                SyncSession::new_v2c(address, community.as_bytes(), Some(TIMEOUT), first_id)
            }
            Credentials::User(security) => SyncSession::new_v3(address, Some(TIMEOUT), first_id, *security),
        };
        let mut session = Box::new(session?);
        session.init()?;
        Ok(session)
    }

    /// A GETBULK for `rows` rows, or else a GET. `None` if the agent answers with an error, such as `tooBig`.
    fn request(&mut self, oids: &[Oid], rows: Option<u32>) -> anyhow::Result<Option<Answer>> {
        let mut attempts = 0;
        loop {
            attempts += 1;
            match self.attempt(&Vec::from_iter(oids), rows) {
                Err(_) if attempts < ATTEMPTS => {}
                outcome => return outcome.map_err(explain),
            }
        }
    }

    fn attempt(&mut self, oids: &[&Oid], rows: Option<u32>) -> anyhow::Result<Option<Answer>> {
        // A session that failed is dropped, or a late answer would be taken for the next request's.
        let mut session = self.open.take().map_or_else(|| self.connect(), Ok)?;
        let mut send = || {
            let answer = match rows {
                Some(rows) => session.getbulk(oids, 0, rows),
                None => session.get_many(oids),
            }?;
            Ok((answer.error_status, Vec::from_iter(answer.varbinds.map(|(oid, it)| (oid.to_owned(), value(it))))))
        };
        let (status, values) = match send() {
            // The switch has told its time or its count of restarts.
            Err(Error::AuthUpdated) => send(),
            outcome => outcome,
        }?;
        ensure!(status != AUTHORIZATION_ERROR, "it does not let this SNMP user read, at this level of security");
        self.open = Some(session);
        Ok((status == 0).then_some(values))
    }

    /// One answer for each of `oids`. An agent fails a whole request for its size or for one value, so that is halved.
    fn each(&mut self, oids: &[Oid], rows: Option<u32>) -> anyhow::Result<Vec<Option<(Oid<'static>, Value)>>> {
        if oids.len() <= VALUES_PER_REQUEST {
            match self.request(oids, rows)? {
                Some(answer) if answer.len() == oids.len() => {
                    return Ok(answer.into_iter().map(|(oid, value)| Some((oid, value?))).collect());
                }
                _ if oids.len() == 1 => return Ok(vec![None]),
                _ => {}
            }
        }
        let mut all = Vec::with_capacity(oids.len());
        for part in oids.chunks(oids.len().div_ceil(2).min(VALUES_PER_REQUEST)) {
            all.extend(self.each(part, rows)?);
        }
        Ok(all)
    }
}

impl Agent for Session {
    fn get(&mut self, names: &[Vec<u64>]) -> anyhow::Result<Vec<Option<Value>>> {
        let oids = names.iter().map(|name| oid(name)).collect::<anyhow::Result<Vec<_>>>()?;
        let answers = self.each(&oids, None)?;
        Ok(answers
            .into_iter()
            .zip(&oids)
            .map(|(answer, asked)| Some(answer.filter(|(oid, _)| oid == asked)?.1))
            .collect())
    }

    fn has(&mut self, columns: &[Vec<u64>]) -> anyhow::Result<Vec<bool>> {
        let oids = columns.iter().map(|column| oid(column)).collect::<anyhow::Result<Vec<_>>>()?;
        let firsts = self.each(&oids, Some(1))?.into_iter().zip(&oids);
        Ok(firsts.map(|(first, column)| first.is_some_and(|(oid, _)| oid.starts_with(column))).collect())
    }

    fn walk(&mut self, column: &[u64]) -> anyhow::Result<Vec<(Vec<u64>, Value)>> {
        let (mut found, mut last, mut rows) = (Vec::new(), column.to_vec(), ROWS_PER_REQUEST);
        loop {
            let Some(answer) = self.request(&[oid(&last)?], Some(rows))?.filter(|answer| !answer.is_empty()) else {
                ensure!(rows > 1, "it answers a walk of {} with an error", oid(column)?);
                rows /= 2;
                continue;
            };
            for (oid, value) in answer {
                let name = Vec::from_iter(oid.iter().into_iter().flatten());
                let Some((index, value)) = name.strip_prefix(column).zip(value) else { return Ok(found) };
                if name == last || found.len() == MOST_ROWS {
                    bail!("its walk of {} does not end", self::oid(column)?);
                }
                found.push((index.to_vec(), value));
                last = name;
            }
        }
    }
}

fn oid(arcs: &[u64]) -> anyhow::Result<Oid<'static>> {
    Oid::from(arcs).map_err(|error| anyhow!("{arcs:?} is no object's name: {error:?}"))
}

fn value(value: snmp2::Value) -> Option<Value> {
    use snmp2::Value::*;
    Some(match value {
        Integer(number) => Value::Number(number.into()),
        Counter32(number) | Unsigned32(number) | Timeticks(number) => Value::Number(number.into()),
        Counter64(number) => Value::Number(number.into()),
        OctetString(bytes) => Value::Bytes(bytes.to_vec()),
        EndOfMibView | NoSuchObject | NoSuchInstance => return None,
        _ => Value::Other,
    })
}

fn explain(error: anyhow::Error) -> anyhow::Error {
    match error.downcast_ref() {
        Some(Error::Receive | Error::Send) => {
            anyhow!("no answer over SNMP, as also to a wrong community or privacy password")
        }
        Some(Error::AuthFailure(why)) => anyhow!("it refuses the SNMP user, password or protocols ({why})"),
        _ => error,
    }
}
