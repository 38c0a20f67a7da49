-- Traffic and congestion in buckets of `width`. A row holds the block of buckets that begins at `start`, for the ports
-- of one shard. Each width holds everything, so the rows of a finer one can be deleted by age.
-- Rows of `flows` wait there until they are moved here.
CREATE TABLE flow_rollups (
    width INTEGER NOT NULL,
    start INTEGER NOT NULL,
    shard INTEGER NOT NULL,
    ports BLOB NOT NULL,
    PRIMARY KEY (width, start, shard)
) STRICT;
