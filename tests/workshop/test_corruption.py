"""Replicas that share a corrupt room.sqlite end up in one new room."""

import sys

import pytest

from core.common.errors import LabError
from core.common.limits import limits
from core.workshop import database, learners


@pytest.fixture
def switch_replica(monkeypatch):
    """Return a function that activates a replica's database connections, by replica name.

    Each replica has separate connections, to simulate separate processes.
    """
    connections = {}
    return lambda name: monkeypatch.setattr(
        database, "_databases", connections.setdefault(name, {})
    )


def corrupt_room_file():
    with (limits.data_dir / database.DATABASE_FILE).open("r+b") as file:
        file.write(b"not a database" * 100)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot rename an open database.")
def test_replicas_share_the_new_room(switch_replica, join_room):
    for name in "ab":
        switch_replica(name)
        join_room(f"old {name}")
    corrupt_room_file()
    switch_replica("a")
    with pytest.raises(LabError, match="damaged"):
        join_room("a")
    first = join_room("a")
    switch_replica("b")
    second = join_room("b")
    for name in "ab":
        switch_replica(name)
        assert learners.list_learners() == (first, second)
    assert [path.name for path in limits.data_dir.glob("*.damaged")] == ["room.damaged"]


def test_failed_rename_is_reported_and_retried(join_room, monkeypatch):
    def raise_permission_error(source, target):
        raise PermissionError(13, "Access is denied")

    join_room("old")
    corrupt_room_file()
    with monkeypatch.context() as windows, pytest.raises(LabError, match="Access is denied"):
        windows.setattr(database, "move_file", raise_permission_error)
        join_room("a")
    with pytest.raises(LabError, match="damaged"):
        join_room("a")
    assert (join_room("a"),) == learners.list_learners()
