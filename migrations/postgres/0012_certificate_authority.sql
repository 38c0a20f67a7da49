-- The CA that signs the certificates of this database's servers, in PEM. There is at most one row.
CREATE TABLE certificate_authority (id BIGINT PRIMARY KEY, certificate TEXT NOT NULL, private_key TEXT NOT NULL);
