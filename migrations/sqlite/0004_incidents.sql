-- What receivers were last told of an incident: 'firing', 'resolved', or 'nothing' if it ended untold.
ALTER TABLE alerts ADD COLUMN told TEXT;
ALTER TABLE alerts ADD COLUMN told_verdict TEXT;
UPDATE alerts SET told = CASE WHEN ended IS NULL THEN 'firing' ELSE 'resolved' END;
CREATE INDEX alerts_to_tell ON alerts (id) WHERE told IS NULL OR told = 'firing';
CREATE INDEX alerts_by_start ON alerts (started);

ALTER TABLE alerts ADD COLUMN acknowledged INTEGER;
ALTER TABLE alerts ADD COLUMN acknowledged_note TEXT;

-- `hosts` is a hostlist and `switches` a JSON list of names.
CREATE TABLE silences (
    id INTEGER PRIMARY KEY,
    hosts TEXT NOT NULL,
    switches TEXT NOT NULL,
    note TEXT NOT NULL,
    since INTEGER NOT NULL,
    until INTEGER NOT NULL
) STRICT;
CREATE INDEX silences_by_end ON silences (until);
