"""The writes, as functions in the database. They are part of the stored format.

Each write is thus one statement. It costs one round trip, passes through a transaction
pooler, and cannot be left open, holding its locks, by a process that freezes.
"""

CHANNEL = "tbc_due"

# Plans are kept for a connection's life, so one made for an empty table must not scan.
_PLPGSQL = "LANGUAGE plpgsql SET enable_seqscan = off"

_TYPES = """
CREATE TYPE tbc_blob AS (digest text, parent text, data text, holds text[]);
CREATE TYPE tbc_holding AS (digests text[], new tbc_blob[]);
CREATE TYPE tbc_opening AS (id text, deadline float8, request text, tags text[]);
CREATE TYPE tbc_job AS (
    action text, id text, claim text, now float8, commits int,
    last_event int, events text, changes text,
    entry text, labels text, label_pairs text[], trigger text, session text,
    day int, runs_a_day int,
    status text, wake float8, reason text, refused_by text,
    input_tokens bigint, output_tokens bigint, cost float8,
    opened tbc_opening[], withdrawn text[], awaited text[], blobs tbc_holding,
    next_session tbc_sessions, session_blobs tbc_holding
);
"""

# Nobody could renew a lease while the server was down, so a restart extends them all.
_CLAIMS = """
CREATE FUNCTION tbc_is_free(claim text, lease timestamptz, lost_after interval)
RETURNS bool LANGUAGE sql STABLE AS $$
    SELECT claim IS NULL
        OR greatest(lease, pg_postmaster_start_time() + lost_after) < now()
$$;
"""

_BLOBS = f"""
CREATE FUNCTION tbc_hold(holder text, holding tbc_holding) RETURNS void {_PLPGSQL} AS $$
BEGIN
    INSERT INTO tbc_blobs SELECT digest, parent, decode(data, 'base64')
        FROM unnest(holding.new) ORDER BY digest ON CONFLICT DO NOTHING;
    INSERT INTO tbc_holds
        SELECT digest, unnest(holds) FROM unnest(holding.new)
        UNION SELECT tbc_hold.holder, unnest(holding.digests) ON CONFLICT DO NOTHING;
END $$;

-- Deletes what only these holders kept, however deep.
CREATE FUNCTION tbc_let_go(holders text[]) RETURNS void {_PLPGSQL} AS $$
DECLARE freed text[];
BEGIN
    WHILE holders IS NOT NULL LOOP
        WITH gone AS (
            DELETE FROM tbc_holds WHERE holder = ANY(holders) RETURNING digest
        ) SELECT array_agg(digest) INTO freed FROM gone;
        WITH gone AS (
            DELETE FROM tbc_blobs b WHERE digest = ANY(freed)
                AND NOT EXISTS (SELECT FROM tbc_holds h WHERE h.digest = b.digest)
            RETURNING digest
        ) SELECT array_agg(digest) INTO holders FROM gone;
    END LOOP;
END $$;
"""

# Whatever changes a request locks its run first, so a pause cannot miss a decision.
_REQUESTS = f"""
CREATE FUNCTION tbc_withdraw(of_run bigint, ids text[], at float8)
RETURNS void {_PLPGSQL} AS $$
BEGIN
    WITH gone AS (
        UPDATE tbc_requests SET state = 'withdrawn', closed = at
        WHERE run = of_run AND state || '' = 'open' AND (ids IS NULL OR id = ANY(ids))
        RETURNING key
    ) DELETE FROM tbc_tags WHERE request = ANY(ARRAY(SELECT key FROM gone));
END $$;

CREATE FUNCTION tbc_open(of_run bigint, of_id text, openings tbc_opening[])
RETURNS void {_PLPGSQL} AS $$
DECLARE opening tbc_opening; opened bigint;
BEGIN
    FOREACH opening IN ARRAY openings LOOP
        INSERT INTO tbc_requests AS r (id, run, run_id, state, deadline, request) VALUES
            (opening.id, of_run, of_id, 'open', opening.deadline, opening.request)
            ON CONFLICT (id) DO UPDATE SET state = 'open', closed = NULL
            WHERE r.state = 'withdrawn' RETURNING key INTO opened;
        INSERT INTO tbc_tags SELECT unnest(opening.tags), opened
            WHERE opened IS NOT NULL;
    END LOOP;
END $$;

CREATE FUNCTION tbc_revise(
    request_id text, of_id text, next_version int, next_request text, settled text,
    holding json
) RETURNS bool {_PLPGSQL} AS $$
DECLARE revised bigint;
BEGIN
    UPDATE tbc_runs SET wake = wake WHERE id = of_id;
    UPDATE tbc_requests SET version = next_version, request = next_request,
            settlement = settled,
            state = CASE WHEN settled IS NULL THEN 'open' ELSE 'settled' END
        WHERE id = request_id AND state || '' = 'open' AND version = next_version - 1
        RETURNING key INTO revised;
    IF NOT FOUND THEN RETURN false; END IF;
    PERFORM tbc_hold('run ' || of_id, json_populate_record(NULL::tbc_holding, holding));
    IF settled IS NOT NULL THEN
        DELETE FROM tbc_tags WHERE request = revised;
        UPDATE tbc_runs SET wake = 0 WHERE id = of_id AND status = 'paused';
        IF FOUND THEN NOTIFY {CHANNEL}; END IF;
    END IF;
    RETURN true;
END $$;
"""

