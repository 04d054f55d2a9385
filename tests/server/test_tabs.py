import pytest

from core.common.errors import LabError
from pages.server import tabs
from pages.server.tabs import RERUN, Tab, TabRegistry, Watcher


@pytest.fixture
def tab(monkeypatch):
    monkeypatch.setattr(tabs, "RENDER_DUTY_CYCLE", 1)
    tab = Tab("token")
    tab.begin_rerun()
    return tab


def add_watcher(tab, values, render_value=lambda value: {"label": value}):
    """Register a watcher on `tab` that observes the last element of `values`."""
    watcher = Watcher(
        lambda: values[-1], render_value, tab.revision, values[-1], render_value(values[-1])
    )
    tab.watchers["label"] = watcher


def list_updates(reply):
    return [event["updates"] for event in reply["events"]]


def test_changes_coalesce_into_one_event_with_latest_value(tab):
    add_watcher(tab, values := [1])
    assert not tab.has_events(0)
    values += [2, 3]
    assert tab.has_events(0)
    reply = tab.collect_events(0)
    assert list_updates(reply) == [{"label": 3}]
    assert not tab.has_events(reply["cursor"])


def test_event_omits_components_whose_data_is_unchanged(tab):
    add_watcher(tab, values := [1], lambda value: {"label": value, "chart": value // 3})
    values.append(2)
    assert list_updates(first := tab.collect_events(0)) == [{"label": 2}]
    values.append(3)
    assert list_updates(second := tab.collect_events(first["cursor"])) == [{"label": 3, "chart": 1}]
    values.append(4)
    assert list_updates(tab.collect_events(second["cursor"])) == [{"label": 4}]
    assert list_updates(tab.collect_events(first["cursor"])) == [{"label": 4, "chart": 1}]


def test_unacknowledged_reply_is_resent(tab):
    add_watcher(tab, values := [1])
    values.append(2)
    assert list_updates(tab.collect_events(0)) == [{"label": 2}]
    assert list_updates(tab.collect_events(0)) == [{"label": 2}]


def test_change_with_identical_rendering_emits_no_event(tab):
    add_watcher(tab, values := [1], lambda value: {"is_odd": value % 2})
    values.append(3)
    assert list_updates(tab.collect_events(0)) == []


def test_watcher_is_removed_when_rerun_does_not_register_it(tab):
    add_watcher(tab, values := [1])
    tab.begin_rerun()
    values.append(2)
    assert not tab.has_events(0)
    tab.end_rerun()
    assert tab.watchers == {}


def test_lab_error_in_watcher_requests_rerun(tab):
    def render_value(value):
        if value == "deleted":
            raise LabError("That run has been deleted.")
        return {}

    add_watcher(tab, values := ["present"], render_value)
    values.append("deleted")
    assert list_updates(tab.collect_events(0)) == [{RERUN: True}]


def test_inline_collection_renders_only_in_memory_watchers(tab):
    add_watcher(tab, values := [1])
    values.append(2)
    assert not tab.can_collect_inline()
    assert list_updates(tab.collect_events(0, is_inline=True)) == []
    tab.watchers["label"].is_in_memory = True
    assert tab.can_collect_inline()
    assert list_updates(tab.collect_events(0, is_inline=True)) == [{"label": 2}]


def test_rate_limit_allows_a_burst_and_then_refills(monkeypatch):
    monkeypatch.setattr(tabs.time, "monotonic", lambda: now)
    now = 1e9
    tab = Tab("token")
    assert sum(tab.try_consume_rate_token() for _ in range(1000)) == tabs.REQUEST_BURST
    now += 1
    assert sum(tab.try_consume_rate_token() for _ in range(1000)) == tabs.REQUESTS_PER_SECOND


def test_only_continuously_disconnected_tabs_expire():
    registry, (connected, reconnected, disconnected) = (
        TabRegistry(),
        [Tab("token") for _ in range(3)],
    )
    for tab in connected, reconnected, disconnected:
        registry.add(tab)
    reconnected.disconnect()
    reconnected.begin_rerun()
    disconnected.disconnect()
    assert registry.remove_expired(60) == []
    assert registry.remove_expired(0) == [disconnected]
    assert [registry.find(tab.id) for tab in (connected, disconnected)] == [connected, None]
