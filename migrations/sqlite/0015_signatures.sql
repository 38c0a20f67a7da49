-- Of a diagnosis that found a fault, as JSON: the facts by which an array's tasks are grouped.
ALTER TABLE diagnoses ADD COLUMN signature TEXT;
