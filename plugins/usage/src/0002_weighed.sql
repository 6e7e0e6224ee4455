-- Tokens of unknown price, weighed by kind. The kinds of those that are counted already are not known.
ALTER TABLE usage_lines ADD COLUMN weighed INTEGER NOT NULL DEFAULT 0;
ALTER TABLE usage_totals ADD COLUMN weighed INTEGER NOT NULL DEFAULT 0;
UPDATE usage_lines SET weighed = unpriced;
UPDATE usage_totals SET weighed = unpriced;
