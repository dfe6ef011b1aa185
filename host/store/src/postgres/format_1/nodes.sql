-- What nodes do to share a store.

-- Ends a node's lease, and makes all that it held due.
CREATE FUNCTION dismiss(gone bigint, has_crashed boolean) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM nodes WHERE token = gone;
    UPDATE runs SET claim = NULL, wake_at = 0, crashes = crashes + has_crashed::integer
    WHERE key = ANY (ARRAY(SELECT key FROM runs WHERE claim = gone ORDER BY key FOR UPDATE));
    -- A node that froze while it read a large answer still locks the letters that it was deleting.
    DELETE FROM letters WHERE recipient = gone AND number = ANY (ARRAY(
        SELECT number FROM letters WHERE recipient = gone FOR UPDATE SKIP LOCKED));
    DELETE FROM holdings WHERE node = gone;
END $$;

-- Dismisses one node whose lease has run out, unless it is committing, and returns its token.
CREATE FUNCTION dismiss_expired(me bigint, lease interval) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    gone bigint;
BEGIN
    -- If the caller could not renew either, the database may have been away or stalled.
    IF NOT EXISTS (SELECT FROM nodes
                   WHERE token = me AND expires_at >= now() + lease / 2 AND judges_from <= now())
    THEN
        RETURN NULL;
    END IF;
    SELECT token INTO gone FROM nodes WHERE expires_at < now() LIMIT 1 FOR UPDATE SKIP LOCKED;
    IF FOUND THEN
        PERFORM dismiss(gone, TRUE);
    END IF;
    RETURN gone;
END $$;

-- Hops from tenant to tenant in the index, however many runs each has.
CREATE FUNCTION first_due() RETURNS TABLE (tenant text, wake_at bigint) LANGUAGE sql STABLE AS $$
    WITH RECURSIVE firsts AS (
        (SELECT tenant, wake_at FROM runs WHERE wake_at IS NOT NULL ORDER BY 1, 2 LIMIT 1)
        UNION ALL
        SELECT following.* FROM firsts, LATERAL (
            SELECT tenant, wake_at FROM runs WHERE tenant > firsts.tenant AND wake_at IS NOT NULL
            ORDER BY 1, 2 LIMIT 1
        ) AS following
    )
    SELECT * FROM firsts
$$;

CREATE FUNCTION announce_letter() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_notify('reprise_letters', NEW.recipient::text);
    RETURN NULL;
END $$;
CREATE TRIGGER announce AFTER INSERT ON letters FOR EACH ROW EXECUTE FUNCTION announce_letter();

-- The lock on the one row of `store` puts revisions in the order of their commits.
CREATE FUNCTION revise() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    WITH counted AS (UPDATE store SET revision = revision + 1 RETURNING revision)
    INSERT INTO revisions SELECT coalesce(NEW.tenant, OLD.tenant), revision FROM counted
    ON CONFLICT (tenant) DO UPDATE SET revision = excluded.revision;
    PERFORM pg_notify('reprise_revisions', '');
    RETURN NULL;
END $$;
CREATE TRIGGER revise AFTER INSERT OR UPDATE OR DELETE ON entries
FOR EACH ROW EXECUTE FUNCTION revise();
CREATE TRIGGER revise AFTER INSERT OR UPDATE OR DELETE ON apps
FOR EACH ROW EXECUTE FUNCTION revise();

-- Records how many of a quota's places a node has. With `most`, it asks for one more, which it gets
-- if all nodes together have fewer than that and none has waited for longer.
CREATE FUNCTION hold_places(me bigint, owner text, which text, held bigint, most bigint)
RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    since timestamptz;
    granted boolean;
BEGIN
    PERFORM pg_advisory_xact_lock(hashtext('reprise quota'), hashtext(owner || '/' || which));
    DELETE FROM holdings WHERE tenant = owner AND quota = which AND node = me
    RETURNING waiting_since INTO since;
    since := coalesce(since, now());
    SELECT held + coalesce(sum(places), 0) < most AND coalesce(min(waiting_since) >= since, TRUE)
    INTO granted
    FROM holdings JOIN nodes ON token = node WHERE tenant = owner AND quota = which;
    INSERT INTO holdings VALUES (
        owner, which, me, held + (granted IS TRUE)::integer, CASE WHEN NOT granted THEN since END);
    RETURN granted IS TRUE;
END $$;
