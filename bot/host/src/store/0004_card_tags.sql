CREATE INDEX cards_by_tag ON cards (tag) WHERE tag IS NOT NULL;
