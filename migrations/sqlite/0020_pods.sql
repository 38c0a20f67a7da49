-- As JSON, the Kubernetes object that the job is.
ALTER TABLE jobs ADD COLUMN workload TEXT;
-- The verdict that was last passed on to the job's scheduler.
ALTER TABLE jobs ADD COLUMN announced TEXT;

-- Each run of a container in an attempt, as JSON.
CREATE TABLE pods (
    job INTEGER NOT NULL REFERENCES jobs (key),
    uid TEXT NOT NULL,
    container TEXT NOT NULL,
    restarts INTEGER NOT NULL,
    run TEXT NOT NULL,
    PRIMARY KEY (job, uid, container, restarts)
);
CREATE INDEX pods_by_uid ON pods (uid);

-- The names and addresses of an attempt's pods.
CREATE TABLE pod_aliases (job INTEGER NOT NULL REFERENCES jobs (key), alias TEXT NOT NULL, PRIMARY KEY (job, alias));
CREATE INDEX pod_aliases_by_alias ON pod_aliases (alias, job);
