-- Each row of flows names its metrics: bit N stands for the metric with id N. Earlier rows hold the first eleven.
ALTER TABLE flows ADD COLUMN metrics BIGINT NOT NULL DEFAULT 2047;
ALTER TABLE flow_rollups ADD COLUMN metrics BIGINT NOT NULL DEFAULT 2047;

-- One gauge's count, sum, minimum and maximum in one bucket, for each port of a shard.
CREATE TABLE gauge_rollups (
    width BIGINT NOT NULL, start BIGINT NOT NULL, gauge TEXT NOT NULL, shard BIGINT NOT NULL, ports BYTEA NOT NULL,
    PRIMARY KEY (width, start, gauge, shard)
);
