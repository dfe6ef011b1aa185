-- Erasing runs, and collecting the versions that nothing needs.

-- Keeps any version from being collected until the transaction ends.
CREATE FUNCTION hold_versions() RETURNS void LANGUAGE sql
AS $$ SELECT pg_advisory_xact_lock_shared(hashtext('reprise versions')) $$;

-- Takes a version's idle mark off. It is false if the version has been collected.
CREATE FUNCTION need_version(owner text, app_name text, hash text) RETURNS boolean
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM hold_versions();
    DELETE FROM idle_versions
    WHERE tenant = owner AND app = app_name AND version = hash AND since IS NOT NULL;
    RETURN NOT EXISTS (
        SELECT FROM idle_versions
        WHERE tenant = owner AND app = app_name AND version = hash AND since IS NULL);
END $$;

-- Takes any mark off a version that is about to be stored.
CREATE FUNCTION revive_version(owner text, app_name text, hash text) RETURNS boolean
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM hold_versions();
    DELETE FROM idle_versions WHERE tenant = owner AND app = app_name AND version = hash;
    RETURN TRUE;
END $$;

-- The workflows and versions that a tenant has runs of. It leaps along the index from each to the next.
CREATE FUNCTION programs(owner text) RETURNS TABLE (workflow text, version text)
LANGUAGE sql STABLE AS $$
    WITH RECURSIVE found AS (
        (SELECT workflow, version FROM runs WHERE tenant = owner AND created_at >= 0
         ORDER BY 1, 2 LIMIT 1)
        UNION ALL
        SELECT following.* FROM found, LATERAL (
            SELECT workflow, version FROM runs
            WHERE tenant = owner AND created_at >= 0
              AND (workflow, version) > (found.workflow, found.version)
            ORDER BY 1, 2 LIMIT 1
        ) AS following
    )
    SELECT * FROM found
$$;

-- The versions that have been idle for long enough, and that are neither current nor any run's.
CREATE FUNCTION ripe_versions(owner text, idle_by bigint) RETURNS TABLE (app text, version text)
LANGUAGE sql AS $$
    SELECT app, version FROM idle_versions WHERE tenant = owner AND since <= idle_by
    EXCEPT SELECT app, version FROM apps WHERE tenant = owner
    EXCEPT SELECT split_part(workflow, '/', 1), version FROM programs(owner)
$$;

CREATE FUNCTION collect_versions(owner text, now_ms bigint, idle_by bigint)
RETURNS TABLE (of_app text, collected text, size bigint, was_last_copy boolean)
LANGUAGE plpgsql AS $$
DECLARE
    doomed record;
BEGIN
    IF EXISTS (SELECT FROM ripe_versions(owner, idle_by)) THEN
        PERFORM pg_advisory_xact_lock(hashtext('reprise versions'));
        FOR doomed IN
            WITH ripe AS (
                SELECT * FROM ripe_versions(owner, idle_by)
            ), own AS (
                SELECT app, version, component,
                       (app, version) IN (SELECT * FROM ripe) AS is_ripe,
                       (published = max(published) OVER named) IS TRUE AS is_latest,
                       (published = max(published) OVER here) IS TRUE
                           OR stored = max(stored) OVER here AS is_latest_on_component
                FROM graphs WHERE tenant = owner
                WINDOW named AS (PARTITION BY app, name),
                       here AS (PARTITION BY app, name, component)
            )
            SELECT app, version FROM own WHERE is_ripe AND NOT is_latest_on_component
            UNION ALL (
                SELECT app, version FROM versions WHERE tenant = owner
                INTERSECT SELECT * FROM ripe
                EXCEPT SELECT app, component FROM own WHERE is_latest OR NOT is_ripe)
        LOOP
            of_app := doomed.app;
            FOR collected, size IN
                WITH graph AS (
                    DELETE FROM graphs
                    WHERE tenant = owner AND app = of_app AND doomed.version IN (version, component)
                    RETURNING version, octet_length(document)
                ), component AS (
                    DELETE FROM versions
                    WHERE tenant = owner AND app = of_app AND version = doomed.version
                    RETURNING version,
                        (SELECT octet_length(bytes) FROM components WHERE version = doomed.version)
                )
                SELECT * FROM graph UNION ALL SELECT * FROM component
            LOOP
                DELETE FROM components WHERE version = collected
                  AND NOT EXISTS (SELECT FROM versions WHERE version = collected);
                was_last_copy := FOUND;
                UPDATE idle_versions SET since = NULL
                WHERE tenant = owner AND app = of_app AND version = collected;
                RETURN NEXT;
            END LOOP;
        END LOOP;
    END IF;
    INSERT INTO idle_versions
    SELECT *, now_ms FROM (
        SELECT tenant, app, version FROM versions WHERE tenant = owner
        UNION SELECT tenant, app, version FROM graphs WHERE tenant = owner
        EXCEPT SELECT tenant, app, version FROM apps WHERE tenant = owner
    ) AS others
    ORDER BY app, version
    ON CONFLICT DO NOTHING;
END $$;

-- Erases those of the runs that may be, in order, and returns each with what else it had stored.
CREATE FUNCTION erase_runs(owner text, chosen bigint[])
RETURNS TABLE (erased runs, log_chunks bigint, other_bytes bigint) LANGUAGE plpgsql AS $$
DECLARE
    run_key bigint;
    older uuid;
    newer uuid;
BEGIN
    -- Two that erased a chain together would each think that the other's part lives on.
    PERFORM pg_advisory_xact_lock(hashtext('reprise erasure'), hashtext(owner));
    PERFORM FROM runs WHERE key = ANY (chosen) ORDER BY key FOR UPDATE;
    FOREACH run_key IN ARRAY chosen LOOP
        SELECT * INTO erased FROM runs WHERE key = run_key;
        CONTINUE WHEN NOT FOUND OR erased.tenant <> owner
            OR erased.closed_at IS NULL OR erased.claim IS NOT NULL;
        SELECT chain INTO older FROM runs
        WHERE tenant = owner AND id = erased.id AND generation < erased.generation
        ORDER BY generation DESC LIMIT 1;
        SELECT chain INTO newer FROM runs
        WHERE tenant = owner AND id = erased.id AND generation > erased.generation
        ORDER BY generation LIMIT 1;
        CONTINUE WHEN older IS NOT NULL AND newer IS NULL;
        -- The runs of a chain follow each other, so if any is left, a neighbour is.
        IF (erased.chain IN (older, newer)) IS NOT TRUE THEN
            DELETE FROM requests WHERE chain = erased.chain;
        END IF;
        WITH run_row AS (DELETE FROM runs WHERE key = run_key),
            records AS (DELETE FROM history WHERE run = run_key),
            snapshot AS (DELETE FROM snapshots WHERE run = run_key),
            state AS (DELETE FROM published WHERE run = run_key),
            attribute AS (DELETE FROM attributes WHERE run = run_key),
            chunk AS (DELETE FROM logs WHERE run = run_key RETURNING octet_length(text)),
            task AS (DELETE FROM tasks WHERE run = run_key RETURNING octet_length(task)),
            job AS (DELETE FROM inbox WHERE run = run_key RETURNING octet_length(job))
        SELECT (SELECT count(*) FROM chunk), coalesce(sum(octet_length), 0)
        INTO log_chunks, other_bytes
        FROM (TABLE chunk UNION ALL TABLE task UNION ALL TABLE job) AS sizes;
        RETURN NEXT;
    END LOOP;
END $$;
