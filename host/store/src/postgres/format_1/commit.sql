-- Commits a node's group of writes. It is one statement, so it takes one round trip, and a node
-- that freezes holds no lock.
--
-- Every group takes its locks in one order: its own row in `groups`, its lease, the versions, the
-- schedules, the runs by key, new ids, and last the counts of open runs.
--
-- A lateral subquery with a limit stands for a join. It is always a lookup in an index, where a
-- join that was planned while its table was small would go on reading all of it.

-- The parts of a write. `item` is that write's place in its group, from 1.
CREATE TYPE run_part AS (
    item bigint, key bigint, replaces uuid,
    tenant text, id text, run_id uuid, chain uuid, workflow text, fingerprint bytea, parent bytea,
    created_at bigint, moments bigint, history_length bigint, history_bytes bigint, time bigint,
    crashes bigint, status bigint, can_go_on boolean, claim bigint, wake_at bigint,
    closed_at bigint, version text, notes bytea, outcome bytea
);
CREATE TYPE need_part AS (item bigint, number bigint, tenant text, app text, version text);
CREATE TYPE prefix_part AS (item bigint, source bigint, run_id uuid, length bigint);
CREATE TYPE record_part AS (item bigint, number bigint, record bytea);
CREATE TYPE task_part AS (item bigint, seq bigint, tenant text, queue text, task bytea);
CREATE TYPE state_part AS (
    item bigint, truncated_to bigint, consumed bigint, published bytea,
    snapshot_length bigint, snapshot_version text, snapshot bytea
);
CREATE TYPE request_part AS (item bigint, chain uuid, key text, fingerprint bytea, answer bytea);
CREATE TYPE attribute_part AS (item bigint, tenant text, name text, text bytea, value bytea);
CREATE TYPE log_part AS (item bigint, time bigint, source bytea, text bytea);
-- A job without a time goes to the front.
CREATE TYPE job_part AS (item bigint, time bigint, follows boolean, job bytea);
CREATE TYPE delivery_part AS (
    item bigint, tenant text, id text, chain uuid, run_id uuid, creates boolean,
    time bigint, follows boolean, job bytea, if_delivered bytea, if_refused bytea
);
-- Without a revision, the schedule is deleted.
CREATE TYPE schedule_part AS (
    item bigint, tenant text, name text, replaces uuid, has_run boolean,
    revision uuid, due bigint, value bytea
);
CREATE TYPE claim_part AS (item bigint, tenant text, due_by bigint, most bigint);

-- Creates each run whose id is free.
CREATE FUNCTION create_runs(parts run_part[]) RETURNS TABLE (part bigint, created bigint)
LANGUAGE plpgsql AS $$
BEGIN
    RETURN QUERY
    WITH keyed AS MATERIALIZED (
        SELECT nextval('run_keys') AS new_key, * FROM unnest(parts)
    ), inserted AS (
        INSERT INTO runs
        SELECT new_key, newest(), created_at, greatest(moments, 1), history_length, history_bytes,
               time, crashes, status, claim, wake_at, closed_at, run_id, chain, can_go_on,
               tenant, id, workflow, version, fingerprint, parent, notes, outcome
        FROM keyed ORDER BY tenant COLLATE "C", id COLLATE "C", item
        ON CONFLICT (tenant, id, generation) DO NOTHING
        RETURNING key
    )
    SELECT item, new_key FROM keyed WHERE new_key = ANY (ARRAY(SELECT key FROM inserted));
END $$;

-- Locks the newest run under an id, which may change while this waits.
CREATE FUNCTION lock_newest(owner text, run_name text) RETURNS runs LANGUAGE plpgsql AS $$
DECLARE
    run runs;
BEGIN
    LOOP
        SELECT * INTO run FROM runs
        WHERE tenant = owner AND id = run_name AND generation = newest() FOR UPDATE;
        EXIT WHEN FOUND OR NOT EXISTS (
            SELECT FROM runs WHERE tenant = owner AND id = run_name AND generation = newest());
    END LOOP;
    RETURN run;
END $$;

-- Frees the id of a closed run, which can then no longer be retried.
CREATE FUNCTION supersede(run_key bigint) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    had_work boolean;
BEGIN
    UPDATE runs
    SET generation = key, moments = moments + can_go_on::integer, claim = NULL, wake_at = NULL
    WHERE key = run_key RETURNING can_go_on INTO had_work;
    IF had_work THEN
        DELETE FROM tasks WHERE run = run_key;
        DELETE FROM inbox WHERE run = run_key;
    END IF;
