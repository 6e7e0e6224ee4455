-- How a repository ships, as an owner chose in chat.
CREATE TABLE shipping (
    repo TEXT PRIMARY KEY,
    mode TEXT NOT NULL
);

-- What each job's thread follows on its forge.
CREATE TABLE follows (
    job    INTEGER PRIMARY KEY REFERENCES jobs,
    due_at TEXT NOT NULL,
    record TEXT NOT NULL
);
