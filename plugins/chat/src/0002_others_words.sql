-- Whether the model has read anything that the person did not write. Of an older conversation that is not known.
ALTER TABLE chat_conversations ADD COLUMN has_others_words INTEGER NOT NULL DEFAULT 1;