_CHANGES = f"""
CREATE FUNCTION tbc_put_session(j tbc_job) RETURNS bool {_PLPGSQL} AS $$
DECLARE s tbc_sessions := j.next_session;
BEGIN
    IF s.version = 1 THEN
        INSERT INTO tbc_sessions SELECT s.* ON CONFLICT DO NOTHING;
    ELSE
        UPDATE tbc_sessions
            SET version = s.version, open_run = s.open_run, data = s.data
            WHERE id = s.id AND version = s.version - 1;
    END IF;
    IF NOT FOUND THEN RETURN false; END IF;
    PERFORM tbc_hold('session ' || s.id, j.session_blobs);
    RETURN true;
END $$;

-- Counts a new run for its trigger and opens its session, or says why it may not begin.
CREATE FUNCTION tbc_admit(j tbc_job) RETURNS text {_PLPGSQL} AS $$
DECLARE so_far int;
BEGIN
    IF j.trigger IS NOT NULL THEN
        INSERT INTO tbc_admitted AS a VALUES (j.trigger, j.day, 0)
            ON CONFLICT (trigger, day) DO UPDATE SET runs = a.runs
            RETURNING runs INTO so_far;
        IF so_far >= j.runs_a_day THEN RETURN 'over_limit'; END IF;
    END IF;
    IF j.session IS NOT NULL AND NOT tbc_put_session(j) THEN
        RETURN 'session_moved';
    END IF;
    UPDATE tbc_admitted SET runs = runs + 1 WHERE trigger = j.trigger AND day = j.day;
    RETURN NULL;
END $$;

-- A change is sent again when its answer was lost, and may have been made already.
CREATE FUNCTION tbc_refuse(j tbc_job, refusal text, lost_after interval)
RETURNS text {_PLPGSQL} AS $$
DECLARE r tbc_runs;
BEGIN
    SELECT * INTO r FROM tbc_runs WHERE id = j.id FOR UPDATE;
    PERFORM FROM tbc_journal
        WHERE run = r.key AND number = j.commits AND claim = j.claim;
    IF NOT FOUND OR j.changes IS NULL THEN RETURN refusal; END IF;
    IF r.status = 'cancelled' AND j.entry IS NULL THEN RETURN 'cancelled'; END IF;
    IF r.claim IS DISTINCT FROM j.claim THEN
        RETURN CASE WHEN j.status IS NULL THEN 'lost' ELSE 'written' END;
    END IF;
    UPDATE tbc_runs SET lease = clock_timestamp() + lost_after WHERE key = r.key;
    RETURN CASE WHEN j.status IS NULL THEN 'written' ELSE 'decided' END;
END $$;

CREATE FUNCTION tbc_rest(j tbc_job, of_run bigint, was text, lost_after interval)
RETURNS void {_PLPGSQL} AS $$
BEGIN
    IF was = 'cancelled' THEN
        j.status := was; j.wake := NULL; j.reason := NULL; j.refused_by := NULL;
    END IF;
    -- A list of refusals with null added to it is null, as it must be if not held.
    UPDATE tbc_runs SET status = j.status, wake = j.wake, updated = j.now,
        reason = j.reason, claim = NULL, lease = NULL,
        refused = replace(coalesce(refused, ''), j.refused_by, '') || j.refused_by,
        input_tokens = coalesce(j.input_tokens, input_tokens),
        output_tokens = coalesce(j.output_tokens, output_tokens),
        cost = CASE WHEN j.input_tokens IS NULL THEN cost ELSE j.cost END
        WHERE key = of_run;
    IF j.status IN ('done', 'failed', 'stopped') THEN
        PERFORM tbc_withdraw(of_run, NULL, j.now) FROM tbc_requests
            WHERE run = of_run LIMIT 1;
    -- Workers look by themselves once in `lost_after`.
    ELSIF j.status = 'held' OR j.wake < j.now + extract(epoch FROM lost_after) THEN
        NOTIFY {CHANNEL};
    END IF;
END $$;

CREATE FUNCTION tbc_write(jobs json, lost_after interval) RETURNS text {_PLPGSQL} AS $$
DECLARE
    j tbc_job; of_run bigint; was text; outcome text; outcomes text := '';
BEGIN
    FOR j IN SELECT * FROM json_populate_recordset(NULL::tbc_job, jobs) LOOP
        outcome := NULL;
        IF j.action = 'claim' THEN
            UPDATE tbc_runs SET claim = j.claim, lease = clock_timestamp() + lost_after
                WHERE key = (
                    SELECT key FROM tbc_runs WHERE id = j.id
                    AND (claim = j.claim OR tbc_is_free(claim, lease, lost_after))
                    FOR UPDATE SKIP LOCKED);
            outcome := CASE WHEN FOUND THEN 'written' ELSE 'lost' END;
        ELSIF j.action = 'release' THEN
            UPDATE tbc_runs SET claim = NULL, lease = NULL
                WHERE id = j.id AND claim = j.claim;
            outcome := 'written';
        ELSIF j.entry IS NOT NULL THEN
            INSERT INTO tbc_runs (
                id, status, entry, labels, label_pairs, trigger, session, created,
                updated, wake, commits, claim, lease
            ) VALUES (
                j.id, 'running', j.entry, j.labels, j.label_pairs, j.trigger, j.session,
                j.now, j.now, 0, 1, j.claim, clock_timestamp() + lost_after
            ) ON CONFLICT (id) DO NOTHING RETURNING key, status INTO of_run, was;
            IF NOT FOUND THEN
                outcome := tbc_refuse(j, 'exists', lost_after);
            ELSIF j.trigger IS NOT NULL OR j.session IS NOT NULL THEN
                outcome := tbc_admit(j);
                DELETE FROM tbc_runs WHERE key = of_run AND outcome IS NOT NULL;
            END IF;
        ELSE
            -- The fence: a driver that has lost its claim gets no further than this.
            UPDATE tbc_runs SET lease = clock_timestamp() + lost_after,
                    commits = commits + (j.changes IS NOT NULL)::int
                WHERE id = j.id AND claim = j.claim
                    AND commits = coalesce(j.commits, commits)
                RETURNING key, status INTO of_run, was;
            IF NOT FOUND THEN
                outcome := tbc_refuse(j, 'lost', lost_after);
            ELSIF (j.next_session).id IS NOT NULL AND NOT tbc_put_session(j) THEN
                UPDATE tbc_runs SET commits = j.commits WHERE key = of_run;
                outcome := 'session_moved';
            END IF;
        END IF;

        IF outcome IS NULL THEN
            outcome := CASE was WHEN 'cancelled' THEN was ELSE 'written' END;
            IF j.changes IS NOT NULL THEN
                INSERT INTO tbc_journal VALUES
                    (of_run, j.commits, j.last_event, j.claim, j.events, j.changes);
            END IF;
            IF (j.blobs).digests IS NOT NULL THEN
                PERFORM tbc_hold('run ' || j.id, j.blobs);
            END IF;
            IF j.opened IS NOT NULL AND was <> 'cancelled' THEN
                PERFORM tbc_open(of_run, j.id, j.opened);
            END IF;
            IF j.withdrawn IS NOT NULL THEN
                PERFORM tbc_withdraw(of_run, j.withdrawn, j.now);
            END IF;
            IF j.awaited IS NOT NULL AND was <> 'cancelled' THEN
                PERFORM FROM tbc_requests
                    WHERE id = ANY(j.awaited) AND state = 'settled';
                IF FOUND THEN outcome := 'decided'; END IF;
            END IF;
            IF j.status IS NOT NULL AND outcome <> 'decided' THEN
                PERFORM tbc_rest(j, of_run, was, lost_after);
            ELSIF was NOT IN ('running', 'cancelled') THEN
                UPDATE tbc_runs SET status = 'running', wake = 0, updated = j.now,
                    reason = NULL, refused = NULL WHERE key = of_run;
            END IF;
        END IF;
        outcomes := outcomes || outcome || ' ';
    END LOOP;
    RETURN outcomes;
END $$;

-- Most changes only add a row. Null if this one needs `tbc_write` after all.
CREATE FUNCTION tbc_append(
    of_id text, by_claim text, number int, last_event int, events text, changes text,
    lost_after interval
) RETURNS text {_PLPGSQL} AS $$
BEGIN
    WITH fenced AS (
        UPDATE tbc_runs SET lease = clock_timestamp() + lost_after, commits = number + 1
        WHERE id = of_id AND claim = by_claim AND commits = number
            AND status || '' = 'running' RETURNING key
    ) INSERT INTO tbc_journal
        SELECT key, number, last_event, by_claim, events, changes FROM fenced;
    RETURN CASE WHEN FOUND THEN 'written' END;
END $$;

CREATE FUNCTION tbc_cancel(of_id text, at float8) RETURNS text {_PLPGSQL} AS $$
DECLARE r tbc_runs;
BEGIN
    SELECT * INTO r FROM tbc_runs WHERE id = of_id FOR UPDATE;
    IF NOT FOUND OR r.status IN ('done', 'stopped') THEN RETURN r.status; END IF;
    UPDATE tbc_runs SET status = 'cancelled', wake = NULL, updated = at, reason = NULL,
        refused = NULL WHERE key = r.key;
    PERFORM tbc_withdraw(r.key, NULL, at);
    RETURN 'cancelled';
END $$;
"""

