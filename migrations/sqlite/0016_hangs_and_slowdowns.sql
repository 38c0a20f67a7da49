ALTER TABLE jobs ADD COLUMN gpus INTEGER;

-- 'only' if a slowdown is all that happened to the job, and 'also' if it was slowed besides.
ALTER TABLE diagnoses ADD COLUMN slowed TEXT;
CREATE INDEX diagnoses_slowed ON diagnoses (slowed) WHERE slowed IS NOT NULL;

-- A review trusts the last one's word that a quiet job does not hang, which earlier releases never judged.
UPDATE diagnoses SET activity = NULL WHERE activity LIKE '%"state":"quiet"%';
