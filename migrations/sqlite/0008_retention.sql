-- From when each kind of data is whole. A kind of which nothing was ever deleted has no row.
CREATE TABLE horizons (kind TEXT PRIMARY KEY, since INTEGER NOT NULL) STRICT;
