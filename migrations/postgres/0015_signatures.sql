-- Of a diagnosis that found a fault, as JSON: the facts by which an array's tasks are grouped.
ALTER TABLE diagnoses ADD COLUMN signature TEXT COLLATE "C";

-- Earlier releases took any user's processes for those of a job with no user.
UPDATE jobs SET review_pending = 1 WHERE username = '' AND key IN (SELECT job FROM diagnoses WHERE account IS NOT NULL);
