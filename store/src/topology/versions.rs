//! The site's cabling and routes through time.

use std::collections::BTreeMap;

use fabricwatch_core::model::{Span, Time};
use fabricwatch_core::topology::{Cabling, NodeNames, Routes};
use serde::Serialize;
use serde::de::DeserializeOwned;
use sqlx::{AnyConnection, query, query_as};

use crate::{ReadTransaction, Result, WriteTransaction, pack, unpack};

/// Each part is stored whole and has its own versions.
pub trait Part: Serialize + DeserializeOwned + Default {
    const NAME: &str;
}

impl Part for Cabling {
    const NAME: &str = "cabling";
}

impl Part for Routes {
    const NAME: &str = "routes";
}

impl Part for NodeNames {
    const NAME: &str = "names";
}

/// The digest of each file that a server imported as it started, by path.
pub type StartFiles = BTreeMap<String, String>;

impl Part for StartFiles {
    const NAME: &str = "start_files";
}

/// The version in force at `time`, and since when it was.
async fn version_at<P: Part>(connection: &mut AnyConnection, time: Time) -> Result<(Time, P)> {
    let in_force = "SELECT since, content FROM topology WHERE part = $1 AND since <= $2 ORDER BY id DESC LIMIT 1";
    let found = query_as::<_, (i64, Vec<u8>)>(in_force).bind(P::NAME).bind(time.0).fetch_optional(connection).await?;
    found.map_or(Ok(Default::default()), |(since, packed)| Ok((Time(since), unpack(&packed)?)))
}

impl ReadTransaction {
    /// The cabling at `time`, with the admin's node names, which apply to all times.
    pub async fn cabling_at(&mut self, time: Time) -> Result<(Time, Cabling)> {
        let (since, cabling) = version_at::<Cabling>(&mut self.0, time).await?;
        Ok((since, cabling.named(&version_at(&mut self.0, time).await?.1)))
    }

    pub async fn routes_at(&mut self, time: Time) -> Result<(Time, Routes)> {
        version_at(&mut self.0, time).await
    }
}

impl WriteTransaction {
    pub async fn latest_version<P: Part>(&mut self) -> Result<P> {
        Ok(version_at(&mut self.0, Time(i64::MAX)).await?.1)
    }

    /// The first version is the best guess for all time before it.
    pub async fn add_version<P: Part>(&mut self, time: Time, part: &P) -> Result<()> {
        let insert = "INSERT INTO topology (part, since, content)
            VALUES ($1, CASE WHEN EXISTS (SELECT 1 FROM topology WHERE part = $1) THEN $2 ELSE 0 END, $3)";
        query(insert).bind(P::NAME).bind(time.0).bind(pack(part)?).execute(&mut *self.0).await?;
        Ok(())
    }

    /// Replaces the latest version, for facts that were just learnt but were already true.
    pub async fn amend_version<P: Part>(&mut self, part: &P) -> Result<()> {
        let update = "UPDATE topology SET content = $2 WHERE id = (SELECT MAX(id) FROM topology WHERE part = $1)";
        match query(update).bind(P::NAME).bind(pack(part)?).execute(&mut *self.0).await?.rows_affected() {
            0 => self.add_version(Time(0), part).await,
            _ => Ok(()),
        }
    }
}

impl crate::Store {
    /// The times within `limit` that have the same cabling, routes, cable findings and failed tests as `time`.
    pub async fn unchanged_around(&self, time: Time, limit: Span) -> Result<Span> {
        let changes = sqlx::query_scalar(
            "SELECT since FROM topology WHERE since BETWEEN $1 AND $2
             UNION SELECT since FROM cable_findings WHERE (until IS NULL OR until >= $1) AND since BETWEEN $1 AND $2
             UNION SELECT until FROM cable_findings WHERE until BETWEEN $1 AND $2
             UNION SELECT began FROM link_tests
                 WHERE port IN (SELECT port FROM link_tests WHERE outcome = 'fail') AND began BETWEEN $1 AND $2",
        );
        let changes: Vec<i64> = changes.bind(limit.from.0).bind(limit.to.0).fetch_all(&self.readers).await?;
        Ok(Span::between(changes.into_iter().map(Time).chain([limit.from, limit.to + 1]), time))
    }

    pub async fn has_topology_changed(&self, span: Span) -> Result<bool> {
        let changes = sqlx::query_scalar("SELECT COUNT(*) FROM topology WHERE since > $1 AND since <= $2");
        let count: i64 = changes.bind(span.from.0).bind(span.to.0).fetch_one(&self.readers).await?;
        Ok(count > 0)
    }
}
