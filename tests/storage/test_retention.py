"""A host promises to keep files only if its disk is known to be persistent."""

import pytest

from core.common.limits import Limits
from core.storage import retention


def test_disk_is_not_assumed_to_be_persistent(monkeypatch):
    monkeypatch.delenv("DIGIT_LAB_PERSISTENT_DISK", raising=False)
    assert not Limits().persistent_disk


@pytest.mark.parametrize(
    ("is_persistent", "expires", "expected"),
    [
        (True, False, ""),
        (True, True, "This server deletes runs after 24 hours."),
        (False, False, "This server can lose runs whenever it restarts. Download what you need."),
        (
            False,
            True,
            "This server can lose runs whenever it restarts, and deletes them after 24 hours at "
            "the latest. Download what you need.",
        ),
    ],
)
def test_notice_names_each_cause_of_loss(monkeypatch, is_persistent, expires, expected):
    monkeypatch.setattr(retention, "limits", Limits(persistent_disk=is_persistent))
    assert retention.describe_retention("runs", expires=expires) == expected