END $$;

-- The caller has the run's lock, so that places are taken in the order of the commits.
CREATE FUNCTION post(run_key bigint, posted_at bigint, does_follow boolean, content bytea)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF posted_at IS NULL THEN
        INSERT INTO inbox SELECT run_key, coalesce(min(place), 1) - 1, 0, does_follow, content
        FROM inbox WHERE run = run_key;
    ELSE
        INSERT INTO inbox
        SELECT run_key, coalesce(max(place), 0) + 1, posted_at, does_follow, content
        FROM inbox WHERE run = run_key;
    END IF;
END $$;

-- Whether a run took the job.
CREATE FUNCTION deliver(me bigint, delivery delivery_part, child run_part) RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
    run runs := lock_newest(delivery.tenant, delivery.id);
    takes boolean;
BEGIN
    IF delivery.creates THEN
        IF run.status > 1 THEN
            PERFORM supersede(run.key);
        END IF;
        SELECT created INTO run.key FROM create_runs(ARRAY[child]);
        run.claim := NULL;
        takes := FOUND;
    ELSIF delivery.run_id IS NOT NULL THEN
        takes := run.can_go_on AND run.run_id = delivery.run_id;
    ELSE
        takes := run.status <= 1 AND run.chain = coalesce(delivery.chain, run.chain);
    END IF;
    IF takes IS NOT TRUE THEN
        RETURN FALSE;
    END IF;
    PERFORM post(run.key, delivery.time, delivery.follows, delivery.job);
    IF run.claim IS NULL THEN
        UPDATE runs SET wake_at = delivery.time
        WHERE key = run.key AND status = 0 AND coalesce(wake_at > delivery.time, TRUE);
    ELSIF run.claim <> me THEN
        INSERT INTO letters (recipient, sender, tenant, id)
        VALUES (run.claim, me, run.tenant, run.id);
    END IF;
    RETURN TRUE;
END $$;

-- Creates the run that another continues as, and returns its key.
CREATE FUNCTION hand_over(old_key bigint, successor run_part) RETURNS bigint
LANGUAGE plpgsql AS $$
DECLARE
    new_key bigint;
BEGIN
    PERFORM supersede(old_key);
    SELECT created INTO STRICT new_key FROM create_runs(ARRAY[successor]);
    UPDATE inbox SET run = new_key WHERE run = old_key AND follows;
    INSERT INTO published SELECT new_key, state FROM published WHERE run = old_key;
    INSERT INTO attributes
    SELECT new_key, name, tenant, digest, value FROM attributes WHERE run = old_key;
    RETURN new_key;
END $$;

CREATE FUNCTION write_state(run_key bigint, part state_part) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF part.truncated_to IS NOT NULL THEN
        DELETE FROM history WHERE run = run_key AND number >= part.truncated_to;
        DELETE FROM snapshots WHERE run = run_key AND history_length > part.truncated_to;
    END IF;
    IF part.snapshot IS NOT NULL THEN
        DELETE FROM snapshots WHERE run = run_key;
        INSERT INTO snapshots
        VALUES (run_key, part.snapshot_length, part.snapshot_version, part.snapshot);
    END IF;
    IF part.consumed IS NOT NULL THEN
        DELETE FROM inbox WHERE run = run_key AND place <= part.consumed;
    END IF;
    IF part.published IS NOT NULL THEN
        INSERT INTO published VALUES (run_key, part.published)
        ON CONFLICT (run) DO UPDATE SET state = excluded.state;
    END IF;
END $$;

CREATE FUNCTION write_attribute(run_key bigint, part attribute_part) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM attributes WHERE run = run_key AND name = part.name;
    IF part.value IS NOT NULL THEN
        INSERT INTO attributes
        VALUES (run_key, part.name, part.tenant, sha256(part.text), part.value);
    END IF;
END $$;

