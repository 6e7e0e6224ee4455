-- Each repository's latest attempt to work out its environment. A new attempt has a new id.
CREATE TABLE preparations (
    id     INTEGER PRIMARY KEY AUTOINCREMENT,
    repo   TEXT NOT NULL UNIQUE,
    record TEXT NOT NULL
);

-- The exact toolchains that a repository's sandboxes were last given.
CREATE TABLE toolchains_given (
    repo        TEXT PRIMARY KEY,
    fingerprint TEXT NOT NULL
);
