-- The repositories that take work from their forge, and how far each has been read.
CREATE TABLE forge_watches (
    repo     TEXT PRIMARY KEY,
    began_at TEXT NOT NULL,
    read_to  TEXT NOT NULL
);

-- Each label and mention that has been seen. `call` is what is still to be done about it.
CREATE TABLE forge_asks (
    key     TEXT PRIMARY KEY,
    repo    TEXT NOT NULL,
    author  TEXT NOT NULL,
    at      TEXT NOT NULL,
    state   TEXT NOT NULL,
    call    TEXT,
    is_made INTEGER NOT NULL
);
CREATE INDEX forge_calls ON forge_asks (repo, at) WHERE call IS NOT NULL;

-- The job of each issue or pull request, and what its one comment says.
CREATE TABLE forge_topics (
    repo    TEXT NOT NULL,
    item    TEXT NOT NULL,
    job     INTEGER NOT NULL,
    pull    INTEGER,
    said    TEXT,
    said_at TEXT NOT NULL,
    PRIMARY KEY (repo, item)
);

-- The review threads that a worker was given, each up to `comment`. `span` is the push that followed.
CREATE TABLE handed_threads (
    job     INTEGER NOT NULL,
    thread  TEXT NOT NULL,
    pull    INTEGER NOT NULL,
    path    TEXT,
    comment TEXT NOT NULL,
    span    TEXT,
    PRIMARY KEY (job, thread)
);