-- Locks the schedules, and returns the writes that do not name the stored revision.
CREATE FUNCTION stale_schedules(parts schedule_part[]) RETURNS SETOF bigint
LANGUAGE plpgsql AS $$
BEGIN
    -- A schedule that is not there yet has no row to lock.
    PERFORM pg_advisory_xact_lock(hashtext('reprise schedule'), hash)
    FROM (SELECT hashtext(tenant || '/' || name) AS hash FROM unnest(parts) ORDER BY 1) AS hashes;
    RETURN QUERY
    SELECT item
    FROM (
        SELECT item, is_current, min(item) FILTER (WHERE is_current) OVER same AS first_current
        FROM unnest(parts) AS part, LATERAL (
            SELECT part.replaces IS NOT DISTINCT FROM (
                SELECT revision FROM schedules WHERE tenant = part.tenant AND name = part.name)
        ) AS fence (is_current)
        WINDOW same AS (PARTITION BY tenant, name)
    ) AS judged
    WHERE item IS DISTINCT FROM first_current;
END $$;

CREATE FUNCTION commit_group(
    me bigint, group_number bigint, items integer, now_ms bigint,
    run_parts run_part[], needs need_part[], prefixes prefix_part[], records record_part[],
    task_parts task_part[], states state_part[], request_parts request_part[],
    attribute_parts attribute_part[], log_parts log_part[], jobs job_part[],
    successors run_part[], successor_jobs job_part[], deliveries delivery_part[],
    children run_part[], schedule_parts schedule_part[], claims claim_part[]
) RETURNS groups LANGUAGE plpgsql AS $$
DECLARE
    done groups;
    zeros CONSTANT bigint[] := array_fill(0::bigint, ARRAY[items]);
    -- As in `groups`.
    run_keys bigint[] := zeros;
    run_figures bigint[] := zeros;
    ids text[] := '{}';
    claimers bigint[] := '{}';
    -- For each write: whether it is refused before its run is looked at, the key of its run's
    -- successor, and the change in the number of open runs.
    barred bigint[] := zeros;
    heirs bigint[] := zeros;
    opened bigint[] := zeros;
    -- The keys of the runs that cannot go on, and of those that are handed back.
    ended bigint[] := '{}';
    released bigint[] := '{}';
    next_child integer := 1;
    delivered boolean;
    previous runs;
    it record;
    run_row run_part;
    prefix prefix_part;
    state_row state_part;
    request_row request_part;
    attribute_row attribute_part;
    job_row job_part;
    delivery delivery_part;
    schedule schedule_part;
    claim_row claim_part;
