-- Gives each job one phase and one delivery, and groups the rest of its record.

-- The value at a path, as JSON. A path that a record lacks gives NULL, for which coalesce names the default.
CREATE TEMP TABLE old_jobs AS SELECT
    id,
    record,
    record ->> 'state' AS state,
    record ->> 'fate' AS fate,
    nullif(record -> 'saved', 'null') AS saved,
    nullif(record -> 'errand', 'null') AS terms,
    nullif(record -> '$.turn.pause', 'null') AS pause,
    -- A push whose call has ended holds nothing.
    (SELECT calls.id FROM calls WHERE calls.id = record ->> 'pushing') AS pushing,
    CASE
        WHEN record ->> '$.turn.ending' = 'done' THEN '"done"'
        WHEN record -> '$.turn.ending.cancelled' IS NOT NULL
            THEN json_object('stopped', record -> '$.turn.ending.cancelled')
        WHEN record -> '$.turn.ending.failed' IS NOT NULL
            THEN json_insert(record -> '$.turn.ending', '$.failed.is_passing', json('false'))
    END AS outcome
FROM jobs;

UPDATE jobs SET record = json_object(
    'id', old.id,
    'repo', old.record -> 'repo',
    'work', old.record -> 'work',
    'owner', json(CASE
        WHEN terms IS NULL THEN '"people"'
        ELSE json_object('caller', json_set(terms, '$.writes', json(iif(old.id > 0, 'true', 'false'))))
    END),
    'asker', old.record -> 'asker',
    'requesters', json(coalesce(old.record -> 'requesters', '[]')),
    'created_at', old.record -> 'created_at',
    'is_untrusted', json(coalesce(old.record -> 'is_untrusted', 'false')),
    'thread', json_object(
        'place', old.record -> 'place',
        'origin', old.record -> 'origin',
        'speakers', json(coalesce(old.record -> 'speakers', '[]')),
        'is_private', json(iif(
            EXISTS (SELECT 1 FROM places WHERE places.id = old.record ->> 'place' AND (guest IS NOT NULL OR in_parent)),
            'true', 'false'
        ))
    ),
    'goal', json_object(
        'branch', old.record -> 'branch',
        'from', old.record -> 'from',
        'pull_branch', old.record -> 'proposal',
        'ended_pulls', coalesce(old.record ->> 'proposals', 0)
    ),
    'target', old.record -> 'target',
    'worker', json_object(
        'staff', json(coalesce(old.record -> 'staff', '{}')),
        'material', old.record -> 'material',
        'attachments', json(coalesce(old.record -> 'attachments', '[]')),
        'disclosures', json(coalesce(old.record -> 'disclosures', '[]')),
        'tokens', old.record -> 'tokens',
        'worked_before', json_object('secs', 0, 'nanos', 0),
        'was_stopped', old.record -> 'was_stopped',
        'is_forgotten', json(coalesce(old.record -> 'is_forgotten', 'false'))
    ),
    'workspace', old.record -> 'workspace',
    'turn', json_insert(
        json_remove(old.record -> 'turn', '$.ending', '$.pause'),
        '$.tickets', json('[]'),
        '$.message_tickets', json('[]'),
        '$.is_quiet', json('false')
    ),
    'notes', old.record -> 'notes',
    'phase', json(CASE
        WHEN state = 'done' THEN '{"ended":"done"}'
        WHEN state IN ('failed', 'cancelled') THEN json_object('ended', json(coalesce(
            outcome, '{"failed":{"why":"It ended unexpectedly.","is_passing":false}}'
        )))
        WHEN outcome IS NOT NULL THEN json_object('saving', json(outcome))
        WHEN state = 'running' THEN '"working"'
        WHEN pause IS NOT NULL THEN json_object('paused', json_set(pause, '$.since', old.record -> '$.turn.queued_at'))
        ELSE '"queued"'
    END),
    'delivery', json(CASE
        WHEN fate = 'removed' THEN '"removed"'
        WHEN fate = 'discarded' THEN json_object('discarded', json(saved))
        WHEN fate = 'shipped' THEN json_object('shipped', json(saved))
        WHEN saved IS NULL THEN '"empty"'
        WHEN pushing IS NOT NULL THEN json_object('pushing', json_object('call', pushing, 'span', json(saved)))
        ELSE json_object('open', json(saved))
    END),
    'history', json_object(
        'sealed', old.record -> 'sealed',
        'before_update', old.record -> 'before_update',
        'shipped', old.record -> 'shipped'
    )
) FROM old_jobs AS old WHERE old.id = jobs.id;
DROP TABLE old_jobs;

-- Who wrote to a worker is a column, where it was told from how the text began.
ALTER TABLE job_inbox ADD COLUMN from_person INTEGER NOT NULL DEFAULT 0;
UPDATE job_inbox SET from_person = 1 WHERE instr(text, 'From the host:') != 1;
ALTER TABLE job_transcript ADD COLUMN from_person INTEGER NOT NULL DEFAULT 0;
UPDATE job_transcript SET from_person = 1
WHERE entry ->> 'kind' = 'user' AND entry ->> 'id' IS NOT NULL AND instr(entry ->> 'text', 'From the host:') != 1;

CREATE TABLE removals (
    repo TEXT PRIMARY KEY                     -- in lower case
);
