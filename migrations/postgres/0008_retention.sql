-- From when each kind of data is whole. A kind of which nothing was ever deleted has no row.
CREATE TABLE horizons (kind TEXT COLLATE "C" PRIMARY KEY, since BIGINT NOT NULL);
