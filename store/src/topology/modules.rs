//! Which module has been in which port, by its serial number.

use fabricwatch_core::links::LinkId;
use fabricwatch_core::model::Time;
use fabricwatch_core::telemetry::PortId;
use sqlx::{AssertSqlSafe, query, query_as};

use crate::{Result, Store, WriteTransaction};

/// A module's stay in a port.
#[derive(Clone, Debug)]
pub struct ModuleStay {
    pub port: PortId,
    pub since: Time,
    /// When the next module was seen there.
    pub until: Option<Time>,
    /// The port's link and name at that time.
    pub link: LinkId,
    pub place: String,
    pub serial: String,
    pub description: String,
    /// What was wrong with the link that it came from, as a clause.
    pub bad_before: Option<String>,
}

type Row = (i64, i64, Option<i64>, String, String, String, String, Option<String>);

const STAYS: &str = "SELECT * FROM (SELECT port, since,
    (SELECT MIN(since) FROM modules next WHERE next.port = stay.port AND next.since > stay.since) AS until,
    link, place, serial, description, bad_before FROM modules stay) stays";

fn stay((port, since, until, link, place, serial, description, bad_before): Row) -> Result<ModuleStay> {
    let (port, since, until) = (PortId(port.cast_unsigned()), Time(since), until.map(Time));
    Ok(ModuleStay { port, since, until, link: link.parse()?, place, serial, description, bad_before })
}

impl Store {
    /// The module that each port had last.
    pub async fn present_modules(&self) -> Result<Vec<ModuleStay>> {
        let rows = query_as(AssertSqlSafe(format!("{STAYS} WHERE until IS NULL"))).fetch_all(&self.readers).await?;
        rows.into_iter().map(stay).collect()
    }

    /// Where a module has been, the latest stay first.
    pub async fn stays_of_serial(&self, serial: &str) -> Result<Vec<ModuleStay>> {
        let rows = query_as(AssertSqlSafe(format!("{STAYS} WHERE serial IN ($1, $2) ORDER BY since DESC LIMIT 100")));
        rows.bind(serial).bind(serial.to_uppercase()).fetch_all(&self.readers).await?.into_iter().map(stay).collect()
    }

    /// The modules that a port has had, the latest first.
    pub async fn stays_in_port(&self, port: PortId) -> Result<Vec<ModuleStay>> {
        let rows = query_as(AssertSqlSafe(format!("{STAYS} WHERE port = $1 ORDER BY since DESC LIMIT 100")));
        rows.bind(port.0.cast_signed()).fetch_all(&self.readers).await?.into_iter().map(stay).collect()
    }
}

impl WriteTransaction {
    pub async fn add_module_stay(&mut self, stay: &ModuleStay) -> Result<()> {
        let add = query(
            "INSERT INTO modules (port, since, link, place, serial, description, bad_before)
             VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT DO NOTHING",
        );
        let add = add.bind(stay.port.0.cast_signed()).bind(stay.since.0).bind(stay.link.to_string()).bind(&stay.place);
        add.bind(&stay.serial).bind(&stay.description).bind(stay.bad_before.clone()).execute(&mut *self.0).await?;
        Ok(())
    }
}
