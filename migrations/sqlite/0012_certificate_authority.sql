-- The CA that signs the certificates of this database's servers, in PEM. There is at most one row.
CREATE TABLE certificate_authority (id INTEGER PRIMARY KEY, certificate TEXT NOT NULL, private_key TEXT NOT NULL) STRICT;
