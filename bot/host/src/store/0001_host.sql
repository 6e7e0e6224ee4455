CREATE TABLE places (
    id           TEXT PRIMARY KEY,
    surface      TEXT NOT NULL,
    parent       TEXT REFERENCES places,
    title        TEXT NOT NULL DEFAULT '',
    address      TEXT,                        -- NULL until the thread is open
    in_parent    INTEGER NOT NULL DEFAULT 0,
    last_receipt TEXT,
    created_at   TEXT NOT NULL,
    active_at    TEXT NOT NULL
);
CREATE INDEX places_by_address ON places (surface, address);
CREATE INDEX places_by_activity ON places (active_at);

-- A row is due while sent_version < version. Rows that nothing will edit are deleted once sent.
CREATE TABLE outbox (
    id           INTEGER PRIMARY KEY AUTOINCREMENT,
    place        TEXT NOT NULL REFERENCES places,
    class        TEXT NOT NULL,               -- message, result, card, progress or archive
    kind         TEXT NOT NULL,
    message      TEXT NOT NULL,
    key          TEXT UNIQUE,
    tag          TEXT,
    token        TEXT NOT NULL UNIQUE,        -- names the row in its buttons' ids
    nonce        TEXT NOT NULL,               -- names one post of it
    version      INTEGER NOT NULL DEFAULT 1,
    sent_version INTEGER NOT NULL DEFAULT 0,
    address      TEXT,
    receipt      TEXT,
    failures     INTEGER NOT NULL DEFAULT 0,
    refusals     INTEGER NOT NULL DEFAULT 0,
    due_at       TEXT NOT NULL,
    created_at   TEXT NOT NULL
);
CREATE INDEX outbox_due ON outbox (id) WHERE sent_version < version;
CREATE INDEX outbox_by_tag ON outbox (tag) WHERE tag IS NOT NULL;

CREATE TABLE outbox_files (
    message INTEGER NOT NULL REFERENCES outbox ON DELETE CASCADE,
    name    TEXT NOT NULL,
    bytes   BLOB NOT NULL
);
CREATE INDEX outbox_files_by_message ON outbox_files (message);

CREATE TABLE cards (
    id         INTEGER PRIMARY KEY AUTOINCREMENT,
    key        TEXT NOT NULL UNIQUE,
    kind       TEXT NOT NULL,
    place      TEXT NOT NULL REFERENCES places,
    tag        TEXT,
    message    TEXT NOT NULL,
    choices    TEXT NOT NULL,
    approvers  TEXT NOT NULL,
    handler    TEXT,
    payload    TEXT NOT NULL,
    open       INTEGER NOT NULL DEFAULT 1,
    state      TEXT NOT NULL,
    handled    INTEGER NOT NULL DEFAULT 0,
    remind_at  TEXT,
    expires_at TEXT NOT NULL
);
CREATE INDEX cards_open ON cards (place) WHERE open;
CREATE INDEX cards_unhandled ON cards (id) WHERE NOT open AND NOT handled;

-- Commands that have no result yet.
CREATE TABLE calls (
    id       INTEGER PRIMARY KEY AUTOINCREMENT,
    request  TEXT NOT NULL,
    caller   TEXT NOT NULL,
    command  TEXT NOT NULL,
    args     TEXT NOT NULL,
    pins     TEXT NOT NULL,
    approved TEXT NOT NULL,                   -- hold rule → who approved
    state    TEXT NOT NULL,                   -- checking, held or running
    card     INTEGER REFERENCES cards
);

CREATE TABLE heard (
    place   TEXT NOT NULL,
    message TEXT NOT NULL,
    UNIQUE (place, message)
);

CREATE TABLE audit (
    id     INTEGER PRIMARY KEY AUTOINCREMENT,
    at     TEXT NOT NULL,
    user   TEXT,
    name   TEXT,
    action TEXT NOT NULL,
    detail TEXT NOT NULL
);

CREATE TABLE events (
    id      INTEGER PRIMARY KEY AUTOINCREMENT,
    at      TEXT NOT NULL,
    topic   TEXT NOT NULL,
    payload TEXT NOT NULL
);
CREATE INDEX events_by_topic ON events (topic, id);

CREATE TABLE cursors (
    subscriber TEXT PRIMARY KEY,
    event      INTEGER NOT NULL
);
