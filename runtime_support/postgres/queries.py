"""The SQL that is not a function: reads, and the writes that need no logic."""

from typing import Any

from ..durable.driver.storage import RunFilter, RunRow
from ..durable.encoding import decode
from ..durable.records import ENDED

_FREE = "tbc_is_free(claim, lease, %(lost_after)s)"
_STATUS = f"CASE WHEN status = 'running' AND {_FREE} THEN 'interrupted' ELSE status END"
_FIELDS = (
    *("id", "entry", "labels", "trigger", "created", "updated"),
    *("session", "reason", "wake", "commits"),
)
_RUN = f"{_STATUS}, {', '.join(_FIELDS)}"
_REQUEST = "id, run_id, state, deadline, request, settlement, version, closed"
_WAKING = "unnest(ARRAY['accepted', 'running', 'interrupted', 'paused']) AS wanted"
_IN_TIME = "(deadline IS NULL OR deadline > %(now)s)"


def run_row(found: tuple[Any, ...]) -> RunRow:
    fields = dict(zip(("status", *_FIELDS), found, strict=False))
    fields["labels"] = decode(fields["labels"], dict[str, str])
    fields["reason"] = fields["reason"] and decode(fields["reason"], str)
    return RunRow(**fields)


RUN = f"SELECT {_RUN} FROM tbc_runs WHERE id = %(id)s"

LOAD = f"""
SELECT {_RUN},
    (SELECT coalesce(json_agg(j.row ORDER BY number), '[]')::text FROM (
        SELECT number, json_build_array(number, last_event, events, changes) AS row
        FROM tbc_journal WHERE run = r.key ORDER BY number LIMIT %(rows)s) j),
    (SELECT coalesce(json_agg(q ORDER BY key), '[]')::text FROM (
        SELECT key, {_REQUEST} FROM tbc_requests
        WHERE run = r.key AND %(rows)s::int IS NULL) q)
FROM tbc_runs r WHERE id = %(id)s
"""

# Searching from the end costs nothing for a reader who is up to date.
EVENTS = """
SELECT ARRAY(
    SELECT events FROM tbc_journal WHERE run = r.key AND events <> '[]'
    AND number > coalesce((
        SELECT number FROM tbc_journal WHERE run = r.key AND last_event <= %(after)s
        ORDER BY number DESC LIMIT 1), -1)
    ORDER BY number LIMIT %(limit)s)
FROM tbc_runs r WHERE id = %(id)s
"""


def runs(wanted: RunFilter) -> str:
    """The planner would go back through every run for those that are old or few."""
    tests = [
        test
        for test, value in (
            ("entry = %(entry)s", wanted.entry),
            ("session = %(session)s", wanted.session),
            ("label_pairs @> %(pairs)s::text[]", wanted.labels or None),
            ("key < (SELECT key FROM tbc_runs WHERE id = %(before)s)", wanted.before),
        )
        if value is not None
    ]
    # These repeat the conditions of the partial indexes.
    running, order = "status = 'running' AND wake = 0", "key DESC"
    if wanted.status == "running":
        tests.append(f"{running} AND NOT {_FREE}")
    elif wanted.status == "interrupted":
        tests.append(f"(status = 'interrupted' OR {running} AND {_FREE})")
    elif wanted.status == "done":
        tests.append("status = 'done'")
    elif wanted.status:
        tests.append("status NOT IN ('running', 'done')")
        tests.append("status BETWEEN %(status)s AND %(status)s")
        order = "tbc_runs.status DESC, key DESC"
    where, page = " AND ".join(tests) or "true", f"ORDER BY {order} LIMIT %(limit)s"
    if not (wanted.labels and wanted.limit):
        return f"SELECT {_RUN} FROM tbc_runs WHERE {where} {page}"
    # Labels that fill no page among the latest runs are few enough to look up and sort.
    edge = """coalesce(
        (SELECT key FROM tbc_runs WHERE id = %(before)s),
        (SELECT max(key) FROM tbc_runs)
    ) - 50 * least(%(limit)s::bigint, 1000)"""
    return f"""
    (SELECT {_RUN} FROM tbc_runs WHERE {where} AND key > {edge} {page})
    UNION ALL
    (SELECT {_RUN} FROM (SELECT * FROM tbc_runs WHERE {where} OFFSET 0) tbc_runs
    WHERE key <= {edge} {page})
    LIMIT %(limit)s
    """


# Held runs share few lists of refusals, so each list is looked at only once. There is
# always a row, whose last column is when to look again.
DUE = f"""
WITH RECURSIVE refusals (builds) AS (
    SELECT min(refused) FROM tbc_runs
    UNION ALL
    SELECT (SELECT min(refused) FROM tbc_runs WHERE refused > builds)
    FROM refusals WHERE builds IS NOT NULL
), due AS (
    SELECT r.* FROM {_WAKING}, LATERAL (
        SELECT * FROM tbc_runs WHERE status = wanted AND wake <= %(now)s AND {_FREE}
        ORDER BY wake, key LIMIT %(limit)s) r
    UNION ALL
    SELECT r.* FROM refusals, LATERAL (
        SELECT * FROM tbc_runs WHERE refused = builds AND {_FREE}
        ORDER BY key LIMIT %(limit)s) r
    WHERE strpos(builds, %(build)s::text) = 0
), next AS (
    SELECT least(
        (SELECT min((
            SELECT min(wake) FROM tbc_runs WHERE status = wanted AND wake > %(now)s
        )) FROM {_WAKING}),
        (SELECT %(now)s + extract(epoch FROM min(lease) - now())::float8 FROM tbc_runs
        WHERE status = 'running' AND wake = 0 AND lease > now())
    ) AS next_wake
) SELECT {_RUN}, next_wake FROM next LEFT JOIN due ON true ORDER BY wake, key
"""

