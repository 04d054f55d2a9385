"""Whether this host's disk survives a restart, and the notice that tells visitors."""

from ..common.limits import limits


def is_disk_persistent() -> bool:
    """Return whether the data directory is known to survive a restart of the host.

    If it is not, no page may promise that anything is kept.
    """
    return limits.persistent_disk


def describe_retention(subject: str, *, expires: bool, since: str = "") -> str:
    """Return a notice of how `subject`, a plural noun phrase, can be lost, or "" if it cannot.

    Args:
        expires: Whether `limits.expiry_hours` applies to `subject`.
        since: The event that expiry is counted from, if that is not its creation.
    """
    hours = f"{limits.expiry_hours:g} hours"
    deadline = f"{hours} after {since}" if since else f"after {hours}"
    if is_disk_persistent():
        return f"This server deletes {subject} {deadline}." if expires else ""
    expiry = f", and deletes them {deadline} at the latest" if expires else ""
    return f"This server can lose {subject} whenever it restarts{expiry}. Download what you need."
