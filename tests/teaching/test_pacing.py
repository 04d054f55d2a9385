import time

import pytest

from core.teaching.playground.pacing import MAX_CORE_FRACTION, Pacer


def test_pacer_does_not_throttle_single_client_with_many_requests():
    pacer = Pacer()
    assert {pacer.compute_slowdown("a", 0.1, 2) for _ in range(30)} == {1}


def test_pacer_limits_load_of_many_clients_and_recovers_when_idle(monkeypatch):
    pacer, now = Pacer(), time.monotonic()
    slowdowns = [pacer.compute_slowdown(str(index), 0.1, 2) for index in range(30)]
    assert 30 * 0.1 / (2 * slowdowns[-1]) == pytest.approx(MAX_CORE_FRACTION)
    monkeypatch.setattr(time, "monotonic", lambda: now + 60)
    assert pacer.compute_slowdown("0", 0.1, 2) == 1
