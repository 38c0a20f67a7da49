//! The CA that all servers of a database share.

use sqlx::{query, query_as};

use crate::{Result, Store};

/// Both in PEM.
pub struct StoredCa {
    pub certificate: String,
    pub private_key: String,
}

impl Store {
    pub async fn certificate_authority(&self) -> Result<Option<StoredCa>> {
        let row = query_as("SELECT certificate, private_key FROM certificate_authority").fetch_optional(&self.readers);
        Ok(row.await?.map(|(certificate, private_key)| StoredCa { certificate, private_key }))
    }

    /// Changes nothing if another server has stored one first.
    pub async fn offer_certificate_authority(&self, ca: &StoredCa) -> Result<()> {
        let insert = query(
            "INSERT INTO certificate_authority (id, certificate, private_key) VALUES (1, $1, $2) ON CONFLICT DO NOTHING",
        );
        insert.bind(&ca.certificate).bind(&ca.private_key).execute(&self.writer).await?;
        Ok(())
    }
}
