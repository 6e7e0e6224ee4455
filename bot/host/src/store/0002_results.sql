-- A call that a plugin made: its result is kept for that plugin, under `request`, and is not posted.
ALTER TABLE calls ADD COLUMN is_kept INTEGER NOT NULL DEFAULT 0;

CREATE TABLE results (
    key        TEXT PRIMARY KEY,
    ok         INTEGER NOT NULL,
    is_lasting INTEGER NOT NULL,
    message    TEXT NOT NULL
);

CREATE TABLE result_files (
    result TEXT NOT NULL REFERENCES results ON DELETE CASCADE,
    name   TEXT NOT NULL,
    bytes  BLOB NOT NULL
);
CREATE INDEX result_files_by_result ON result_files (result);
