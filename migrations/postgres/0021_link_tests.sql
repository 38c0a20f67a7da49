-- What each run of `linktest` found of each port.
CREATE TABLE link_tests (
    port BIGINT NOT NULL,
    began BIGINT NOT NULL,
    outcome TEXT NOT NULL,
    test TEXT NOT NULL,
    PRIMARY KEY (port, began)
);
CREATE INDEX link_tests_by_time ON link_tests (began);
CREATE INDEX link_tests_by_outcome ON link_tests (outcome, began);
