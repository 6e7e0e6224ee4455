-- The channels that keep a pinned board of jobs.
CREATE TABLE boards (
    place  TEXT PRIMARY KEY,
    call   INTEGER NOT NULL,                  -- names its message
    caller TEXT NOT NULL                      -- it shows what they may see there
);
