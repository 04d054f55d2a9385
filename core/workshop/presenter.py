"""Presenter-only actions. Each one checks authorisation, regardless of what a page shows."""

import json
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from typing import Concatenate
from urllib.parse import urlencode

from ..common.errors import LabError
from ..jobs.planning import plan_job, require_dataset
from ..jobs.scheduler import Scheduler
from ..storage.expiry import is_dataset_in_use, purge_dataset
from ..storage.identifiers import remove_item_ids
from ..storage.store import Store
from ..teaching.challenges import Challenge
from ..teaching.custom_challenges import ChallengeSettings, build_challenge
from . import (
    challenge_catalogue,
    database,
    derived,
    is_room_enabled,
    poll_export,
    polls,
    presenter_store,
    presenters,
    recovery,
    room_state,
    spreadsheet,
    wall,
)
from .database import execute_write
from .homework import archives, assignments, editing, roster, submissions
from .poll_form import PollForm, parse_poll_form
from .polls import Poll
from .progress_summary import ProgressSummary
from .room_state import RevealLevel

STOPPED_NOTICE = "The presenter has stopped your run. What it had learned is kept under Results."
CANCELLED_NOTICE = "The presenter has stopped your run before it began."


def _require_presenter[**Arguments, Result](
    action: Callable[Concatenate[Presenter, Arguments], Result],
) -> Callable[Concatenate[Presenter, Arguments], Result]:
    """Decorate `action` to raise LabError unless the caller's token is a presenter's."""

    @wraps(action)
    def call_if_authorised(
        presenter: Presenter, /, *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Result:
        if not (is_room_enabled() and presenters.is_authorised(presenter.token)):
            raise LabError("Only the presenter can do that.")
        return action(presenter, *args, **kwargs)

    return call_if_authorised


@dataclass(frozen=True)
class Presenter:
    token: str

    @_require_presenter
    def broadcast_navigation(self, page: str, query_params: dict[str, list[str]]) -> None:
        """Redirect all learners to `page`, and open the poll if the target step has a question."""
        public_params = remove_item_ids(query_params)
        public_params.pop("presenter", None)
        _set_room_state(
            "call", f"{'' if page == 'home' else page}?{urlencode(public_params, doseq=True)}"
        )
        command = room_state.get_navigation_command()
        if command and command.step and (poll := Poll.from_step(command.step)):
            self.select_poll(poll)

    @_require_presenter
    def ask_poll(self, form: PollForm) -> Poll:
        """Store the poll in `form`, and broadcast it."""
        poll = polls.add_custom_poll(*parse_poll_form(form))
        self.reveal_poll(poll, RevealLevel.NOTHING if form.hide_votes else RevealLevel.VOTES)
        self.broadcast_poll(poll)
        return poll

    @_require_presenter
    def select_poll(self, poll: Poll | None) -> None:
        """Show `poll` on the Room page. None clears it."""
        _set_room_state("poll", poll.key if poll else "")

    @_require_presenter
    def broadcast_poll(self, poll: Poll) -> None:
        """Show `poll` on every page, in place of the previous one."""
        self.select_poll(poll)
        _set_room_state("broadcast poll", poll.key)

    @_require_presenter
    def close_poll(self) -> None:
        _set_room_state("broadcast poll", "")

    @_require_presenter
    def reveal_poll(self, poll: Poll, level: RevealLevel) -> None:
        """Set the poll's reveal level. Revealing the answer freezes the vote counts."""
        if poll.step and level is RevealLevel.ANSWER:  # Learners can still answer in the lesson.
            counts = ProgressSummary.load().tally_votes(poll.step).counts
            _set_room_state(f"final counts {poll.key}", json.dumps(counts))
        _set_room_state(f"poll {poll.key}", str(level.value))

    @_require_presenter
    def delete_poll(self, poll: Poll) -> None:
        """Delete the typed `poll` and its votes."""
        with database.transaction() as connection:
            connection.execute("DELETE FROM polls WHERE id = ?", [poll.row_id])
            connection.execute("DELETE FROM agenda WHERE value = ?", [poll.key])

    @_require_presenter
    def export_polls_csv(self) -> bytes:
        return poll_export.export_polls_csv()

    @_require_presenter
    def set_challenge(self, challenge: Challenge) -> None:
        _set_room_state("challenge", challenge.name)

    @_require_presenter
    def create_challenge(self, settings: ChallengeSettings) -> Challenge:
        """Store a custom challenge, share its dataset, and make it the room's current one."""
        store = Store.from_token(self.token)
        if settings.dataset_id in derived.find_datasets(store):
            raise LabError("The room's drawings expire, so a challenge cannot use them.")
        challenge = build_challenge(settings, require_dataset(store, settings.dataset_id))
        presenter_store.mark_as_presenter(store)  # The dataset must not expire.
        challenge_catalogue.add_challenge(challenge, store)
        self.end_challenge(challenge, has_ended=False)  # This write notifies every server.
        self.set_challenge(challenge)
        return challenge

    @_require_presenter
    def delete_challenge(self, challenge: Challenge) -> None:
        """Delete the custom `challenge` and its leaderboard. Learners' runs are preserved."""
        if assignment := assignments.find_challenge_assignment(challenge.name):
            raise LabError(
                f"“{challenge.title}” is homework in “{assignment.title}”. Remove it there first."
            )
        challenge_catalogue.delete_challenge(challenge)
        execute_write("DELETE FROM entries WHERE challenge = ?", challenge.name)
        self.end_challenge(challenge)  # This write notifies every server.

    @_require_presenter
    def end_challenge(self, challenge: Challenge, has_ended: bool = True) -> None:
        _set_room_state(f"ended {challenge.name}", "yes" if has_ended else "")

    @_require_presenter
    def set_nickname_hidden(self, learner_number: int, is_hidden: bool = True) -> None:
        """Revert the learner to their generated nickname and lock it. Undo if not `is_hidden`."""
        statement = "UPDATE learners SET is_name_hidden = ? WHERE number = ?"
        execute_write(statement, is_hidden, learner_number)

    @_require_presenter
    def hide_drawing(self, drawing_id: int) -> None:
        execute_write("UPDATE drawings SET is_hidden = 1 WHERE id = ?", drawing_id)

    @_require_presenter
    def hide_learner_drawings(self, learner_number: int) -> None:
        """Hide all of the learner's current and future drawings."""
        execute_write(
            "UPDATE learners SET are_drawings_hidden = 1 WHERE number = ?", learner_number
        )

    @_require_presenter
    def unhide_learner_drawings(self, learner_number: int) -> None:
        execute_write("UPDATE drawings SET is_hidden = 0 WHERE learner = ?", learner_number)
        execute_write(
            "UPDATE learners SET are_drawings_hidden = 0 WHERE number = ?", learner_number
        )

    @_require_presenter
    def stop_job(self, scheduler: Scheduler, job_id: str) -> None:
        """Stop the job `job_id`, and store a notification for its owner."""
        for job in scheduler.list_statuses():
            if job.id == job_id:
                scheduler.stop_job(Store.from_token(self.token), job.id)
                notice = (
                    STOPPED_NOTICE if job.state == "running" or job.seconds else CANCELLED_NOTICE
                )
                execute_write(
                    "UPDATE learners SET notice = ? WHERE id = ?", notice, job.store.directory.name
                )

    @_require_presenter
    def fine_tune_on_drawings(self, scheduler: Scheduler, base: str) -> None:
        """Submit a job that fine-tunes the model `base` on the room's drawings."""
        store, data = Store.from_token(self.token), wall.build_dataset()
        metadata = store.runs.load_run(base).card
        name = f"{metadata.name[:60].partition(' + the room')[0]} + the room"
        scheduler.submit_job(
            plan_job(
                store,
                name,
                wall.build_recipe(metadata, data),
                store.datasets.add_dataset(data),
                base,
                "extend",
            )
        )

    @_require_presenter
    def export_csv(self) -> bytes:
        submissions.record_all_work()  # This also regrades it.
        return spreadsheet.export_class_csv()

    @_require_presenter
    def save_assignment(
        self, form: editing.AssignmentForm, assignment_id: str | None
    ) -> assignments.Assignment:
        return editing.save_assignment(form, assignment_id)

    @_require_presenter
    def delete_assignment(self, assignment_id: str) -> None:
        editing.delete_assignment(assignment_id)

    @_require_presenter
    def list_roster(self) -> list[roster.RosterRow]:
        return roster.list_roster()

    @_require_presenter
    def remove_learner(self, store: Store) -> None:
        editing.remove_learner(store)

    @_require_presenter
    def replace_code(self, store: Store) -> str:
        return recovery.replace_code(store)

    @_require_presenter
    def archive_class(self, title: str) -> None:
        def export_files() -> dict[str, bytes]:
            files = {spreadsheet.FILE_NAME: spreadsheet.export_class_csv()}
            if polls.list_custom_polls():
                files[poll_export.FILE_NAME] = poll_export.export_polls_csv()
            return files

        archives.archive_class(title, export_files)

    @_require_presenter
    def read_archived_file(self, archive_id: str, file_name: str) -> bytes:
        return archives.read_archived_file(archive_id, file_name)

    @_require_presenter
    def delete_archive(self, archive_id: str) -> None:
        archives.delete_archive(archive_id)

    @_require_presenter
    def clear_room(self) -> None:
        """Delete the room's data, and all presenters' datasets and runs derived from its drawings.

        Homework, and learners' runs, answers and notes, are preserved.
        """
        stores = {Store.from_token(self.token), *Store.list_presenters()}
        directories = [
            store.datasets.get_dataset_directory(data_id)
            for store in stores
            for data_id in derived.find_datasets(store)
        ]
        if any(map(is_dataset_in_use, directories)):
            raise LabError(
                "A run is still training on the room's drawings, so nothing was cleared. "
                "Wait for it or stop it under Queue, and clear the room again."
            )
        database.delete_rows_before(math.inf)
        execute_write("DELETE FROM polls")
        for store in stores:
            derived.delete_runs(store, derived.find_runs(store))
        for directory in directories:
            purge_dataset(directory)


def _set_room_state(name: str, value: str) -> None:
    execute_write("REPLACE INTO agenda VALUES (?, ?, ?)", name, value, time.time())
