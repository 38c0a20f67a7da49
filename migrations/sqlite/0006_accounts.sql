-- What a troubled job's page shows beside its diagnosis: its timeline, routes and host pairs.
ALTER TABLE diagnoses ADD COLUMN account BLOB;
