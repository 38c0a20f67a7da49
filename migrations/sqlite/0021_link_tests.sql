-- What each run of `linktest` found of each port.
CREATE TABLE link_tests (
    port INTEGER NOT NULL,
    began INTEGER NOT NULL,
    outcome TEXT NOT NULL,
    test TEXT NOT NULL,
    PRIMARY KEY (port, began)
) STRICT;
CREATE INDEX link_tests_by_time ON link_tests (began);
CREATE INDEX link_tests_by_outcome ON link_tests (outcome, began);
