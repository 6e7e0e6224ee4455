-- Whom a thread must let in, if it was asked for in a private thread.
ALTER TABLE places ADD COLUMN guest TEXT;
