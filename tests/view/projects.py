"""Programs for the page to draw."""

import random

from tests.audit.programs import approve, block, module, routine


def company(teams, name="company"):
    """Ten declarations a team, with calls between teams and a cycle in each."""
    luck, parts = random.Random(teams), []
    for n in range(teams):
        other = luck.randrange(teams)
        secret = ["requires secret_read", f"secrets KEY_{n % 3}"]
        parts += [
            block(f"tool Search{n}", 'description "d"', "requires network"),
            block(f"tool Notify{n}", 'description "d"'),
            block(f"tool Charge{n}", 'description "d"', *secret),
            block(f"tool Erase{n}", 'description "d"', "human.approve"),
            routine(f"skill Bill{n}", f"Charge{n}", approve(), f"Charge{n}"),
            routine(
                f"skill Retry{n}", f"Retry{n} Notify{n}", f"Notify{n}", f"Retry{n}"
            ),
            block(
                f"agent Lead{n}",
                'responsibility "r"',
                *(f"uses {each}{n}" for each in ("Helper", "Erase", "Bill")),
                f"callable_by strategy Serve{n}",
                f"callable_by agent Helper{n}",
            ),
            block(
                f"agent Helper{n}",
                'responsibility "r"',
                *(f"uses {each}" for each in (f"Search{other}", f"Lead{n}")),
                f"callable_by agent Lead{n}",
            ),
            routine(f"strategy Serve{n}", f"Lead{n} Retry{n}", f"Lead{n}", f"Retry{n}"),
            block(
                f"trigger Nightly{n}",
                'on schedule "every day"',
                f"runs strategy Serve{n}",
                block("limits", "max_runs_per_day as 1", "timeout_ms as 1000"),
            ),
        ]
    return module(*parts, name=name)
