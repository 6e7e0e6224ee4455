-- All that may reach a prompt. Nothing gets here but by a person's decision.
CREATE TABLE knowledge (
    id          INTEGER PRIMARY KEY AUTOINCREMENT,
    scope       TEXT NOT NULL,
    kind        TEXT NOT NULL,
    text        TEXT NOT NULL,
    provenance  TEXT NOT NULL
);
CREATE INDEX knowledge_by_scope ON knowledge (scope, kind);
CREATE UNIQUE INDEX knowledge_by_text ON knowledge (scope, kind, lower(text));

-- Each entry's terms, under its id.
CREATE VIRTUAL TABLE knowledge_terms USING fts5 (
    terms, content = '', contentless_delete = 1, tokenize = 'porter unicode61 remove_diacritics 2'
);

-- What the picker chose for a job; null if it failed.
CREATE TABLE knowledge_picks (
    job     INTEGER PRIMARY KEY,
    entries TEXT NOT NULL
);

-- `record` is the discovery; the other columns repeat parts of it for queries.
CREATE TABLE discoveries (
    id     INTEGER PRIMARY KEY AUTOINCREMENT,
    job    INTEGER NOT NULL,
    state  TEXT NOT NULL,
    record TEXT NOT NULL
);
CREATE INDEX discoveries_by_job ON discoveries (job);
CREATE INDEX discoveries_by_state ON discoveries (state);

-- What could not be read of a job's discoveries. A row stays once told, so that a later turn does not tell it again.
CREATE TABLE discovery_problems (
    job     INTEGER NOT NULL,
    text    TEXT NOT NULL,
    place   TEXT NOT NULL,
    is_told INTEGER NOT NULL DEFAULT 0,
    UNIQUE (job, text)
);

-- The answered cards whose outcome has been posted.
CREATE TABLE discovery_answers (card TEXT PRIMARY KEY);

CREATE TABLE discovery_nights (last_pass TEXT NOT NULL);

-- Every version that was ever saved. The library's folder is made from the current ones.
CREATE TABLE scripts (
    name       TEXT NOT NULL,
    version    INTEGER NOT NULL,
    text       TEXT NOT NULL,
    provenance TEXT NOT NULL,
    entry      INTEGER,                       -- its line in `knowledge`, while it is the current one
    PRIMARY KEY (name, version)
);

CREATE TABLE script_proposals (
    id     INTEGER PRIMARY KEY AUTOINCREMENT,
    job    INTEGER,
    state  TEXT NOT NULL,                     -- new while its job is at work, then asked
    record TEXT NOT NULL
);