_HOUSEKEEPING = f"""
-- The caller has locked these runs.
CREATE FUNCTION tbc_delete(keys bigint[]) RETURNS int {_PLPGSQL} AS $$
BEGIN
    INSERT INTO tbc_retired AS t
        SELECT sha256(convert_to(labels, 'UTF8')), labels, count(*), sum(input_tokens),
            sum(output_tokens), CASE count(cost) WHEN count(*) THEN sum(cost) END
        FROM tbc_runs WHERE key = ANY(keys) GROUP BY labels ORDER BY 1
        ON CONFLICT (key) DO UPDATE SET runs = t.runs + excluded.runs,
            input_tokens = t.input_tokens + excluded.input_tokens,
            output_tokens = t.output_tokens + excluded.output_tokens,
            cost = t.cost + excluded.cost;
    DELETE FROM tbc_journal WHERE run = ANY(keys);
    DELETE FROM tbc_bulletins
        WHERE topic = ANY(ARRAY(SELECT id FROM tbc_runs WHERE key = ANY(keys)));
    WITH gone AS (DELETE FROM tbc_requests WHERE run = ANY(keys) RETURNING key)
        DELETE FROM tbc_tags WHERE request = ANY(ARRAY(SELECT key FROM gone));
    PERFORM tbc_let_go(ARRAY(SELECT 'run ' || id FROM tbc_runs WHERE key = ANY(keys)));
    DELETE FROM tbc_runs WHERE key = ANY(keys);
    RETURN cardinality(keys);
END $$;

CREATE FUNCTION tbc_erase(
    pairs text[], only_session text, OUT runs int, OUT sessions int
) LANGUAGE plpgsql SET plan_cache_mode = force_custom_plan AS $$
DECLARE holders text[];
BEGIN
    runs := tbc_delete(ARRAY(
        SELECT key FROM tbc_runs WHERE (pairs IS NULL OR label_pairs @> pairs)
        AND (only_session IS NULL OR session = only_session) ORDER BY key FOR UPDATE));
    WITH gone AS (
        DELETE FROM tbc_sessions WHERE (pairs IS NULL OR label_pairs @> pairs)
        AND (only_session IS NULL OR id = only_session) RETURNING id
    ) SELECT array_agg('session ' || id), count(*) INTO holders, sessions FROM gone;
    PERFORM tbc_let_go(holders);
END $$;
"""

FUNCTIONS = _TYPES + _CLAIMS + _BLOBS + _REQUESTS + _CHANGES + _HOUSEKEEPING
