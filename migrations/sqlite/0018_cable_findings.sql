-- What bit error rates and modules said of a link's cable from `since` on. `began` is when its unbroken findings began.
CREATE TABLE cable_findings (
    link TEXT NOT NULL,
    since INTEGER NOT NULL,
    until INTEGER,
    began INTEGER NOT NULL,
    finding TEXT NOT NULL,
    PRIMARY KEY (link, since)
) STRICT;
CREATE INDEX cable_findings_by_end ON cable_findings (until);

-- Each module that has been seen in a port.
CREATE TABLE modules (
    port INTEGER NOT NULL,
    since INTEGER NOT NULL,
    link TEXT NOT NULL,
    place TEXT NOT NULL,
    serial TEXT NOT NULL,
    description TEXT NOT NULL,
    bad_before TEXT,
    PRIMARY KEY (port, since)
) STRICT;
CREATE INDEX modules_by_serial ON modules (serial);
