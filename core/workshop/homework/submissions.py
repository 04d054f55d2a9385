"""Each learner's name, and a copy of their work in the assignments, in one file per learner.

The copy outlives the learner's runs and any edit of a lesson. An answer in it never changes,
but its marks follow a correction of the lesson's answer.
"""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pydantic import BaseModel

from ...common import rate_limit
from ...common.documents import edit_document, list_corrupt_files, read_document
from ...common.errors import LabError
from ...common.files import get_file_version, remove_path, write_atomically
from ...common.limits import limits
from ...storage.store import RETENTION_FILE, Store
from ...teaching.challenges import Challenge, ChallengeResult
from ...teaching.course import Step, get_catalogue
from ...teaching.progress import PROGRESS_FILE, CourseProgress
from .. import challenge_catalogue, challenge_entries, learners, nicknames
from . import assignments
from .exercises import Exercise, list_exercises

SOLVED, REVEALED = "solved", "shown"  # The answers to a task.

log = logging.getLogger(__name__)


class Response(BaseModel, frozen=True):
    exercise: Exercise
    answer: str
    marks: int
    submitted_at: float


class ChallengeRun(BaseModel, frozen=True):
    result: ChallengeResult
    marks: int
    submitted_at: float


class Submission(BaseModel):
    name: str = ""  # A name or student number. It is not unique, and never identifies a learner.
    nickname: str = ""  # The room's row expires, so this is a copy.
    responses: dict[str, Response] = {}  # By the exercise's key.
    # By challenge, oldest first. Each is better than all before it, so any deadline has its best.
    runs: dict[str, list[ChallengeRun]] = {}

    def list_timestamps(self) -> list[float]:
        runs = (run for runs in self.runs.values() for run in runs)
        return [x.submitted_at for x in self.responses.values()] + [x.submitted_at for x in runs]


def load_submission(store: Store) -> Submission:
    return read_document(Submission, _get_submission_path(store))


def list_submissions() -> dict[Store, Submission]:
    """Return the submission of each learner in the current class."""
    paths = assignments.get_class_directory().glob(f"learners/{'?' * 32}.json")
    stores = (Store.from_name(path.stem) for path in sorted(paths))
    return {store: load_submission(store) for store in stores}


def set_name(store: Store, raw_name: str) -> None:
    """Store the learner's name or student number, and record the work that they have done."""
    name = nicknames.sanitise_name(raw_name, "name or student number", limits.name_characters)
    rate_limit.check_rate_limit(store.directory.name, "new names", limits.nicknames_per_minute)
    with assignments.lock_class(), _edit_submission(store) as submission:
        submission.name = name
    record_work(store)


def record_work(store: Store, *, includes_runs: bool = True) -> None:
    """Copy the learner's new answers, and runs if `includes_runs`, to their submission."""
    if not (assignments.list_assignments() and store.is_temporary):  # Presenters have no homework.
        return
    with assignments.lock_class(), _edit_submission(store) as submission:
        is_new = submission == Submission()
        assignments.update_last_known_exercises()
        submission.responses |= _collect_responses(store, submission.responses)
        for challenge in _list_assigned_challenges() if includes_runs else ():
            if runs := _collect_runs(store, challenge, submission.runs.get(challenge.name, [])):
                submission.runs[challenge.name] = runs
        # Older work does not bring back a learner who was removed, or whose class was archived.
        record = assignments.load_class()
        min_timestamp = record.removed_at.get(store.directory.name, record.started_at)
        if is_new and max(submission.list_timestamps(), default=0) < min_timestamp:
            submission.responses, submission.runs = {}, {}


def record_all_work() -> None:
    """Record every visitor's work, including what predates its assignment."""
    for directory in list(limits.data_dir.glob("visitors/*/")):
        try:
            record_work(Store(directory))
        except LabError as error:  # A full disk or class must not prevent an export.
            log.warning("The homework in %s was not recorded: %s", directory, error)


def erase_work(store: Store, lessons: Iterable[str], challenges: Iterable[str]) -> None:
    """Erase the learner's work in `lessons` and `challenges`. The caller holds `lock_class`.

    Their own progress in `lessons` is erased too, since it would be recorded and exported again.
    """
    lessons = set(lessons)
    with CourseProgress.edit_file(store.directory) as progress:
        for name in lessons:
            progress.erase_lesson(name)
    with suppress(LabError):  # The work is erased even if the room cannot be written.
        learners.notify_progress_change(store, is_by_learner=False)
    with _edit_submission(store) as submission:
        submission.responses = {
            key: x for key, x in submission.responses.items() if x.exercise.lesson not in lessons
        }
        for name in challenges:
            submission.runs.pop(name, None)


