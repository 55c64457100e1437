SET check_function_bodies = false;
CREATE TYPE tbc_blob AS (
	digest text,
	parent text,
	data text,
	holds text[]
);
CREATE TYPE tbc_holding AS (
	digests text[],
	new tbc_blob[]
);
CREATE TYPE tbc_opening AS (
	id text,
	deadline double precision,
	request text,
	tags text[]
);
CREATE TABLE tbc_sessions (
    id text NOT NULL COLLATE pg_catalog."C",
    version integer NOT NULL,
    labels text NOT NULL,
    label_pairs text[],
    open_run text,
    data text NOT NULL
);
ALTER TABLE ONLY tbc_sessions ALTER COLUMN data SET STATISTICS 0;
CREATE TYPE tbc_job AS (
	action text,
	id text,
	claim text,
	now double precision,
	commits integer,
	last_event integer,
	events text,
	changes text,
	entry text,
	labels text,
	label_pairs text[],
	trigger text,
	session text,
	day integer,
	runs_a_day integer,
	status text,
	wake double precision,
	reason text,
	refused_by text,
	input_tokens bigint,
	output_tokens bigint,
	cost double precision,
	opened tbc_opening[],
	withdrawn text[],
	awaited text[],
	blobs tbc_holding,
	next_session tbc_sessions,
	session_blobs tbc_holding
);
CREATE FUNCTION tbc_admit(j tbc_job) RETURNS text
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    AS $$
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
CREATE FUNCTION tbc_append(of_id text, by_claim text, number integer, last_event integer, events text, changes text, lost_after interval) RETURNS text
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    AS $$
BEGIN
    WITH fenced AS (
        UPDATE tbc_runs SET lease = clock_timestamp() + lost_after, commits = number + 1
        WHERE id = of_id AND claim = by_claim AND commits = number
            AND status || '' = 'running' RETURNING key
    ) INSERT INTO tbc_journal
        SELECT key, number, last_event, by_claim, events, changes FROM fenced;
    RETURN CASE WHEN FOUND THEN 'written' END;
END $$;
CREATE FUNCTION tbc_cancel(of_id text, at double precision) RETURNS text
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    AS $$
DECLARE r tbc_runs;
BEGIN
    SELECT * INTO r FROM tbc_runs WHERE id = of_id FOR UPDATE;
    IF NOT FOUND OR r.status IN ('done', 'stopped') THEN RETURN r.status; END IF;
    UPDATE tbc_runs SET status = 'cancelled', wake = NULL, updated = at, reason = NULL,
        refused = NULL WHERE key = r.key;
    PERFORM tbc_withdraw(r.key, NULL, at);
    RETURN 'cancelled';
END $$;
CREATE FUNCTION tbc_delete(keys bigint[]) RETURNS integer
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    AS $$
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
CREATE FUNCTION tbc_erase(pairs text[], only_session text, OUT runs integer, OUT sessions integer) RETURNS record
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_custom_plan'
    AS $$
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
CREATE FUNCTION tbc_hold(holder text, holding tbc_holding) RETURNS void
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    AS $$
BEGIN
    INSERT INTO tbc_blobs SELECT digest, parent, decode(data, 'base64')
        FROM unnest(holding.new) ORDER BY digest ON CONFLICT DO NOTHING;
    INSERT INTO tbc_holds
        SELECT digest, unnest(holds) FROM unnest(holding.new)
        UNION SELECT tbc_hold.holder, unnest(holding.digests) ON CONFLICT DO NOTHING;
END $$;
CREATE FUNCTION tbc_is_free(claim text, lease timestamp with time zone, lost_after interval) RETURNS boolean
    LANGUAGE sql STABLE
    AS $$
    SELECT claim IS NULL
        OR greatest(lease, pg_postmaster_start_time() + lost_after) < now()
$$;
CREATE FUNCTION tbc_let_go(holders text[]) RETURNS void
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    AS $$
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
CREATE FUNCTION tbc_open(of_run bigint, of_id text, openings tbc_opening[]) RETURNS void
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    AS $$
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
CREATE FUNCTION tbc_put_session(j tbc_job) RETURNS boolean
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    AS $$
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
CREATE FUNCTION tbc_refuse(j tbc_job, refusal text, lost_after interval) RETURNS text
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    AS $$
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
CREATE FUNCTION tbc_rest(j tbc_job, of_run bigint, was text, lost_after interval) RETURNS void
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    AS $$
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
        NOTIFY tbc_due;
    END IF;
END $$;
CREATE FUNCTION tbc_revise(request_id text, of_id text, next_version integer, next_request text, settled text, holding json) RETURNS boolean
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    AS $$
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
        IF FOUND THEN NOTIFY tbc_due; END IF;
    END IF;
    RETURN true;
END $$;
CREATE FUNCTION tbc_withdraw(of_run bigint, ids text[], at double precision) RETURNS void
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    AS $$
BEGIN
    WITH gone AS (
        UPDATE tbc_requests SET state = 'withdrawn', closed = at
        WHERE run = of_run AND state || '' = 'open' AND (ids IS NULL OR id = ANY(ids))
        RETURNING key
    ) DELETE FROM tbc_tags WHERE request = ANY(ARRAY(SELECT key FROM gone));
