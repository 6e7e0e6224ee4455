-- What people know a piece of work as, where its key does not say.
CREATE TABLE usage_names (
    work TEXT PRIMARY KEY,
    name TEXT NOT NULL
) STRICT, WITHOUT ROWID;
