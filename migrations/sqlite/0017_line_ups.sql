-- A job's ranks, lined up from its flight recorder dumps or by NCCL's RAS. `place` is the folder, or the host that asked.
CREATE TABLE line_ups (
    job INTEGER NOT NULL REFERENCES jobs (key),
    source TEXT NOT NULL,
    place TEXT NOT NULL,
    time INTEGER NOT NULL,
    line_up TEXT NOT NULL,
    PRIMARY KEY (job, source, place)
) STRICT;
CREATE INDEX line_ups_by_time ON line_ups (time);