END $$;
CREATE FUNCTION tbc_write(jobs json, lost_after interval) RETURNS text
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    AS $$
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
CREATE TABLE tbc_admitted (
    trigger text NOT NULL,
    day integer NOT NULL,
    runs integer NOT NULL
);
CREATE TABLE tbc_blobs (
    digest text NOT NULL COLLATE pg_catalog."C",
    parent text COLLATE pg_catalog."C",
    data bytea NOT NULL
);
ALTER TABLE ONLY tbc_blobs ALTER COLUMN data SET STATISTICS 0;
CREATE TABLE tbc_builds (
    key integer NOT NULL,
    id text NOT NULL
);
CREATE TABLE tbc_bulletins (
    topic text NOT NULL COLLATE pg_catalog."C",
    number bigint NOT NULL,
    text text NOT NULL,
    until double precision NOT NULL
);
ALTER TABLE ONLY tbc_bulletins ALTER COLUMN text SET STATISTICS 0;
CREATE TABLE tbc_format (
    version integer NOT NULL
);
CREATE TABLE tbc_holds (
    holder text NOT NULL COLLATE pg_catalog."C",
    digest text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE tbc_journal (
    run bigint NOT NULL,
    number integer NOT NULL,
    last_event integer NOT NULL,
    claim text NOT NULL,
    events text NOT NULL,
    changes text NOT NULL
);
ALTER TABLE ONLY tbc_journal ALTER COLUMN events SET STATISTICS 0;
ALTER TABLE ONLY tbc_journal ALTER COLUMN changes SET STATISTICS 0;
CREATE TABLE tbc_lookout (
    worker text NOT NULL,
    lease timestamp with time zone NOT NULL
);
CREATE TABLE tbc_requests (
    key bigint NOT NULL,
    id text NOT NULL COLLATE pg_catalog."C",
    run bigint NOT NULL,
    run_id text NOT NULL,
    state text NOT NULL,
    deadline double precision,
    request text NOT NULL,
    settlement text,
    version integer DEFAULT 0 NOT NULL,
    closed double precision,
    notice double precision DEFAULT 0
);
ALTER TABLE ONLY tbc_requests ALTER COLUMN request SET STATISTICS 0;
ALTER TABLE ONLY tbc_requests ALTER COLUMN settlement SET STATISTICS 0;
ALTER TABLE tbc_requests ALTER COLUMN key ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME tbc_requests_key_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE tbc_retired (
    key bytea NOT NULL,
    labels text NOT NULL,
    runs bigint NOT NULL,
    input_tokens bigint NOT NULL,
    output_tokens bigint NOT NULL,
    cost double precision
);
CREATE TABLE tbc_runs (
    key bigint NOT NULL,
    id text NOT NULL COLLATE pg_catalog."C",
    status text NOT NULL COLLATE pg_catalog."C",
    entry text NOT NULL,
    labels text NOT NULL,
    label_pairs text[],
    trigger text,
    session text,
    created double precision NOT NULL,
    updated double precision NOT NULL,
    wake double precision,
    reason text,
    refused text COLLATE pg_catalog."C",
    commits integer NOT NULL,
    claim text,
    lease timestamp with time zone,
    input_tokens bigint DEFAULT 0 NOT NULL,
    output_tokens bigint DEFAULT 0 NOT NULL,
    cost double precision DEFAULT 0
)
WITH (fillfactor='80');
ALTER TABLE ONLY tbc_runs ALTER COLUMN reason SET STATISTICS 0;
ALTER TABLE tbc_runs ALTER COLUMN key ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME tbc_runs_key_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE tbc_tags (
    tag text NOT NULL COLLATE pg_catalog."C",
    request bigint NOT NULL
);
INSERT INTO tbc_blobs VALUES ('8e16b54a019a925a027b6392d5332bc8b30d2fd5e70ff459b19262471954616c', NULL, '\x000102030405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1f202122232425262728292a2b2c2d2e2f303132333435363738393a3b3c3d3e3f404142434445464748494a4b4c4d4e4f505152535455565758595a5b5c5d5e5f');
INSERT INTO tbc_blobs VALUES ('2f39685d9e2fdcc66f6360d07beefad6dca20a1a3ba95c4737e89fae85bc596b', '43ad07e4ad62ed5e95b13d69384df5fcf94df28645ab86b49ec0859e4e68bbe5', '\x7b22726f6c65223a22617373697374616e74222c2274657874223a227b5c2269645c223a5c22375c222c5c22706169645c223a5c2231322e35305c222c5c22706c616365645c223a5c22323032342d30332d30315430383a33303a30302e32355a5c222c222c2263616c6c73223a5b5d7d');
INSERT INTO tbc_blobs VALUES ('43ad07e4ad62ed5e95b13d69384df5fcf94df28645ab86b49ec0859e4e68bbe5', 'a1edc71abdf60a7d94700679e1fd4a045370694b9f923dfa86a8139b634da213', '\x7b22726f6c65223a22746f6f6c222c226964223a226330222c2274657874223a227b5c2269645c223a5c22375c222c5c22706169645c223a5c2231322e35305c222c5c22706c616365645c223a5c22323032342d30332d30315430383a33303a30302e32355a5c222c5c2277696e646f775c223a5c2250314454322e35535c222c5c2273746f636b5c223a7b5c227a5c223a312c5c22615c223a313030303030303030303030303030303030303030303030303030303030307d2c5c2265787472615c223a7b5c22625c223a5b312e302c747275652c6e756c6c5d2c5c22615c223a5c225c5c75303030305c5c75303030315c222c5c22646174615c223a5c2241414141414141414141414141414141414141414141414141414141414141414141414141414141414141414141414141414141414141414141414141414141414141414141414141414141414141414141414141414141414141414141414141414141415c227d2c5c227061796d656e745c223a7b5c225f747970655c223a5c22566f75636865725c222c5c22636f64655c223a5c22785c227d2c5c227363616e5c223a7b5c226e616d655c223a5c22612e706e675c222c5c226d656469615f747970655c223a5c22696d6167652f706e675c227d7d222c226572726f72223a66616c73652c2266696c6573223a5b7b226e616d65223a22612e706e67222c226d656469615f74797065223a22696d6167652f706e67222c2264617461223a220138653136623534613031396139323561303237623633393264353333326263386233306432666435653730666634353962313932363234373139353436313663227d5d7d');
INSERT INTO tbc_blobs VALUES ('7674407f09ccef9869fa5abe45c3b4b2aa4dbb00c4d3e9139789f9f2013880a6', '9b5823de822d83851c3bbdf5c02771dd8d1df184773f9d60a9795e1c337733f3', '\x7b226b696e64223a22636f6d706c65746564222c226f66223a302c226174223a313739383930323230342e302c22726573756c74223a7b226964223a2237222c2270616964223a2231322e3530222c22706c61636564223a22323032342d30332d30315430383a33303a30302e32355a222c2277696e646f77223a2250314454322e3553222c2273746f636b223a7b227a223a312c2261223a313030303030303030303030303030303030303030303030303030303030307d2c226578747261223a7b2262223a5b312e302c747275652c6e756c6c5d2c2261223a225c75303030305c7530303031222c2264617461223a224141414141414141414141414141414141414141414141414141414141414141414141414141414141414141414141414141414141414141414141414141414141414141414141414141414141414141414141414141414141414141414141414141414141227d2c227061796d656e74223a7b225f74797065223a22566f7563686572222c22636f6465223a2278227d2c227363616e223a7b226e616d65223a22612e706e67222c226d656469615f74797065223a22696d6167652f706e67222c2264617461223a220138653136623534613031396139323561303237623633393264353333326263386233306432666435653730666634353962313932363234373139353436313663227d7d7d');
INSERT INTO tbc_blobs VALUES ('9b5823de822d83851c3bbdf5c02771dd8d1df184773f9d60a9795e1c337733f3', NULL, '\x7b226b696e64223a226a6f696e6564222c226e616d65223a2273686f702e46696e64222c2272756e223a22646f6e65222c22706f736974696f6e223a22302e32222c226174223a313739383930323230342e302c22617267756d656e7473223a7b226964223a2237227d7d');
INSERT INTO tbc_blobs VALUES ('a1edc71abdf60a7d94700679e1fd4a045370694b9f923dfa86a8139b634da213', 'fd9f1500d5aa05277e1d25c55e8b70d49896f7acbcf4e5bbc4cb1442587e300a', '\x7b22726f6c65223a22617373697374616e74222c2274657874223a22222c2263616c6c73223a5b7b226964223a226330222c226e616d65223a2246696e64222c22617267756d656e7473223a227b5c2269645c223a205c22375c227d227d5d7d');
INSERT INTO tbc_blobs VALUES ('fd9f1500d5aa05277e1d25c55e8b70d49896f7acbcf4e5bbc4cb1442587e300a', NULL, '\x7b22726f6c65223a2275736572222c2274657874223a227b5c226d6573736167655c223a5c2266696e6420375c227d227d');
INSERT INTO tbc_blobs VALUES ('0eabacb53039ddc4763030f226767d89388a52c6f36feea4c5d6fb5fddfaed42', '7674407f09ccef9869fa5abe45c3b4b2aa4dbb00c4d3e9139789f9f2013880a6', '\x7b226b696e64223a226a6f696e6564222c226e616d65223a2273686f702e526566756e64222c2272756e223a22726566756e646564222c22706f736974696f6e223a22302e32222c226174223a313739383930323230342e302c22617267756d656e7473223a7b226964223a2237222c22616d6f756e74223a223330227d7d');
INSERT INTO tbc_blobs VALUES ('2abc49478a2e6941634244c3d08b61efb76061a813f6a3c3aa9dff8dc0879015', '2f39685d9e2fdcc66f6360d07beefad6dca20a1a3ba95c4737e89fae85bc596b', '\x7b22726f6c65223a2275736572222c2274657874223a227b5c226d6573736167655c223a5c22726566756e642033305c227d227d');
INSERT INTO tbc_blobs VALUES ('31b15053f4d9d56a6ef96abc24d83e61099d665b273dfef92179aa5b531632af', '2abc49478a2e6941634244c3d08b61efb76061a813f6a3c3aa9dff8dc0879015', '\x7b22726f6c65223a22617373697374616e74222c2274657874223a22222c2263616c6c73223a5b7b226964223a2263616c6c5f315f30222c226e616d65223a22526566756e64222c22617267756d656e7473223a227b5c2269645c223a5c22375c222c5c22616d6f756e745c223a5c2233305c227d227d5d7d');
INSERT INTO tbc_blobs VALUES ('6e96917f9fd4de0953aac1619dc2fdedc80e20de3a423daadff23e13f19eccfd', 'dd9693d22f03266b9428a21a099f49355793130cddc227634a64ddb0fd11a71d', '\x7b22726f6c65223a22617373697374616e74222c2274657874223a225c2273656e742033305c22222c2263616c6c73223a5b5d7d');
INSERT INTO tbc_blobs VALUES ('7e396a3203bc9dbb3d714c0e55065200a953b37c44ad50a0ecbaa224735040e3', '83ac672153d513a4f1c2de9862d216a0315ee3a9e88eec19a9d1795d4b8a105d', '\x7b226b696e64223a22636f6d706c65746564222c226f66223a322c226174223a313739383930323230342e302c22726573756c74223a2273656e74203330227d');
INSERT INTO tbc_blobs VALUES ('83ac672153d513a4f1c2de9862d216a0315ee3a9e88eec19a9d1795d4b8a105d', 'cc50bf9710e4d26b27e88a8c7d647c2b7c0427ef40602188d966901d1086e8df', '\x7b226b696e64223a22636f6d706c65746564222c226f66223a332c226174223a313739383930323230342e302c22726573756c74223a2273656e74203330227d');
INSERT INTO tbc_blobs VALUES ('cc50bf9710e4d26b27e88a8c7d647c2b7c0427ef40602188d966901d1086e8df', '0eabacb53039ddc4763030f226767d89388a52c6f36feea4c5d6fb5fddfaed42', '\x7b226b696e64223a226a6f696e6564222c226e616d65223a2273686f702e53656e64222c2272756e223a22726566756e646564222c22706f736974696f6e223a22302e322e32222c226174223a313739383930323230342e302c22617267756d656e7473223a7b226964223a2237222c22616d6f756e74223a223330227d7d');
INSERT INTO tbc_blobs VALUES ('dd9693d22f03266b9428a21a099f49355793130cddc227634a64ddb0fd11a71d', '31b15053f4d9d56a6ef96abc24d83e61099d665b273dfef92179aa5b531632af', '\x7b22726f6c65223a22746f6f6c222c226964223a2263616c6c5f315f30222c2274657874223a225c2273656e742033305c22222c226572726f72223a66616c73657d');
INSERT INTO tbc_builds VALUES (1, '29b4d7e9908a64e8');
INSERT INTO tbc_format VALUES (2);
INSERT INTO tbc_holds VALUES ('run done', '8e16b54a019a925a027b6392d5332bc8b30d2fd5e70ff459b19262471954616c');
INSERT INTO tbc_holds VALUES ('7674407f09ccef9869fa5abe45c3b4b2aa4dbb00c4d3e9139789f9f2013880a6', '9b5823de822d83851c3bbdf5c02771dd8d1df184773f9d60a9795e1c337733f3');
INSERT INTO tbc_holds VALUES ('a1edc71abdf60a7d94700679e1fd4a045370694b9f923dfa86a8139b634da213', 'fd9f1500d5aa05277e1d25c55e8b70d49896f7acbcf4e5bbc4cb1442587e300a');
INSERT INTO tbc_holds VALUES ('session chat', '7674407f09ccef9869fa5abe45c3b4b2aa4dbb00c4d3e9139789f9f2013880a6');
INSERT INTO tbc_holds VALUES ('7674407f09ccef9869fa5abe45c3b4b2aa4dbb00c4d3e9139789f9f2013880a6', '8e16b54a019a925a027b6392d5332bc8b30d2fd5e70ff459b19262471954616c');
INSERT INTO tbc_holds VALUES ('session chat', '2f39685d9e2fdcc66f6360d07beefad6dca20a1a3ba95c4737e89fae85bc596b');
INSERT INTO tbc_holds VALUES ('43ad07e4ad62ed5e95b13d69384df5fcf94df28645ab86b49ec0859e4e68bbe5', '8e16b54a019a925a027b6392d5332bc8b30d2fd5e70ff459b19262471954616c');
INSERT INTO tbc_holds VALUES ('43ad07e4ad62ed5e95b13d69384df5fcf94df28645ab86b49ec0859e4e68bbe5', 'a1edc71abdf60a7d94700679e1fd4a045370694b9f923dfa86a8139b634da213');
INSERT INTO tbc_holds VALUES ('2f39685d9e2fdcc66f6360d07beefad6dca20a1a3ba95c4737e89fae85bc596b', '43ad07e4ad62ed5e95b13d69384df5fcf94df28645ab86b49ec0859e4e68bbe5');
INSERT INTO tbc_holds VALUES ('7e396a3203bc9dbb3d714c0e55065200a953b37c44ad50a0ecbaa224735040e3', '83ac672153d513a4f1c2de9862d216a0315ee3a9e88eec19a9d1795d4b8a105d');
INSERT INTO tbc_holds VALUES ('83ac672153d513a4f1c2de9862d216a0315ee3a9e88eec19a9d1795d4b8a105d', 'cc50bf9710e4d26b27e88a8c7d647c2b7c0427ef40602188d966901d1086e8df');
INSERT INTO tbc_holds VALUES ('dd9693d22f03266b9428a21a099f49355793130cddc227634a64ddb0fd11a71d', '31b15053f4d9d56a6ef96abc24d83e61099d665b273dfef92179aa5b531632af');
INSERT INTO tbc_holds VALUES ('session chat', '6e96917f9fd4de0953aac1619dc2fdedc80e20de3a423daadff23e13f19eccfd');
INSERT INTO tbc_holds VALUES ('cc50bf9710e4d26b27e88a8c7d647c2b7c0427ef40602188d966901d1086e8df', '0eabacb53039ddc4763030f226767d89388a52c6f36feea4c5d6fb5fddfaed42');
INSERT INTO tbc_holds VALUES ('session chat', '7e396a3203bc9dbb3d714c0e55065200a953b37c44ad50a0ecbaa224735040e3');
INSERT INTO tbc_holds VALUES ('2abc49478a2e6941634244c3d08b61efb76061a813f6a3c3aa9dff8dc0879015', '2f39685d9e2fdcc66f6360d07beefad6dca20a1a3ba95c4737e89fae85bc596b');
INSERT INTO tbc_holds VALUES ('0eabacb53039ddc4763030f226767d89388a52c6f36feea4c5d6fb5fddfaed42', '7674407f09ccef9869fa5abe45c3b4b2aa4dbb00c4d3e9139789f9f2013880a6');
INSERT INTO tbc_holds VALUES ('31b15053f4d9d56a6ef96abc24d83e61099d665b273dfef92179aa5b531632af', '2abc49478a2e6941634244c3d08b61efb76061a813f6a3c3aa9dff8dc0879015');
INSERT INTO tbc_holds VALUES ('6e96917f9fd4de0953aac1619dc2fdedc80e20de3a423daadff23e13f19eccfd', 'dd9693d22f03266b9428a21a099f49355793130cddc227634a64ddb0fd11a71d');
INSERT INTO tbc_journal VALUES (1, 0, 1, '330150856a9cbb5a23881c5f', '[{"kind":"call","run_id":"done","sequence":1,"time":1798902204.0,"position":"0","name":"shop.Assistant","source":"shop.tb:124","declared_as":"agent"}]', '{"pin":{"id":"done","entry":"shop.Assistant","arguments":{"message":"find 7"},"initiator":"ivy","labels":{"tenant":"acme"},"session":"chat","limits":{},"guided":["shop.Assistant"],"code":{"shop.Assistant":"777980bd8d609af1","shop.Find":"9ee05da6a6a87711","shop.Refund":"281b58e947878330","shop.Order":"ed15e2fe1918acd9","shop.Send":"3aede8e192f3904e","shop.Payment":"b29fd4596f681418","shop.Card":"0970439d0e4701c2","shop.Voucher":"7125542c9aacf923"}},"chained":{"continues_session":true},"build":"29b4d7e9908a64e8","records":{"0.1":{"kind":"turn","name":"shop.Assistant","asked":{"inputs":{"message":"find 7"}}}},"credits":{"":[1,0,1,1,0]},"usage":{"steps":1,"tool_calls":0,"agent_invocations":1,"provider_calls":1,"input_tokens":0,"output_tokens":0,"cost":0.0,"run_ms":0.0}}');
INSERT INTO tbc_journal VALUES (1, 1, 4, '330150856a9cbb5a23881c5f', '[{"kind":"turn","run_id":"done","sequence":2,"time":1798902204.0,"position":"0.1","name":"shop.Assistant","source":"shop.tb:124","seconds":0.0,"provider":"scripted","input_tokens":10,"finish":"tool_call"},{"kind":"decision","run_id":"done","sequence":3,"time":1798902204.0,"position":"0.1.1","name":"shop.Assistant","source":"shop.tb:124","target":"Find"},{"kind":"call","run_id":"done","sequence":4,"time":1798902204.0,"position":"0.2","name":"shop.Find","source":"shop.tb:23","declared_as":"tool"}]', '{"records":{"0.1":{"kind":"turn","name":"shop.Assistant","asked":{"inputs":{"message":"find 7"}},"ended":true,"result":{"calls":[{"id":"c0","name":"Find","arguments":"{\"id\": \"7\"}"}],"tokens":{"input":10},"format":2}},"0.2.1":{"kind":"moment","name":"shop.Find","asked":null,"ended":true,"result":{"time":1798902204.0,"facts":0}},"0.2":{"kind":"tool","name":"shop.Find","asked":{"id":"7"},"read_only":true}},"facts":[{"kind":"joined","name":"shop.Find","run":"done","position":"0.2","at":1798902204.0,"arguments":{"id":"7"}}],"credits":{"":[2,1,1,1,1]},"usage":{"steps":2,"tool_calls":1,"agent_invocations":1,"provider_calls":1,"input_tokens":10,"output_tokens":0,"cost":null,"run_ms":0.0}}');
INSERT INTO tbc_journal VALUES (1, 2, 5, '330150856a9cbb5a23881c5f', '[{"kind":"return","run_id":"done","sequence":5,"time":1798902204.0,"position":"0.2","name":"shop.Find","source":"shop.tb:23","declared_as":"tool","outcome":"done","seconds":0.0}]', '{"records":{"0.2":{"kind":"tool","name":"shop.Find","asked":{"id":"7"},"ended":true,"result":{"id":"7","paid":"12.50","placed":"2024-03-01T08:30:00.25Z","window":"P1DT2.5S","stock":{"z":1,"a":1000000000000000000000000000000},"extra":{"b":[1.0,true,null],"a":"\u0000\u0001","data":"AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA"},"payment":{"_type":"Voucher","code":"x"},"scan":{"name":"a.png","media_type":"image/png","data":"8e16b54a019a925a027b6392d5332bc8b30d2fd5e70ff459b19262471954616c"}},"read_only":true},"0.3":{"kind":"turn","name":"shop.Assistant","asked":{"essence":"46b990226f876747"}}},"facts":[{"kind":"completed","of":0,"at":1798902204.0,"result":{"id":"7","paid":"12.50","placed":"2024-03-01T08:30:00.25Z","window":"P1DT2.5S","stock":{"z":1,"a":1000000000000000000000000000000},"extra":{"b":[1.0,true,null],"a":"\u0000\u0001","data":"AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA"},"payment":{"_type":"Voucher","code":"x"},"scan":{"name":"a.png","media_type":"image/png","data":"8e16b54a019a925a027b6392d5332bc8b30d2fd5e70ff459b19262471954616c"}}}],"credits":{"":[2,1,1,2,1]},"usage":{"steps":2,"tool_calls":1,"agent_invocations":1,"provider_calls":2,"input_tokens":10,"output_tokens":0,"cost":null,"run_ms":0.0}}');
INSERT INTO tbc_journal VALUES (1, 3, 8, '330150856a9cbb5a23881c5f', '[{"kind":"turn","run_id":"done","sequence":6,"time":1798902204.0,"position":"0.3","name":"shop.Assistant","source":"shop.tb:124","seconds":0.0,"provider":"scripted","input_tokens":10,"finish":"stop"},{"kind":"decision","run_id":"done","sequence":7,"time":1798902204.0,"position":"0.3.1","name":"shop.Assistant","source":"shop.tb:124","target":"give"},{"kind":"return","run_id":"done","sequence":8,"time":1798902204.0,"position":"0","name":"shop.Assistant","source":"shop.tb:124","declared_as":"agent","outcome":"done","seconds":0.0}]', '{"records":{"0.3":{"kind":"turn","name":"shop.Assistant","asked":{"essence":"46b990226f876747"},"ended":true,"result":{"text":"{\"id\":\"7\",\"paid\":\"12.50\",\"placed\":\"2024-03-01T08:30:00.25Z\",","tokens":{"input":10},"format":2}}},"credits":{"":[2,1,1,2,2]},"usage":{"steps":2,"tool_calls":1,"agent_invocations":1,"provider_calls":2,"input_tokens":20,"output_tokens":0,"cost":null,"run_ms":0.0},"result":"{\"id\":\"7\",\"paid\":\"12.50\",\"placed\":\"2024-03-01T08:30:00.25Z\","}');
INSERT INTO tbc_journal VALUES (2, 0, 1, '67aa5ca2bd672d0b0d7cbe70', '[{"kind":"call","run_id":"refunded","sequence":1,"time":1798902204.0,"position":"0","name":"shop.Assistant","source":"shop.tb:124","declared_as":"agent"}]', '{"pin":{"id":"refunded","entry":"shop.Assistant","arguments":{"message":"refund 30"},"initiator":"ivy","labels":{"tenant":"acme"},"session":"chat","limits":{},"guided":["shop.Assistant"],"code":{"shop.Assistant":"777980bd8d609af1","shop.Find":"9ee05da6a6a87711","shop.Refund":"281b58e947878330","shop.Order":"ed15e2fe1918acd9","shop.Send":"3aede8e192f3904e","shop.Payment":"b29fd4596f681418","shop.Card":"0970439d0e4701c2","shop.Voucher":"7125542c9aacf923"}},"chained":{"history":{"shop.Assistant":"2f39685d9e2fdcc66f6360d07beefad6dca20a1a3ba95c4737e89fae85bc596b"},"facts":"7674407f09ccef9869fa5abe45c3b4b2aa4dbb00c4d3e9139789f9f2013880a6","continues_session":true},"build":"29b4d7e9908a64e8","records":{"0.1":{"kind":"turn","name":"shop.Assistant","asked":{"inputs":{"message":"refund 30"}}}},"credits":{"":[1,0,1,1,0]},"usage":{"steps":1,"tool_calls":0,"agent_invocations":1,"provider_calls":1,"input_tokens":0,"output_tokens":0,"cost":0.0,"run_ms":0.0}}');
INSERT INTO tbc_journal VALUES (2, 1, 5, '67aa5ca2bd672d0b0d7cbe70', '[{"kind":"turn","run_id":"refunded","sequence":2,"time":1798902204.0,"position":"0.1","name":"shop.Assistant","source":"shop.tb:124","seconds":0.0,"provider":"scripted","input_tokens":10,"finish":"tool_call"},{"kind":"decision","run_id":"refunded","sequence":3,"time":1798902204.0,"position":"0.1.1","name":"shop.Assistant","source":"shop.tb:124","target":"Refund"},{"kind":"call","run_id":"refunded","sequence":4,"time":1798902204.0,"position":"0.2","name":"shop.Refund","source":"shop.tb:42","declared_as":"skill"},{"kind":"call","run_id":"refunded","sequence":5,"time":1798902204.0,"position":"0.2.2","name":"shop.Send","source":"shop.tb:53","declared_as":"tool"}]', '{"records":{"0.1":{"kind":"turn","name":"shop.Assistant","asked":{"inputs":{"message":"refund 30"}},"ended":true,"result":{"calls":[{"id":"call_1_0","name":"Refund","arguments":"{\"id\":\"7\",\"amount\":\"30\"}"}],"tokens":{"input":10},"format":2}},"0.2.1":{"kind":"moment","name":"shop.Refund","asked":null,"ended":true,"result":{"time":1798902204.0,"facts":2}},"0.2.2.1":{"kind":"moment","name":"shop.Send","asked":null,"ended":true,"result":{"time":1798902204.0,"facts":3}},"0.2.2":{"kind":"tool","name":"shop.Send","asked":{"id":"7","amount":"30"}}},"facts":[{"kind":"joined","name":"shop.Refund","run":"refunded","position":"0.2","at":1798902204.0,"arguments":{"id":"7","amount":"30"}},{"kind":"joined","name":"shop.Send","run":"refunded","position":"0.2.2","at":1798902204.0,"arguments":{"id":"7","amount":"30"}}],"credits":{"":[3,1,1,1,1]},"usage":{"steps":3,"tool_calls":1,"agent_invocations":1,"provider_calls":1,"input_tokens":10,"output_tokens":0,"cost":null,"run_ms":0.0}}');
INSERT INTO tbc_journal VALUES (2, 2, 7, '67aa5ca2bd672d0b0d7cbe70', '[{"kind":"return","run_id":"refunded","sequence":6,"time":1798902204.0,"position":"0.2.2","name":"shop.Send","source":"shop.tb:53","declared_as":"tool","outcome":"done","seconds":0.0},{"kind":"return","run_id":"refunded","sequence":7,"time":1798902204.0,"position":"0.2","name":"shop.Refund","source":"shop.tb:42","declared_as":"skill","outcome":"done","seconds":0.0}]', '{"records":{"0.2.2":{"kind":"tool","name":"shop.Send","asked":{"id":"7","amount":"30"},"ended":true,"result":"sent 30"},"0.3":{"kind":"turn","name":"shop.Assistant","asked":{"essence":"1fe4ad566e48d846"}}},"facts":[{"kind":"completed","of":3,"at":1798902204.0,"result":"sent 30"},{"kind":"completed","of":2,"at":1798902204.0,"result":"sent 30"}],"credits":{"":[3,1,1,2,1]},"usage":{"steps":3,"tool_calls":1,"agent_invocations":1,"provider_calls":2,"input_tokens":10,"output_tokens":0,"cost":null,"run_ms":0.0}}');
INSERT INTO tbc_journal VALUES (2, 3, 10, '67aa5ca2bd672d0b0d7cbe70', '[{"kind":"turn","run_id":"refunded","sequence":8,"time":1798902204.0,"position":"0.3","name":"shop.Assistant","source":"shop.tb:124","seconds":0.0,"provider":"scripted","input_tokens":10,"finish":"stop"},{"kind":"decision","run_id":"refunded","sequence":9,"time":1798902204.0,"position":"0.3.1","name":"shop.Assistant","source":"shop.tb:124","target":"give"},{"kind":"return","run_id":"refunded","sequence":10,"time":1798902204.0,"position":"0","name":"shop.Assistant","source":"shop.tb:124","declared_as":"agent","outcome":"done","seconds":0.0}]', '{"records":{"0.3":{"kind":"turn","name":"shop.Assistant","asked":{"essence":"1fe4ad566e48d846"},"ended":true,"result":{"text":"\"sent 30\"","tokens":{"input":10},"format":2}}},"credits":{"":[3,1,1,2,2]},"usage":{"steps":3,"tool_calls":1,"agent_invocations":1,"provider_calls":2,"input_tokens":20,"output_tokens":0,"cost":null,"run_ms":0.0},"result":"\"sent 30\""}');
INSERT INTO tbc_journal VALUES (3, 0, 1, '6b4022fe503efe9d29955eea', '[{"kind":"call","run_id":"paused","sequence":1,"time":1798902204.0,"position":"0","name":"shop.Assistant","source":"shop.tb:124","declared_as":"agent"}]', '{"pin":{"id":"paused","entry":"shop.Assistant","arguments":{"message":"refund 60"},"initiator":"ivy","labels":{"tenant":"acme"},"session":"chat","limits":{},"guided":["shop.Assistant"],"code":{"shop.Assistant":"777980bd8d609af1","shop.Find":"9ee05da6a6a87711","shop.Refund":"281b58e947878330","shop.Order":"ed15e2fe1918acd9","shop.Send":"3aede8e192f3904e","shop.Payment":"b29fd4596f681418","shop.Card":"0970439d0e4701c2","shop.Voucher":"7125542c9aacf923"}},"chained":{"history":{"shop.Assistant":"6e96917f9fd4de0953aac1619dc2fdedc80e20de3a423daadff23e13f19eccfd"},"facts":"7e396a3203bc9dbb3d714c0e55065200a953b37c44ad50a0ecbaa224735040e3","continues_session":true},"build":"29b4d7e9908a64e8","records":{"0.1":{"kind":"turn","name":"shop.Assistant","asked":{"inputs":{"message":"refund 60"}}}},"credits":{"":[1,0,1,1,0]},"usage":{"steps":1,"tool_calls":0,"agent_invocations":1,"provider_calls":1,"input_tokens":0,"output_tokens":0,"cost":0.0,"run_ms":0.0}}');
INSERT INTO tbc_journal VALUES (3, 1, 5, '6b4022fe503efe9d29955eea', '[{"kind":"turn","run_id":"paused","sequence":2,"time":1798902204.0,"position":"0.1","name":"shop.Assistant","source":"shop.tb:124","seconds":0.0,"provider":"scripted","input_tokens":10,"finish":"tool_call"},{"kind":"decision","run_id":"paused","sequence":3,"time":1798902204.0,"position":"0.1.1","name":"shop.Assistant","source":"shop.tb:124","target":"Refund"},{"kind":"call","run_id":"paused","sequence":4,"time":1798902204.0,"position":"0.2","name":"shop.Refund","source":"shop.tb:42","declared_as":"skill"},{"kind":"wait","run_id":"paused","sequence":5,"time":1798902204.0,"position":"0.2.2","name":"shop.Refund","source":"shop.tb:42","request_id":"paused:0.2.2","waits_for":"approve","role":"finance"}]', '{"records":{"0.1":{"kind":"turn","name":"shop.Assistant","asked":{"inputs":{"message":"refund 60"}},"ended":true,"result":{"calls":[{"id":"call_1_0","name":"Refund","arguments":"{\"id\":\"7\",\"amount\":\"60\"}"}],"tokens":{"input":10},"format":2}},"0.2.1":{"kind":"moment","name":"shop.Refund","asked":null,"ended":true,"result":{"time":1798902204.0,"facts":6}},"0.2.2":{"kind":"human","name":"shop.Refund","asked":{"kind":"approve","context":{"id":"7","amount":"60"},"role":"finance","excluded":[],"approvers":2,"editable":["amount"]}}},"facts":[{"kind":"joined","name":"shop.Refund","run":"paused","position":"0.2","at":1798902204.0,"arguments":{"id":"7","amount":"60"},"waiting":true}],"credits":{"":[3,0,1,1,1]},"usage":{"steps":3,"tool_calls":0,"agent_invocations":1,"provider_calls":1,"input_tokens":10,"output_tokens":0,"cost":null,"run_ms":0.0}}');
INSERT INTO tbc_journal VALUES (3, 2, 7, '6b4022fe503efe9d29955eea', '[{"kind":"return","run_id":"paused","sequence":6,"time":1798902204.0,"position":"0.2","name":"shop.Refund","source":"shop.tb:42","declared_as":"skill","outcome":"paused","seconds":0.0,"error":"Paused"},{"kind":"return","run_id":"paused","sequence":7,"time":1798902204.0,"position":"0","name":"shop.Assistant","source":"shop.tb:124","declared_as":"agent","outcome":"paused","seconds":0.0,"error":"Paused"}]', '{"usage":{"steps":3,"tool_calls":0,"agent_invocations":1,"provider_calls":1,"input_tokens":10,"output_tokens":0,"cost":null,"run_ms":0.0}}');
INSERT INTO tbc_journal VALUES (4, 0, 2, 'b1720f2d81874ead3bc24c9e', '[{"kind":"call","run_id":"unknown","sequence":1,"time":1798902204.0,"position":"0","name":"shop.Book","source":"shop.tb:113","declared_as":"strategy"},{"kind":"call","run_id":"unknown","sequence":2,"time":1798902204.0,"position":"0.1","name":"shop.Post","source":"shop.tb:118","declared_as":"tool"}]', '{"pin":{"id":"unknown","entry":"shop.Book","arguments":{"ids":["a","b"]},"limits":{},"code":{"shop.Book":"d06e744c2d22b61d","shop.Post":"59190cf3a35b0012","shop.Reverse":"4d3613dd90f68bb3"}},"build":"29b4d7e9908a64e8","records":{"0.1":{"kind":"tool","name":"shop.Post","asked":{"id":"a"}}},"credits":{"":[3,1,0,0,0]},"usage":{"steps":3,"tool_calls":1,"agent_invocations":0,"provider_calls":0,"input_tokens":0,"output_tokens":0,"cost":0.0,"run_ms":0.0}}');
INSERT INTO tbc_journal VALUES (4, 1, 4, 'b1720f2d81874ead3bc24c9e', '[{"kind":"return","run_id":"unknown","sequence":3,"time":1798902204.0,"position":"0.1","name":"shop.Post","source":"shop.tb:118","declared_as":"tool","outcome":"done","seconds":0.0},{"kind":"call","run_id":"unknown","sequence":4,"time":1798902204.0,"position":"0.3","name":"shop.Post","source":"shop.tb:118","declared_as":"tool"}]', '{"records":{"0.1":{"kind":"tool","name":"shop.Post","asked":{"id":"a"},"ended":true,"result":"entry a"},"0.3":{"kind":"tool","name":"shop.Post","asked":{"id":"b"}}},"owed":{"0.2":{"tool":"shop.Reverse","arguments":{"entry":"entry a"}}},"credits":{"":[5,2,0,0,0]},"usage":{"steps":5,"tool_calls":2,"agent_invocations":0,"provider_calls":0,"input_tokens":0,"output_tokens":0,"cost":0.0,"run_ms":0.0}}');
INSERT INTO tbc_journal VALUES (4, 2, 6, 'b1720f2d81874ead3bc24c9e', '[{"kind":"return","run_id":"unknown","sequence":5,"time":1798902204.0,"position":"0.3","name":"shop.Post","source":"shop.tb:118","declared_as":"tool","outcome":"unknown","seconds":0.0,"error":"HandlerOutcomeUnknown"},{"kind":"return","run_id":"unknown","sequence":6,"time":1798902204.0,"position":"0","name":"shop.Book","source":"shop.tb:113","declared_as":"strategy","outcome":"unknown","seconds":0.0,"error":"HandlerOutcomeUnknown"}]', '{"records":{"0.3":{"kind":"tool","name":"shop.Post","asked":{"id":"b"},"error":{"kind":"HandlerOutcomeUnknown","message":"the handler of tool shop.Post raised OSError: the line dropped; it may have acted. If the tool changes nothing, mark it `read_only`; if its handler knows that it did nothing, raise `Unavailable`","positions":["0.3"]}}},"usage":{"steps":5,"tool_calls":2,"agent_invocations":0,"provider_calls":0,"input_tokens":0,"output_tokens":0,"cost":0.0,"run_ms":0.0},"error":{"kind":"HandlerOutcomeUnknown","message":"the handler of tool shop.Post raised OSError: the line dropped; it may have acted. If the tool changes nothing, mark it `read_only`; if its handler knows that it did nothing, raise `Unavailable`","source":"shop.tb:118","positions":["0.3"]}}');
INSERT INTO tbc_journal VALUES (5, 0, 0, '83592df8cdad3d8050d7edde', '[]', '{"pin":{"id":"accepted","entry":"shop.SendAll","arguments":{"ids":["c"]},"limits":{},"code":{"shop.SendAll":"624d4d752000aae5","shop.TrySending":"cf38740630853c66","shop.Excuse":"dc12e29945b5b6e4","shop.Send":"3aede8e192f3904e"}},"build":"29b4d7e9908a64e8"}');
INSERT INTO tbc_lookout VALUES ('', '-infinity');
INSERT INTO tbc_requests OVERRIDING SYSTEM VALUE VALUES (1, 'paused:0.2.2', 3, 'paused', 'open', NULL, '{"id":"paused:0.2.2","run_id":"paused","position":"0.2.2","kind":"approve","context":{"id":"7","amount":"60"},"tool":"shop.Refund","summary":null,"schema":{"type":"object","properties":{"id":{"type":"string"},"amount":{"type":["string","number"],"pattern":"^-?[0-9]+(\\.[0-9]+)?$","description":"At least 0. At most 2 decimal places."}},"required":["id","amount"],"additionalProperties":false},"role":"finance","person":null,"excluded":[],"approvers":2,"approvals":[{"decision":"approved","at":"2027-01-02T15:03:24.000+00:00","by":"ann","roles":["finance"]}],"editable":["amount"],"opened":"2027-01-02T15:03:24Z","deadline":null,"labels":{"tenant":"acme"},"source":"shop.tb:42","refusal":null}', NULL, 1, NULL, 0);
INSERT INTO tbc_runs OVERRIDING SYSTEM VALUE VALUES (1, 'done', 'done', 'shop.Assistant', '{"tenant":"acme"}', '{f03fbdc15f21d44ba76aafcc21bfde02}', NULL, 'chat', 1798902204, 1798902204, NULL, NULL, NULL, 4, NULL, NULL, 20, 0, NULL);
INSERT INTO tbc_runs OVERRIDING SYSTEM VALUE VALUES (2, 'refunded', 'done', 'shop.Assistant', '{"tenant":"acme"}', '{f03fbdc15f21d44ba76aafcc21bfde02}', NULL, 'chat', 1798902204, 1798902204, NULL, NULL, NULL, 4, NULL, NULL, 20, 0, NULL);
INSERT INTO tbc_runs OVERRIDING SYSTEM VALUE VALUES (3, 'paused', 'paused', 'shop.Assistant', '{"tenant":"acme"}', '{f03fbdc15f21d44ba76aafcc21bfde02}', NULL, 'chat', 1798902204, 1798902204, NULL, NULL, NULL, 3, NULL, NULL, 10, 0, NULL);
INSERT INTO tbc_runs OVERRIDING SYSTEM VALUE VALUES (4, 'unknown', 'unknown', 'shop.Book', '{}', NULL, NULL, NULL, 1798902204, 1798902204, NULL, NULL, NULL, 3, NULL, NULL, 0, 0, 0);
INSERT INTO tbc_runs OVERRIDING SYSTEM VALUE VALUES (5, 'accepted', 'accepted', 'shop.SendAll', '{}', NULL, NULL, NULL, 1798902204, 1798902204, 0, NULL, NULL, 1, NULL, NULL, 0, 0, 0);
INSERT INTO tbc_sessions VALUES ('chat', 5, '{"tenant":"acme"}', '{f03fbdc15f21d44ba76aafcc21bfde02}', 'paused', '{"initiator":"ivy","last_run":"paused","conversations":{"shop.Assistant":"6e96917f9fd4de0953aac1619dc2fdedc80e20de3a423daadff23e13f19eccfd"},"facts":"7e396a3203bc9dbb3d714c0e55065200a953b37c44ad50a0ecbaa224735040e3"}');
INSERT INTO tbc_tags VALUES ('13ed8f1214abcada7c59fc4d', 1);
INSERT INTO tbc_tags VALUES ('7a94c376c6b8f48f7c778cfa', 1);
INSERT INTO tbc_tags VALUES ('07df8305f604b42e8a681609', 1);
INSERT INTO tbc_tags VALUES ('f4b83d9bf60f3fb2f5e4cd12', 1);
INSERT INTO tbc_tags VALUES ('ecc8f5973dc3b320251caea5', 1);
SELECT pg_catalog.setval('tbc_requests_key_seq', 1, true);
SELECT pg_catalog.setval('tbc_runs_key_seq', 5, true);
ALTER TABLE ONLY tbc_admitted
    ADD CONSTRAINT tbc_admitted_pkey PRIMARY KEY (trigger, day);
ALTER TABLE ONLY tbc_blobs
    ADD CONSTRAINT tbc_blobs_pkey PRIMARY KEY (digest);
ALTER TABLE ONLY tbc_builds
    ADD CONSTRAINT tbc_builds_id_key UNIQUE (id);
ALTER TABLE ONLY tbc_builds
    ADD CONSTRAINT tbc_builds_pkey PRIMARY KEY (key);
ALTER TABLE ONLY tbc_bulletins
    ADD CONSTRAINT tbc_bulletins_pkey PRIMARY KEY (topic, number);
ALTER TABLE ONLY tbc_holds
    ADD CONSTRAINT tbc_holds_pkey PRIMARY KEY (holder, digest);
ALTER TABLE ONLY tbc_journal
    ADD CONSTRAINT tbc_journal_pkey PRIMARY KEY (run, number);
ALTER TABLE ONLY tbc_requests
    ADD CONSTRAINT tbc_requests_id_key UNIQUE (id);
ALTER TABLE ONLY tbc_requests
    ADD CONSTRAINT tbc_requests_pkey PRIMARY KEY (key);
ALTER TABLE ONLY tbc_retired
    ADD CONSTRAINT tbc_retired_pkey PRIMARY KEY (key);
ALTER TABLE ONLY tbc_runs
    ADD CONSTRAINT tbc_runs_id_key UNIQUE (id);
ALTER TABLE ONLY tbc_runs
    ADD CONSTRAINT tbc_runs_pkey PRIMARY KEY (key);
ALTER TABLE ONLY tbc_sessions
    ADD CONSTRAINT tbc_sessions_pkey PRIMARY KEY (id);
ALTER TABLE ONLY tbc_tags
    ADD CONSTRAINT tbc_tags_pkey PRIMARY KEY (tag, request);
CREATE INDEX tbc_bulletins_until_idx ON tbc_bulletins USING btree (until);
CREATE INDEX tbc_holds_digest_idx ON tbc_holds USING btree (digest);
CREATE INDEX tbc_requests_notice_key_idx ON tbc_requests USING btree (notice, key) WHERE (state = 'open'::text);
CREATE INDEX tbc_requests_run_idx ON tbc_requests USING btree (run);
CREATE INDEX tbc_runs_label_pairs_idx ON tbc_runs USING gin (label_pairs) WHERE (label_pairs IS NOT NULL);
CREATE INDEX tbc_runs_refused_key_idx ON tbc_runs USING btree (refused, key) WHERE (refused IS NOT NULL);
CREATE INDEX tbc_runs_session_idx ON tbc_runs USING btree (session) WHERE (session IS NOT NULL);
CREATE INDEX tbc_runs_status_key_idx ON tbc_runs USING btree (status, key) WHERE (status <> ALL (ARRAY['running'::text, 'done'::text]));
CREATE INDEX tbc_runs_status_wake_key_idx ON tbc_runs USING btree (status, wake, key) WHERE (wake IS NOT NULL);
CREATE INDEX tbc_tags_request_idx ON tbc_tags USING btree (request);
ALTER TABLE ONLY tbc_holds
    ADD CONSTRAINT tbc_holds_digest_fkey FOREIGN KEY (digest) REFERENCES tbc_blobs(digest);
