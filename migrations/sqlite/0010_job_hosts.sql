-- The hosts of jobs that ended, by short name, so that history is found by host.
CREATE TABLE job_hosts (job INTEGER NOT NULL REFERENCES jobs (key), host TEXT NOT NULL, ended INTEGER NOT NULL, PRIMARY KEY (job, host)) STRICT;
CREATE INDEX job_hosts_by_host ON job_hosts (host, ended);
CREATE INDEX jobs_by_user ON jobs (username, ended);

-- Work that waits until no review is due: to fill job_hosts from a stored job, and to diagnose a job again.
ALTER TABLE jobs ADD COLUMN hosts_pending INTEGER NOT NULL DEFAULT 0;
ALTER TABLE jobs ADD COLUMN review_pending INTEGER NOT NULL DEFAULT 0;
UPDATE jobs SET hosts_pending = 1 WHERE ended IS NOT NULL AND attempt > 0;
-- Earlier releases could find no fault in a job that failed.
UPDATE jobs SET review_pending = 1
WHERE ended IS NOT NULL AND (COALESCE(exit_code, 1) <> 0 OR LOWER(state) <> 'completed')
    AND key IN (SELECT job FROM diagnoses WHERE verdict = 'no_fault_found');
CREATE INDEX jobs_with_hosts_pending ON jobs (ended) WHERE hosts_pending = 1;
CREATE INDEX jobs_with_review_pending ON jobs (ended) WHERE review_pending = 1;
