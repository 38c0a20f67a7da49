-- As JSON, who signed on. Such a session has no token.
ALTER TABLE sessions ADD COLUMN account TEXT;
-- When the job was considered for a requeue, which happens once.
ALTER TABLE jobs ADD COLUMN requeue_considered INTEGER;

CREATE TABLE audit_log (id INTEGER PRIMARY KEY, time INTEGER NOT NULL, who TEXT NOT NULL, action TEXT NOT NULL, detail TEXT NOT NULL) STRICT;
CREATE INDEX audit_log_by_time ON audit_log (time);

CREATE TABLE drains (
    id INTEGER PRIMARY KEY,
    incident INTEGER,
    state TEXT NOT NULL,
    changed INTEGER NOT NULL,
    -- Until then, one fence service has it.
    claimed INTEGER NOT NULL DEFAULT 0,
    -- As JSON, the whole.
    drain TEXT NOT NULL
) STRICT;
CREATE INDEX drains_by_change ON drains (changed);
