-- How a check ran on a commit, test by test. Jobs with one base share its results.
CREATE TABLE test_results (
    repo        TEXT NOT NULL,
    sha         TEXT NOT NULL,
    conditions  TEXT NOT NULL,                -- a digest of the check and all that it ran with
    command     TEXT NOT NULL,
    has_results INTEGER NOT NULL,
    record      TEXT NOT NULL,
    UNIQUE (repo, sha, conditions)
);
CREATE INDEX test_results_by_command ON test_results (repo, command, has_results);

-- How a job's web app looked before and after its latest commit.
CREATE TABLE comparisons (
    job    INTEGER PRIMARY KEY REFERENCES jobs,
    sha    TEXT NOT NULL,
    inputs TEXT NOT NULL,                     -- a digest of the environment and the pages
    record TEXT NOT NULL
);

CREATE TABLE job_pictures (
    id      INTEGER PRIMARY KEY AUTOINCREMENT,
    job     INTEGER NOT NULL REFERENCES jobs,
    caption TEXT,                             -- set if the worker posted it, and not if the host took it
    bytes   BLOB NOT NULL
);
CREATE INDEX job_pictures_by_job ON job_pictures (job);

-- The pages that a job's worker wants pictures of.
CREATE TABLE job_pages (
    job  INTEGER NOT NULL REFERENCES jobs,
    path TEXT NOT NULL,
    UNIQUE (job, path)
);
