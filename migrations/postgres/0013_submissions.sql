-- The forms that were sent lately, so that one that is sent twice is saved once. The outcome is null while it is saved.
CREATE TABLE submissions (hash TEXT COLLATE "C" PRIMARY KEY, outcome TEXT, expires BIGINT NOT NULL);
