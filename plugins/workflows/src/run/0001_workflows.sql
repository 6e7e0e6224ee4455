CREATE TABLE workflow_runs (
    id     INTEGER PRIMARY KEY,
    place  TEXT NOT NULL,
    active INTEGER NOT NULL,                  -- whether it needs driving
    record TEXT NOT NULL
);
CREATE INDEX workflow_runs_by_place ON workflow_runs (place);

-- Each version of a run's script. The latest is the one that runs.
CREATE TABLE workflow_scripts (
    id     INTEGER PRIMARY KEY,
    run    INTEGER NOT NULL REFERENCES workflow_runs,
    script TEXT NOT NULL
);
CREATE INDEX workflow_scripts_by_run ON workflow_scripts (run);

-- The journal: what scripts asked for, and how each request ended.
CREATE TABLE workflow_steps (
    id      INTEGER PRIMARY KEY,
    run     INTEGER NOT NULL REFERENCES workflow_runs,
    key     TEXT NOT NULL UNIQUE,
    record  TEXT NOT NULL,
    request TEXT NOT NULL,
    value   TEXT NOT NULL DEFAULT 'null'
);
CREATE INDEX workflow_steps_by_run ON workflow_steps (run);

CREATE TABLE workflow_log (
    run  INTEGER NOT NULL REFERENCES workflow_runs,
    line INTEGER NOT NULL,
    text TEXT NOT NULL,
    PRIMARY KEY (run, line)
);

-- Digests of the broken scripts that people have been told of.
CREATE TABLE workflow_mistakes (digest TEXT PRIMARY KEY);
