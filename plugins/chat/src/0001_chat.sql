CREATE TABLE chat_conversations (
    id     INTEGER PRIMARY KEY AUTOINCREMENT,
    place  TEXT NOT NULL,
    person TEXT NOT NULL,
    files  TEXT NOT NULL DEFAULT '[]',        -- sent by the person, and not yet passed on to any work
    spoken TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP,   -- when its transcript last grew
    UNIQUE (place, person)
);

CREATE TABLE chat_transcript (
    id           INTEGER PRIMARY KEY,
    conversation INTEGER NOT NULL REFERENCES chat_conversations ON DELETE CASCADE,
    entry        TEXT NOT NULL
);
CREATE INDEX chat_transcript_by_conversation ON chat_transcript (conversation);

-- What waits for the model. A turn's row goes when it is answered, and a note's when the transcript takes it.
CREATE TABLE chat_inbox (
    id           INTEGER PRIMARY KEY AUTOINCREMENT,
    conversation INTEGER NOT NULL REFERENCES chat_conversations ON DELETE CASCADE,
    is_turn      INTEGER NOT NULL,
    starts       INTEGER NOT NULL DEFAULT 0,
    prompt       TEXT NOT NULL
);

-- Commands that the model called. A row outlasts its conversation, since the result is still owed to people.
CREATE TABLE chat_calls (
    key          TEXT PRIMARY KEY,
    conversation INTEGER NOT NULL,
    is_awaited   INTEGER NOT NULL DEFAULT 1,  -- by a turn, which will take its result
    has_result   INTEGER NOT NULL DEFAULT 0,
    has_ended    INTEGER NOT NULL DEFAULT 0,  -- of the work that it started
    record       TEXT NOT NULL
);
