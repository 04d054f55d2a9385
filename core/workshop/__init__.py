"""A workshop's room: its learners, their submissions, and the presenter's actions.

Answers to lesson questions are not stored here. They are read from each learner's progress file.
"""

from ..common.limits import limits


def is_room_enabled() -> bool:
    """Return whether the room is enabled, which requires a presenter key for moderation."""
    return limits.shared and bool(limits.presenter_key)
