# /// script
# dependencies = ["cedarpy"]
# ///
"""Prints the microseconds that cedarpy takes to decide the rule of `policy.tb`."""

from timeit import repeat

import cedarpy

# Parsed once, as a host that minds its speed would.
POLICIES = cedarpy.PolicySet.from_str("""
permit (principal, action == Action::"Refund", resource)
when { context.customer == context.label && context.cents <= 5000 };
""")
ENTITIES = cedarpy.Entities.from_json_str("[]")
REQUEST = {
    "principal": 'Agent::"Guarded"',
    "action": 'Action::"Refund"',
    "resource": 'Tool::"Refund"',
    "context": {"customer": "c1", "label": "c1", "cents": 900},
}
CALLS = 2000


def decide() -> None:
    assert cedarpy.is_authorized(REQUEST, POLICIES, ENTITIES).allowed


print(min(repeat(decide, number=CALLS, repeat=9)) / CALLS * 1e6)
