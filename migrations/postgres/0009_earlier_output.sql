-- What a job's files held when it started, as JSON, so that its end can leave that out.
CREATE TABLE earlier_output (job BIGINT PRIMARY KEY REFERENCES jobs (key), files TEXT NOT NULL);