BEGIN
    SELECT * INTO STRICT done FROM groups WHERE node = me FOR UPDATE;
    IF done.number >= group_number THEN
        RETURN done;
    END IF;
    PERFORM FROM nodes WHERE token = me FOR KEY SHARE;
    IF NOT FOUND THEN
        RAISE serialization_failure USING MESSAGE = 'this node has no lease';
    END IF;

    IF cardinality(needs) > 0 THEN
        PERFORM hold_versions();
        FOR it IN
            SELECT need.* FROM unnest(needs) AS need, LATERAL (
                SELECT FROM idle_versions
                WHERE tenant = need.tenant AND app = need.app AND version = need.version LIMIT 1
            ) AS marked
            ORDER BY tenant, app, version
        LOOP
            IF NOT need_version(it.tenant, it.app, it.version) THEN
                barred[it.item] := 1;
                run_keys[it.item] := -1;
                run_figures[it.item] := it.number;
            END IF;
        END LOOP;
    END IF;
    IF cardinality(schedule_parts) > 0 THEN
        FOR it IN SELECT item FROM stale_schedules(schedule_parts) AS item LOOP
            barred[it.item] := 1;
            run_keys[it.item] := 0;
        END LOOP;
    END IF;
    PERFORM FROM runs WHERE key = ANY (ARRAY(
        SELECT key FROM unnest(run_parts) WHERE moments > 1
        UNION ALL
        SELECT source FROM unnest(prefixes)
        UNION ALL
        SELECT (SELECT key FROM runs
                WHERE tenant = named.tenant AND id = named.id AND generation = newest())
        FROM (SELECT tenant, id FROM unnest(deliveries)
              UNION ALL
              SELECT tenant, id FROM unnest(run_parts) WHERE replaces IS NOT NULL) AS named
    )) ORDER BY key FOR UPDATE;
    FOREACH prefix IN ARRAY prefixes LOOP
        IF NOT EXISTS (SELECT FROM runs WHERE key = prefix.source AND run_id = prefix.run_id
                       AND history_length >= prefix.length) THEN
            barred[prefix.item] := 1;
        END IF;
    END LOOP;

    -- The fence. Only the writes that pass it get a key, and nothing is written for the others.
    FOR it IN
        SELECT DISTINCT ON (key) item, key, was_open FROM unnest(run_parts) AS part, LATERAL (
            SELECT status <= 1 AS was_open FROM runs
            WHERE key = part.key AND coalesce(claim, me) = me AND moments = part.moments - 1
            LIMIT 1
        ) AS stored
        WHERE moments > 1 AND barred[item] = 0 ORDER BY key, item
    LOOP
        run_keys[it.item] := it.key;
        opened[it.item] := -it.was_open::integer;
    END LOOP;
    -- Each of these rows is there. Unlike an update from a join, this has only one plan.
    INSERT INTO runs
    SELECT key, newest(), created_at, moments, history_length, history_bytes,
           time, crashes, status, claim, wake_at, closed_at, run_id, chain, can_go_on,
           tenant, id, workflow, version, fingerprint, parent, notes, outcome
    FROM unnest(run_parts) WHERE run_keys[item] > 0
    ON CONFLICT (key) DO UPDATE
    SET moments = excluded.moments, history_length = excluded.history_length,
        history_bytes = excluded.history_bytes, time = excluded.time, crashes = excluded.crashes,
        status = excluded.status, can_go_on = excluded.can_go_on, claim = excluded.claim,
        wake_at = excluded.wake_at, closed_at = excluded.closed_at, version = excluded.version,
        notes = excluded.notes, outcome = excluded.outcome;
    FOR it IN
        SELECT item, tenant, id, replaces FROM unnest(run_parts)
        WHERE moments = 1 AND replaces IS NOT NULL AND barred[item] = 0
    LOOP
        previous := lock_newest(it.tenant, it.id);
        IF previous.run_id = it.replaces AND previous.status > 1 THEN
            PERFORM supersede(previous.key);
        ELSE
            barred[it.item] := 1;
        END IF;
    END LOOP;
    FOR it IN
        SELECT * FROM create_runs(ARRAY(
            SELECT part FROM unnest(run_parts) AS part WHERE moments = 1 AND barred[item] = 0))
    LOOP
        run_keys[it.part] := it.created;
    END LOOP;
    FOR it IN
        SELECT item, run_keys[item] AS key, status, can_go_on, claim FROM unnest(run_parts)
        WHERE run_keys[item] > 0
    LOOP
        opened[it.item] := opened[it.item] + (it.status <= 1)::integer;
        IF NOT it.can_go_on THEN
            ended := ended || it.key;
        ELSIF it.claim IS NULL THEN
            released := released || it.key;
        END IF;
    END LOOP;

    FOREACH prefix IN ARRAY prefixes LOOP
        CONTINUE WHEN run_keys[prefix.item] <= 0;
        INSERT INTO history SELECT run_keys[prefix.item], number, record
        FROM history WHERE run = prefix.source AND number < prefix.length;
    END LOOP;
    FOREACH state_row IN ARRAY states LOOP
        CONTINUE WHEN run_keys[state_row.item] <= 0;
        PERFORM write_state(run_keys[state_row.item], state_row);
    END LOOP;
    INSERT INTO history
    SELECT run_keys[item], number, record FROM unnest(records) WHERE run_keys[item] > 0;
    IF cardinality(task_parts) > 0 THEN
        DELETE FROM tasks WHERE ctid = ANY (ARRAY(
            SELECT spot FROM unnest(task_parts) AS part, LATERAL (
                SELECT ctid FROM tasks WHERE run = run_keys[part.item] AND seq = part.seq LIMIT 1
            ) AS stored (spot)));
        INSERT INTO tasks
        SELECT run_keys[item], seq, CASE WHEN queue IS NOT NULL THEN nextval('offer_places') END,
               tenant, queue, task
        FROM unnest(task_parts) WHERE task IS NOT NULL AND run_keys[item] > 0;
    END IF;
    IF cardinality(log_parts) > 0 THEN
        INSERT INTO logs (run, time, source, text)
        SELECT run_keys[item], time, source, text FROM unnest(log_parts) WHERE run_keys[item] > 0;
    END IF;
    FOREACH request_row IN ARRAY request_parts LOOP
        CONTINUE WHEN run_keys[request_row.item] <= 0;
        INSERT INTO requests
        VALUES (request_row.chain, request_row.key, request_row.fingerprint, request_row.answer)
        ON CONFLICT (chain, key) DO UPDATE SET answer = coalesce(requests.answer, excluded.answer);
    END LOOP;
    FOREACH attribute_row IN ARRAY attribute_parts LOOP
        CONTINUE WHEN run_keys[attribute_row.item] <= 0;
        PERFORM write_attribute(run_keys[attribute_row.item], attribute_row);
    END LOOP;
    FOREACH job_row IN ARRAY jobs LOOP
        CONTINUE WHEN run_keys[job_row.item] <= 0;
        PERFORM post(run_keys[job_row.item], job_row.time, job_row.follows, job_row.job);
    END LOOP;

    -- Before the deliveries, which would otherwise find an id between two of its runs.
    FOREACH run_row IN ARRAY successors LOOP
        CONTINUE WHEN run_keys[run_row.item] <= 0;
        heirs[run_row.item] := hand_over(run_keys[run_row.item], run_row);
        opened[run_row.item] := opened[run_row.item] + 1;
    END LOOP;
    FOREACH job_row IN ARRAY successor_jobs LOOP
        CONTINUE WHEN heirs[job_row.item] = 0;
        PERFORM post(heirs[job_row.item], job_row.time, job_row.follows, job_row.job);
    END LOOP;
    FOREACH delivery IN ARRAY deliveries LOOP
        run_row := CASE WHEN delivery.creates THEN children[next_child] END;
        next_child := next_child + delivery.creates::integer;
        CONTINUE WHEN run_keys[delivery.item] <= 0;
        delivered := deliver(me, delivery, run_row);
        IF delivered AND delivery.creates THEN
            run_figures[delivery.item] := run_figures[delivery.item] + 1;
        END IF;
        IF delivery.if_delivered IS NOT NULL THEN
            PERFORM post(run_keys[delivery.item], delivery.time, FALSE,
                CASE WHEN delivered THEN delivery.if_delivered ELSE delivery.if_refused END);
        END IF;
    END LOOP;

    IF cardinality(ended) > 0 THEN
        DELETE FROM tasks WHERE run = ANY (ended);
        DELETE FROM inbox WHERE run = ANY (ended);
    END IF;
    IF cardinality(released) > 0 THEN
        -- An unclaimed run with mail is due now, whatever its last driver thought.
        UPDATE runs SET wake_at = now_ms
        WHERE key = ANY (released) AND status = 0 AND coalesce(wake_at > now_ms, TRUE)
          AND (SELECT min(place) FROM inbox WHERE run = key) IS NOT NULL;
    END IF;

    FOREACH schedule IN ARRAY schedule_parts LOOP
        IF barred[schedule.item] = 0 AND NOT schedule.has_run THEN
            run_keys[schedule.item] := 1;
        END IF;
        CONTINUE WHEN run_keys[schedule.item] <= 0;
        DELETE FROM schedules WHERE tenant = schedule.tenant AND name = schedule.name;
        CONTINUE WHEN schedule.revision IS NULL;
        INSERT INTO schedules
        VALUES (schedule.tenant, schedule.name, schedule.revision, schedule.due, schedule.value);
    END LOOP;

    FOREACH claim_row IN ARRAY claims LOOP
        FOR it IN
            WITH due AS MATERIALIZED (
                SELECT key, id, wake_at FROM runs
                WHERE tenant = claim_row.tenant AND wake_at <= claim_row.due_by
                ORDER BY wake_at LIMIT claim_row.most FOR UPDATE SKIP LOCKED
            ), taken AS (
                UPDATE runs SET claim = me, wake_at = NULL
                WHERE key = ANY (ARRAY(SELECT key FROM due))
            )
            SELECT id FROM due ORDER BY wake_at, key
        LOOP
            ids := ids || it.id;
            claimers := claimers || claim_row.item;
        END LOOP;
        run_figures[claim_row.item] := (
            SELECT min(wake_at) FROM runs WHERE tenant = claim_row.tenant);
    END LOOP;

    INSERT INTO open_runs
    SELECT tenant, me % 16, sum(opened[item] + run_figures[item])
    FROM unnest(run_parts) WHERE run_keys[item] > 0 AND opened[item] + run_figures[item] <> 0
    GROUP BY tenant ORDER BY tenant
    ON CONFLICT (tenant, slot) DO UPDATE SET runs = open_runs.runs + excluded.runs;

    UPDATE groups
    SET number = group_number, keys = run_keys, figures = run_figures,
        claimed = ids, claimed_by = claimers
    WHERE node = me RETURNING * INTO done;
    RETURN done;
END $$;
