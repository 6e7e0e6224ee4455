-- The latest messages with a title in each place, as plain text.
CREATE TABLE shown (
    id     INTEGER PRIMARY KEY AUTOINCREMENT,
    place  TEXT NOT NULL,
    person TEXT,                              -- whose command it answers; NULL if it is for all who are there
    text   TEXT,                              -- NULL marks where this person has started afresh
    at     TEXT NOT NULL
);
CREATE INDEX shown_by_place ON shown (place, id);
CREATE INDEX shown_by_time ON shown (at);
