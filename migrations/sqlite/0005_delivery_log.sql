-- The outbox is also the delivery log, which holds tests too. Those belong to no incident, so it is made anew.
CREATE TABLE new_outbox (
    id INTEGER PRIMARY KEY,
    alert INTEGER REFERENCES alerts (id),
    -- The incident's, since one fault's end must be told before its return.
    fingerprint TEXT NOT NULL,
    -- A hash: a URL is a secret.
    receiver TEXT NOT NULL,
    receiver_name TEXT NOT NULL,
    -- 'firing', 'resolved', 'test' or 'repeat'.
    topic TEXT NOT NULL,
    summary TEXT NOT NULL,
    body TEXT NOT NULL,
    created INTEGER NOT NULL,
    attempts INTEGER NOT NULL DEFAULT 0,
    -- Null once delivered or given up.
    next_attempt INTEGER,
    delivered INTEGER,
    last_attempt INTEGER,
    last_outcome TEXT,
    last_status INTEGER,
    last_response TEXT
) STRICT;

INSERT INTO new_outbox (
    id, alert, fingerprint, receiver, receiver_name, topic, summary, body, created, attempts, next_attempt, delivered,
    last_attempt, last_outcome
)
SELECT o.id, o.alert, a.fingerprint, o.receiver, 'webhook-' || substr(o.receiver, 1, 6),
    CASE WHEN o.body LIKE '%"status":"resolved"%' THEN 'resolved' ELSE 'firing' END,
    '', o.body, o.created, o.attempts, o.next_attempt, o.delivered, o.delivered, o.last_outcome
FROM outbox o JOIN alerts a ON a.id = o.alert;

DROP TABLE outbox;
ALTER TABLE new_outbox RENAME TO outbox;
CREATE INDEX outbox_pending ON outbox (receiver, fingerprint, id) WHERE next_attempt IS NOT NULL;
CREATE INDEX outbox_due ON outbox (receiver, next_attempt, id) WHERE next_attempt IS NOT NULL;
CREATE INDEX outbox_by_alert ON outbox (alert, receiver);
CREATE INDEX outbox_by_receiver ON outbox (receiver, last_attempt);