def erase_learner(store: Store) -> None:
    """Erase the learner's name and all their homework. The caller holds `lock_class`."""
    submission = load_submission(store)
    erase_work(store, (x.exercise.lesson for x in submission.responses.values()), submission.runs)
    with _edit_submission(store) as submission:
        submission.name = ""
    path = _get_submission_path(store)
    for corrupt_path in list_corrupt_files(path.parent):
        if corrupt_path.name.startswith(path.stem):
            remove_path(corrupt_path)


@contextmanager
def _edit_submission(store: Store) -> Iterator[Submission]:
    """Yield the submission, then save it. A learner is in the class while it is not empty."""
    path = _get_submission_path(store)
    with edit_document(Submission, path) as submission:
        yield submission
        is_member = bool(submission.name or submission.responses or submission.runs)
        if is_member and not path.exists():
            _check_class_size(path.parent)
        with suppress(LabError):  # Homework is saved even if the room cannot be read.
            if is_member and (learner := learners.find_learner(store)):
                submission.nickname = learner.nickname
    if not is_member:
        remove_path(path)
        remove_path(store.directory / RETENTION_FILE)
    elif not store.is_progress_retained:
        with write_atomically(store.directory / RETENTION_FILE) as temporary_path:
            temporary_path.touch()


def _check_class_size(directory: Path) -> None:
    if len(list(directory.glob("*.json"))) >= limits.class_learners:
        raise LabError(
            f"The class is full, at {limits.class_learners:,} learners, so your homework is not "
            "recorded yet. Ask the presenter to remove some, or to raise DIGIT_LAB_CLASS_LEARNERS."
        )


def _collect_responses(store: Store, recorded: dict[str, Response]) -> dict[str, Response]:
    """Grade the first response to each assigned exercise. Those in `recorded` take precedence."""
    lessons, names = get_catalogue().all_lessons, assignments.list_assigned_lessons()
    # Version 0.2 stored no times. No answer is newer than its file.
    saved_at = get_file_version(store.directory / PROGRESS_FILE)[0] / 1e9
    with CourseProgress.edit_file(store.directory) as progress:
        progress.restore_first_attempt(names)  # So that the page shows the answers that count.
    responses = {}
    for step in (step for name in names & lessons.keys() for step in lessons[name].steps):
        for exercise in list_exercises(step):
            if previous := recorded.get(exercise.key):
                answer, submitted_at = previous.answer, previous.submitted_at
            elif exercise.kind == "task":
                outcome = REVEALED if step.key in progress.revealed else SOLVED
                answer = outcome if step.key in progress.solved else ""
                submitted_at = progress.solved_at.get(step.key, saved_at)
            else:
                answer = progress.get_answer(step) or ""
                submitted_at = progress.answered_at.get(step.key, saved_at)
            if answer:
                responses[exercise.key] = Response(
                    exercise=exercise,
                    answer=answer,
                    marks=_compute_marks(step, exercise, answer),
                    submitted_at=submitted_at,
                )
    return responses


def _compute_marks(step: Step, exercise: Exercise, answer: str) -> int:
    if exercise.kind == "task":
        return int(answer == SOLVED)
    return int(bool(step.question and step.question.is_correct(answer)))


def _list_assigned_challenges() -> list[Challenge]:
    challenges = challenge_catalogue.list_challenges().values()
    return [x for x in challenges if assignments.find_challenge_assignment(x.name)]


def _collect_runs(
    store: Store, challenge: Challenge, recorded_runs: list[ChallengeRun]
) -> list[ChallengeRun]:
    """Merge the eligible runs in `store` with `recorded_runs`, keeping each improvement."""
    stored_runs = [
        ChallengeRun(
            result=result,
            marks=int(result.validation >= (challenge.target or 0)),
            submitted_at=store.runs.get_training_end_time(run_id),
        )
        for run_id, result in challenge_entries.list_results(store, challenge).items()
    ]
    improvements: list[ChallengeRun] = []
    for run in sorted([*recorded_runs, *stored_runs], key=lambda run: run.submitted_at):
        best_key = challenge.get_sort_key(improvements[-1].result) if improvements else None
        if best_key is None or challenge.get_sort_key(run.result) < best_key:
            improvements.append(run)
    return improvements


def _get_submission_path(store: Store) -> Path:
    return assignments.get_class_directory() / "learners" / f"{store.directory.name}.json"