REQUEST = f"SELECT {_REQUEST} FROM tbc_requests WHERE id = %(id)s"

REVISE = """
SELECT tbc_revise(
    %(id)s, %(run_id)s, %(version)s, %(request)s, %(settlement)s, %(holding)s::json)
"""

# With `tag = wanted`, the planner might go through every request to find a rare tag.
INBOX = f"""
SELECT {_REQUEST} FROM unnest(%(tags)s::text[]) AS wanted, LATERAL (
    SELECT q.* FROM tbc_tags t, LATERAL (
        SELECT * FROM tbc_requests WHERE key = t.request AND {_IN_TIME} LIMIT 1) q
    WHERE tag <= wanted AND (tag, t.request) > (wanted, coalesce(
        (SELECT key FROM tbc_requests WHERE id = %(after)s), 0))
    ORDER BY tag, t.request LIMIT %(limit)s
) found ORDER BY key LIMIT %(limit)s
"""

TAKE_NOTICES = f"""
WITH taken AS (
    UPDATE tbc_requests SET notice = %(until)s WHERE key = ANY(ARRAY(
        SELECT key FROM tbc_requests
        WHERE state = 'open' AND notice <= %(now)s AND {_IN_TIME}
        ORDER BY notice, key LIMIT %(limit)s FOR UPDATE SKIP LOCKED
    )) RETURNING *
) SELECT {_REQUEST} FROM taken ORDER BY key
"""

NOTICED = "UPDATE tbc_requests SET notice = NULL WHERE id = %(id)s"

CANCEL = """
WITH run AS MATERIALIZED (SELECT * FROM tbc_runs WHERE id = %(id)s FOR UPDATE)
SELECT CASE WHEN %(idle_at)s::int IS NULL OR (status = 'paused'
        AND commits <= %(idle_at)s AND (wake IS NULL OR wake > %(now)s))
    THEN tbc_cancel(id, %(now)s) ELSE status END
FROM run
"""

SESSION = "SELECT version, labels, open_run, data FROM tbc_sessions WHERE id = %(id)s"

BLOBS = "SELECT digest, data FROM tbc_blobs WHERE digest = ANY(%(digests)s)"

CHAIN = """
WITH RECURSIVE links (depth, parent, data) AS (
    SELECT 0, parent, data FROM tbc_blobs WHERE digest = %(last)s
    UNION ALL
    SELECT depth + 1, b.parent, b.data FROM links, LATERAL (
        SELECT * FROM tbc_blobs WHERE digest = links.parent LIMIT 1) b
) SELECT data FROM links ORDER BY depth DESC
"""

POST = """
WITH expired AS (
    DELETE FROM tbc_bulletins WHERE ctid = ANY(ARRAY(
        SELECT ctid FROM tbc_bulletins
        WHERE until <= %(now)s AND (topic, number) <> (%(topic)s, %(number)s)
        FOR UPDATE SKIP LOCKED))
) INSERT INTO tbc_bulletins VALUES (%(topic)s, %(number)s, %(text)s, %(until)s)
ON CONFLICT (topic, number) DO UPDATE SET text = excluded.text, until = excluded.until
"""

BULLETINS = """
SELECT topic, number, text, until FROM tbc_bulletins
WHERE topic = %(topic)s AND number > %(after)s AND until > %(now)s ORDER BY number
"""

# Two new builds at once collide on their key, so none is ever put before another.
FIRST_USE = """
INSERT INTO tbc_builds SELECT coalesce(max(key), 0) + 1, %(id)s FROM tbc_builds
ON CONFLICT (id) DO NOTHING
"""

BUILDS = "SELECT id FROM tbc_builds ORDER BY key"

ENDED_RUNS = f"""
SELECT {_RUN} FROM tbc_runs r
WHERE id > %(after)s AND updated < %(before)s AND status IN {ENDED} AND {_FREE}
AND NOT EXISTS (SELECT FROM tbc_sessions s WHERE s.id = session AND open_run = r.id)
ORDER BY id LIMIT %(limit)s
"""

DELETE = f"""
SELECT tbc_delete(ARRAY(
    SELECT key FROM tbc_runs
    JOIN unnest(%(ids)s::text[], %(commits)s::int[]) AS chosen (id, commits)
        USING (id, commits)
    WHERE status IN {ENDED} AND {_FREE} FOR UPDATE OF tbc_runs SKIP LOCKED))
"""

ERASE = "SELECT * FROM tbc_erase(%(pairs)s::text[], %(session)s)"

SIZE = "SELECT pg_total_relation_size(%(table)s::regclass)"


def rewrite(table: str) -> str:
    """As `VACUUM FULL`, which could not give up on a lock that it waits for."""
    return f"SET LOCAL lock_timeout = '1s'; CLUSTER {table} USING {table}_pkey"


TOTALS = """
SELECT labels, count(*), sum(input_tokens)::bigint, sum(output_tokens)::bigint,
    CASE count(cost) WHEN count(*) THEN sum(cost) END FROM tbc_runs GROUP BY labels
UNION ALL SELECT labels, runs, input_tokens, output_tokens, cost FROM tbc_retired
"""

COUNTS = f"""
SELECT {_STATUS}, count(*) FROM tbc_runs
WHERE status IN ('accepted', 'interrupted', 'paused', 'held', 'unknown')
    OR status = 'running' AND wake = 0 GROUP BY 1
UNION ALL SELECT NULL, count(*) FROM tbc_requests WHERE state = 'open' AND {_IN_TIME}
"""
