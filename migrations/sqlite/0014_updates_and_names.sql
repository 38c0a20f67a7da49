-- How many updates of an incident its receivers have been sent.
ALTER TABLE alerts ADD COLUMN told_updates INTEGER NOT NULL DEFAULT 0;

-- The name that a stream's readings are stored under, which can differ from the name that its agent gives.
ALTER TABLE streams ADD COLUMN stored_as TEXT;

-- Batches were skipped, and the agent has not described its host since.
ALTER TABLE streams ADD COLUMN wants_snapshot INTEGER NOT NULL DEFAULT 0;

-- Since when a retired host or link has been down or silent.
ALTER TABLE retirements ADD COLUMN absent_since INTEGER;
