-- A job's ranks, lined up from its flight recorder dumps or by NCCL's RAS. `place` is the folder, or the host that asked.
CREATE TABLE line_ups (
    job BIGINT NOT NULL REFERENCES jobs (key),
    source TEXT COLLATE "C" NOT NULL,
    place TEXT COLLATE "C" NOT NULL,
    time BIGINT NOT NULL,
    line_up TEXT NOT NULL,
    PRIMARY KEY (job, source, place)
);
CREATE INDEX line_ups_by_time ON line_ups (time);
