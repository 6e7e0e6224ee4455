-- For a job's timeline.
CREATE INDEX audit_by_job ON audit (coalesce(
    json_extract(detail, '$.job'), json_extract(detail, '$.about.job'), json_extract(detail, '$.args.job')));
CREATE INDEX audit_commands ON audit (json_extract(detail, '$.place')) WHERE action = 'command';
