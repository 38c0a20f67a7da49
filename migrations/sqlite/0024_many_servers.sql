-- A larger offset that the last upload suggested, and that counts only if the next agrees.
ALTER TABLE streams ADD COLUMN doubted_offset INTEGER;

-- The latest values of a host's ports. Checkpoints write them, and must not lock the rows that uploads write.
CREATE TABLE latest_values (host TEXT PRIMARY KEY, ports BLOB NOT NULL) STRICT;
INSERT INTO latest_values SELECT name, latest FROM hosts WHERE latest IS NOT NULL;
ALTER TABLE hosts DROP COLUMN latest;
