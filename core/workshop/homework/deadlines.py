"""Convert between a deadline's local time in a named time zone, and its Unix timestamp."""

import zoneinfo
from datetime import datetime
from functools import cache

from ...common.errors import LabError

YEARS = range(2000, 2100)


@cache
def list_time_zones() -> list[str]:
    """Return the IANA names. Windows has no database of its own, and uses the `tzdata` package."""
    return sorted(zoneinfo.available_timezones() - {"localtime", "Factory"})


def resolve_deadline(local_time: datetime, time_zone: str) -> float:
    """Return the timestamp of the naive `local_time`. A repeated time resolves to the later one."""
    if time_zone not in list_time_zones():
        raise LabError(f"time_zone must be a name such as Europe/Berlin, got {time_zone!r}.")
    if local_time.year not in YEARS:
        raise LabError(
            f"The deadline's year must be {YEARS[0]} to {YEARS[-1]}, got {local_time.year}."
        )
    timestamp = local_time.replace(tzinfo=zoneinfo.ZoneInfo(time_zone), fold=1).timestamp()
    if to_local_time(timestamp, time_zone).replace(tzinfo=None) != local_time:
        raise LabError(
            f"The deadline {local_time:%Y-%m-%d %H:%M} does not exist in {time_zone}, where the "
            "clocks go forward then. Choose an earlier or later time."
        )
    return timestamp


def to_local_time(timestamp: float, time_zone: str) -> datetime:
    return datetime.fromtimestamp(timestamp, zoneinfo.ZoneInfo(time_zone))


def format_time(timestamp: float, time_zone: str) -> str:
    """Format `timestamp` as in "Fri 15 Jan 2027, 23:59 (Europe/Berlin)"."""
    return f"{to_local_time(timestamp, time_zone):%a %d %b %Y, %H:%M} ({time_zone})"
