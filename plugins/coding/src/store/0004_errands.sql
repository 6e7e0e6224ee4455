-- The job behind each assignment that another plugin gave.
CREATE TABLE errands (
    key TEXT PRIMARY KEY,
    job INTEGER NOT NULL REFERENCES jobs
);

-- Kept from a job's first model call, so that each later request extends the one before.
CREATE TABLE job_prompts (
    job    INTEGER PRIMARY KEY REFERENCES jobs,
    prompt TEXT NOT NULL
);

ALTER TABLE job_inbox ADD COLUMN files TEXT NOT NULL DEFAULT '[]';

CREATE TABLE task_requests (
    person TEXT PRIMARY KEY,
    at     TEXT NOT NULL                      -- of their latest
);
