-- What `usage` reports from. Calls that agree on the whole key share a row. `cost` is in billionths of a dollar.
CREATE TABLE usage_lines (
    day TEXT NOT NULL,
    work TEXT NOT NULL,
    run TEXT NOT NULL,
    person TEXT NOT NULL,
    repo TEXT NOT NULL,
    model TEXT NOT NULL,
    person_name TEXT NOT NULL,
    calls INTEGER NOT NULL,
    input INTEGER NOT NULL,
    cached INTEGER NOT NULL,
    cache_write INTEGER NOT NULL,
    output INTEGER NOT NULL,
    cost INTEGER NOT NULL,
    unpriced INTEGER NOT NULL,
    estimated INTEGER NOT NULL,
    PRIMARY KEY (day, work, run, person, repo, model)
) STRICT, WITHOUT ROWID;

-- A running total for all that can have a budget, so that checking one is a single look-up.
CREATE TABLE usage_totals (
    scope TEXT PRIMARY KEY,
    calls INTEGER NOT NULL,
    input INTEGER NOT NULL,
    cached INTEGER NOT NULL,
    cache_write INTEGER NOT NULL,
    output INTEGER NOT NULL,
    cost INTEGER NOT NULL,
    unpriced INTEGER NOT NULL,
    estimated INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

-- What has been said and decided about a budget. `asker` is the work whose card is open.
CREATE TABLE usage_budgets (
    scope TEXT PRIMARY KEY,
    asker TEXT,
    state TEXT NOT NULL
) STRICT, WITHOUT ROWID;
CREATE INDEX usage_budgets_asked ON usage_budgets (asker) WHERE asker IS NOT NULL;
