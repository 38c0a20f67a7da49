-- What bit error rates and modules said of a link's cable from `since` on. `began` is when its unbroken findings began.
CREATE TABLE cable_findings (
    link TEXT COLLATE "C" NOT NULL,
    since BIGINT NOT NULL,
    until BIGINT,
    began BIGINT NOT NULL,
    finding TEXT NOT NULL,
    PRIMARY KEY (link, since)
);
CREATE INDEX cable_findings_by_end ON cable_findings (until);

-- Each module that has been seen in a port.
CREATE TABLE modules (
    port BIGINT NOT NULL,
    since BIGINT NOT NULL,
    link TEXT COLLATE "C" NOT NULL,
    place TEXT NOT NULL,
    serial TEXT COLLATE "C" NOT NULL,
    description TEXT NOT NULL,
    bad_before TEXT,
    PRIMARY KEY (port, since)
);
CREATE INDEX modules_by_serial ON modules (serial);
