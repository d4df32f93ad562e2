"""Budget schedules, and the words of Karpenter's events in each version."""

from datetime import UTC, datetime

import pytest

from decisions.karpenter.cron import parse_schedule
from decisions.karpenter.disruption_checks import Check, hold_in
from decisions.karpenter.messages import KarpenterMessage

MONDAY_NOON = datetime(2026, 11, 2, 12, tzinfo=UTC)


@pytest.mark.parametrize(
    ("text", "hit"),
    [
        ("@hourly", "2026-11-02 12:00"),
        ("@weekly", "2026-11-01 00:00"),
        ("10/20 9-11 * * ?", "2026-11-02 11:50"),
        ("0 22 * * MON-Fri", "2026-10-30 22:00"),
        ("0 0 15 * sat", "2026-10-31 00:00"),
        ("0 0 */2 * sat", "2026-11-01 00:00"),
        ("30 1,13 29 feb *", "2024-02-29 13:30"),
        ("0 0 30 2 *", None),
    ],
)
def test_the_last_hit(text, hit):
    found = parse_schedule(text).last_hit(MONDAY_NOON)
    assert (found and f"{found:%Y-%m-%d %H:%M}") == hit


@pytest.mark.parametrize("text", ["", "* * * *", "0 0 * * 7", "5-1 * * * *", "*/0 * * * *", "0 0 L * *", "* * * * * *"])
def test_a_schedule_that_karpenter_refuses(text):
    assert parse_schedule(text) is None


@pytest.mark.parametrize(
    ("text", "check", "named"),
    [
        (
            'Cannot disrupt Node: pod "a/b-0" has "karpenter.sh/do-not-disrupt" annotation',
            Check.POD_ANNOTATION,
            ("a/b-0",),
        ),
        ('Pod has "karpenter.sh/do-not-disrupt" annotation (Pod=a/b-0)', Check.POD_ANNOTATION, ("a/b-0",)),
        ("Pdb prevents pod evictions (PodDisruptionBudget=a/b)", Check.PDB, ("a/b",)),
        ("Pdb prevents pod evictions (PodDisruptionBudget=[a/b])", Check.PDB, ("a/b",)),
        (
            "Eviction does not support multiple PDBs (PodDisruptionBudget(s)=[a/b a/c])",
            Check.SEVERAL_PDBS,
            ("a/b", "a/c"),
        ),
        ("Cannot disrupt NodeClaim: state node is nominated for a pending pod", Check.NOMINATED, ()),
        ("NodePool not found (NodePool=a)", Check.POOL, ()),
        ('NodePool "a" has non-empty consolidation disabled', Check.WHEN_EMPTY, ()),
        ('NodePool "a" has consolidation policy WhenEmpty, but node is not empty', Check.WHEN_EMPTY, ()),
        ('NodePool "a" has consolidation disabled', Check.NEVER, ()),
        ('Instance Type "m9.large" not found', Check.LABELS, ("m9.large",)),
        ('Not all pods would schedule, a/b => label "x" does not have known values', Check.PLACES, ("a/b",)),
        (
            "Not all pods would schedule, a/b => would schedule against uninitialized nodeclaim/c ",
            Check.UNINITIALIZED_PLACE,
            ("a/b", "c"),
        ),
        ("Filtering by price: minValues requirement is not met", Check.MIN_VALUES, ()),
    ],
)
def test_an_event(text, check, named):
    hold = hold_in(KarpenterMessage(source="event", reason="DisruptionBlocked", text=text))
    assert (hold.check, hold.pods + hold.names) == (check, named)
