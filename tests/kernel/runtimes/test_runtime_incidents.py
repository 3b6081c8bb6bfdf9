"""Each of runtime_incidents.py gets its cause and its function first, and its twin no finding."""

import pytest
import runtime_incidents as incidents
from services import diagnose

pytestmark = pytest.mark.thorough

INCIDENTS = [
    (incidents.tokio_mutex_across_await, "lock_contention"),
    (incidents.tokio_behind_the_gil, "lock_contention"),
    (incidents.python_cached_method_leak, "memory_growth"),
    (incidents.python_full_collections, "gc_pause"),
    (incidents.asyncio_token_lock, "lock_contention"),
    (incidents.java_slow_compute, "lock_contention"),
    (incidents.java_shared_executor, "queueing"),
    (incidents.go_memory_limit, "gc_pause"),
    (incidents.go_full_channel, "queueing"),
    (incidents.node_backtracking, "blocked_event_loop"),
]


@pytest.mark.parametrize("incident, kind", INCIDENTS)
def test_the_cause_comes_first(spawn, incident, kind):
    scene = incident(spawn, is_healthy=False)
    first, *_ = diagnose(scene.traced, scene.command)
    assert first["kind"] == kind
    for name in scene.names:
        assert name in first["summary"]


@pytest.mark.parametrize("incident", [row[0] for row in INCIDENTS])
def test_the_twin_is_quiet(spawn, incident):
    scene = incident(spawn, is_healthy=True)
    assert diagnose(scene.traced, scene.command) == []
