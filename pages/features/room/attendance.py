"""The presenter's views of the learners' locations and of the job queue."""

from collections.abc import Mapping
from functools import cache

import segno

from core.teaching.course import get_catalogue
from core.workshop import learners, room_state
from core.workshop.progress_summary import ProgressSummary

from ...session import room_role, visitor
from ...session.text import format_duration, render_captured_error
from . import screen


def format_step_title(step_id: str) -> str:
    """Return the lesson title and the number of the step `step_id`."""
    catalogue = get_catalogue()
    if not (step := catalogue.steps.get(step_id)):  # Its lesson has just been withdrawn.
        return step_id
    return f"{catalogue.lessons[step.lesson].title}, step {step.number}"


def render_attendance(page_titles: Mapping[str, str]) -> None:
    """Render the join URL, its QR code, and the live list of learners."""

    def format_location_title(location: str) -> str:
        if location in get_catalogue().steps:
            return format_step_title(location)
        return page_titles.get(location, "Arriving")

    url = room_role.get_app_url()

    def get_template_values() -> dict[str, object]:
        return {
            "summary": ProgressSummary.load_recent(),
            "command": room_state.get_navigation_command(),
            "qr_code": encode_qr_code(url),
            "url": url.removeprefix("http://"),
            "format_title": format_location_title,
        }

    render_captured_error("room")
    screen.render_live_template("people", "people", get_template_values)


def render_job_queue() -> None:
    """Render the live job queue. It shows nicknames only, since run names are private."""
    scheduler, store = visitor.get_scheduler(), visitor.get_store()

    def get_template_values() -> dict[str, object]:
        jobs = [(job, learners.find_learner(job.store)) for job in scheduler.list_statuses()]
        return {"jobs": jobs, "presenter_store": store, "format_duration": format_duration}

    render_captured_error("room")
    screen.render_live_template(
        "queue", "queue", get_template_values, {"stop": _stop_job}, scheduler.list_statuses
    )


@cache
def encode_qr_code(url: str) -> str:
    """Return a QR code of `url` as a PNG data URL."""
    return segno.make(url, micro=False).png_data_uri(border=2)


def _stop_job(job_id: str) -> None:
    room_role.get_presenter().stop_job(visitor.get_scheduler(), job_id)
