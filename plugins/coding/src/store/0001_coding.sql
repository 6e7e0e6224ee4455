-- `record` is the job; the other columns repeat parts of it for queries.
CREATE TABLE jobs (
    id        INTEGER PRIMARY KEY,
    repo      TEXT NOT NULL,                  -- in lower case
    place     TEXT,
    active    INTEGER NOT NULL,               -- queued or running
    unshipped INTEGER NOT NULL,
    record    TEXT NOT NULL
);
CREATE INDEX jobs_by_repo ON jobs (repo);
CREATE INDEX jobs_by_place ON jobs (place);
CREATE INDEX jobs_active ON jobs (id) WHERE active;
CREATE INDEX jobs_unshipped ON jobs (id) WHERE unshipped;

CREATE TABLE job_transcript (
    id    INTEGER PRIMARY KEY,
    job   INTEGER NOT NULL REFERENCES jobs,
    entry TEXT NOT NULL
);
CREATE INDEX job_transcript_by_job ON job_transcript (job);

-- Messages that wait for a worker. A row goes when the transcript takes it.
CREATE TABLE job_inbox (
    id   INTEGER PRIMARY KEY AUTOINCREMENT,
    job  INTEGER NOT NULL REFERENCES jobs,
    text TEXT NOT NULL
);
CREATE INDEX job_inbox_by_job ON job_inbox (job);

CREATE TABLE job_refusals (
    job  INTEGER NOT NULL REFERENCES jobs,
    key  TEXT NOT NULL,
    turn INTEGER NOT NULL,
    what TEXT NOT NULL,
    why  TEXT NOT NULL,
    UNIQUE (job, key)
);

CREATE TABLE grants (
    scope   TEXT NOT NULL,                    -- job:ID, repo:NAME or everywhere
    kind    TEXT NOT NULL,                    -- shell, host or secret
    subject TEXT NOT NULL,
    UNIQUE (scope, kind, subject)
);

CREATE TABLE reports (
    id         INTEGER PRIMARY KEY AUTOINCREMENT,
    job        INTEGER NOT NULL REFERENCES jobs,
    sha        TEXT NOT NULL,
    superseded TEXT,                          -- why it can no longer be pushed
    record     TEXT NOT NULL
);
CREATE INDEX reports_by_job ON reports (job);
CREATE INDEX reports_by_sha ON reports (sha);

CREATE TABLE check_runs (
    job    INTEGER NOT NULL REFERENCES jobs,
    sha    TEXT NOT NULL,
    recipe TEXT NOT NULL,
    record TEXT NOT NULL,
    UNIQUE (job, sha, recipe)
);

-- Setup and checks that an owner accepted in chat.
CREATE TABLE recipes (
    repo   TEXT PRIMARY KEY,
    record TEXT NOT NULL
);

CREATE TABLE adoptions (
    repo TEXT PRIMARY KEY,
    done INTEGER NOT NULL
);
