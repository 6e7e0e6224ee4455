CREATE TABLE reviews (
    job    INTEGER NOT NULL REFERENCES jobs,
    sha    TEXT NOT NULL,
    record TEXT NOT NULL,
    UNIQUE (job, sha)
);
