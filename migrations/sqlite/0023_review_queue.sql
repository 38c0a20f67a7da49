-- The queue of reviews. A job is ranked once after each change, and then claimed by one server at a time.
ALTER TABLE jobs ADD COLUMN ranked_revision INTEGER NOT NULL DEFAULT -1;
ALTER TABLE jobs ADD COLUMN urgency INTEGER NOT NULL DEFAULT 4;
-- The review was asked for so soon after the job's end that it may raise an alert.
ALTER TABLE jobs ADD COLUMN is_news INTEGER NOT NULL DEFAULT 0;
ALTER TABLE jobs ADD COLUMN backfilled INTEGER NOT NULL DEFAULT 0;
-- Claims are numbered, so that a review is never saved over that of a later claim.
ALTER TABLE jobs ADD COLUMN claim INTEGER NOT NULL DEFAULT 0;
ALTER TABLE jobs ADD COLUMN saved_claim INTEGER NOT NULL DEFAULT 0;
ALTER TABLE jobs ADD COLUMN claimed_until INTEGER;
-- Of a running job that was found healthy: its size, and the time for which its reviews may be skipped.
ALTER TABLE jobs ADD COLUMN healthy_hosts INTEGER;
ALTER TABLE jobs ADD COLUMN healthy_since INTEGER;
ALTER TABLE jobs ADD COLUMN healthy_until INTEGER;
CREATE INDEX jobs_to_rank ON jobs (review_at) WHERE review_at IS NOT NULL AND ranked_revision <> revision;
CREATE INDEX jobs_by_urgency ON jobs (urgency, review_at) WHERE review_at IS NOT NULL AND ranked_revision = revision;
CREATE INDEX jobs_healthy ON jobs (healthy_hosts) WHERE healthy_hosts IS NOT NULL;
CREATE INDEX jobs_claimed ON jobs (claimed_until) WHERE claimed_until IS NOT NULL;

-- The alert rules read a job until some minutes after `troubled_at`, and for as long as its alert is pending.
ALTER TABLE diagnoses ADD COLUMN troubled_at INTEGER;
ALTER TABLE diagnoses ADD COLUMN alert_pending INTEGER NOT NULL DEFAULT 0;
ALTER TABLE diagnoses ADD COLUMN alerted INTEGER;
UPDATE diagnoses SET troubled_at = 9223372036854775807
WHERE job IN (SELECT key FROM jobs WHERE ended IS NULL)
    AND (activity LIKE '%"state":"stalled"%' OR activity LIKE '%"state":"hung"%');
CREATE INDEX diagnoses_troubled ON diagnoses (troubled_at) WHERE troubled_at IS NOT NULL;
CREATE INDEX diagnoses_with_alert_pending ON diagnoses (alert_pending) WHERE alert_pending = 1;

-- One row: when any server last ran, and the last time in which none did.
CREATE TABLE uptime (id INTEGER PRIMARY KEY, alive INTEGER NOT NULL, down_from INTEGER, down_until INTEGER) STRICT;

-- Hosts whose place another has taken. Servers load them only when asked for their history.
CREATE TABLE replaced_hosts (
    -- A hash of the name.
    id INTEGER PRIMARY KEY,
    host TEXT NOT NULL UNIQUE,
    successor TEXT NOT NULL,
    -- A hash of its adapters' GUIDs, if its successor has the same.
    adapters INTEGER,
    first_heard INTEGER NOT NULL,
    last_heard INTEGER NOT NULL,
    -- It has reported again.
    is_back INTEGER NOT NULL
) STRICT;
CREATE INDEX replaced_hosts_by_time ON replaced_hosts (last_heard);
CREATE INDEX replaced_hosts_by_adapters ON replaced_hosts (adapters) WHERE adapters IS NOT NULL;
