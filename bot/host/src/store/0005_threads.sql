-- Who asked for a thread, and so is added to it.
ALTER TABLE places ADD COLUMN asker TEXT;

-- The thread that each recent message is about, so that a reply can reach it.
CREATE TABLE subjects (
    id      INTEGER PRIMARY KEY,
    receipt TEXT NOT NULL,
    thread  TEXT NOT NULL
);
CREATE INDEX subjects_by_receipt ON subjects (receipt);

-- Moments that surfaces remember, by name.
CREATE TABLE marks (
    name TEXT PRIMARY KEY,
    at   TEXT NOT NULL
);

-- Results that are kept only for their buttons.
CREATE INDEX outbox_listings ON outbox (place, id) WHERE class = 'result' AND key IS NULL AND tag IS NULL;
