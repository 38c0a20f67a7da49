-- `link` is a link's id, as the API spells it.
CREATE TABLE cable_replacements (
    link TEXT NOT NULL,
    time INTEGER NOT NULL,
    note TEXT NOT NULL,
    serial TEXT NOT NULL,
    PRIMARY KEY (link, time)
) STRICT;

-- What is printed on each cable. `time` is when its serial number last changed.
CREATE TABLE cable_labels (link TEXT PRIMARY KEY, label TEXT NOT NULL, serial TEXT NOT NULL, time INTEGER NOT NULL) STRICT;

-- Finds the ports that saw damage without reading every other change.
CREATE INDEX counter_changes_by_counter ON counter_changes (counter, time, port);
