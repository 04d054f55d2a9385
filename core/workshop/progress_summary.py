"""Aggregate the learners' course progress: their current steps and their votes."""

from collections import Counter
from typing import NamedTuple

from ..teaching.course import Step, get_catalogue
from ..teaching.progress import CourseProgress
from . import learners, room_state
from .learners import Learner
from .room_state import NavigationCommand

_recent_progress: dict[Learner, CourseProgress] = {}


class VoteTally(NamedTuple):
    counts: dict[str, int]  # By choice, or by number as typed.
    voter_count: int  # Learners who have voted, or are present and could vote.

    @property
    def vote_count(self) -> int:
        return sum(self.counts.values())


class ProgressSummary(NamedTuple):
    """The course progress of every learner in the room."""

    progress: dict[Learner, CourseProgress]

    @classmethod
    def load(cls) -> ProgressSummary:
        """Read the progress file of every learner in the room."""
        return cls(
            {
                learner: CourseProgress.load(learner.store.directory)
                for learner in learners.list_learners()
            }
        )

    @classmethod
    def load_recent(cls) -> ProgressSummary:
        """Load the summary, rereading only the progress files of learners whose row changed.

        Each edit of a file changes its learner's row: see `learners.notify_progress_change`.
        """
        global _recent_progress
        _recent_progress = {
            learner: _recent_progress.get(learner) or CourseProgress.load(learner.store.directory)
            for learner in learners.list_learners()
        }
        return cls(_recent_progress)

    @property
    def present_learners(self) -> list[Learner]:
        return [learner for learner in self.progress if learner.is_present]

    def count_learners_at_target(self, command: NavigationCommand) -> int:
        """Count the present learners who are at the target of `command`."""
        return sum(
            command.matches_location(learner.page, learner.step)
            for learner in self.present_learners
        )

    def count_completions(self, step: Step) -> tuple[int, int]:
        """Return (completed, participating) counts for `step`, including learners now absent."""
        completed_count = sum(x.is_step_complete(step) for x in self.progress.values())
        return completed_count, self._count_participants(step)

    def tally_votes(self, step: Step) -> VoteTally:
        """Count the first answers to the step's question, frozen once its answer is revealed."""
        assert step.question
        counts = room_state.get_final_counts(step)
        if counts is None:
            answers = (progress.get_first_answer(step) for progress in self.progress.values())
            counts = dict.fromkeys(step.question.choices, 0) | Counter(filter(None, answers))
        return VoteTally(counts, max(self._count_participants(step), sum(counts.values())))

    def group_by_location(self) -> dict[str, list[Learner]]:
        """Group the present learners by step, in course order, and then by page."""
        steps = get_catalogue().steps
        groups: dict[str, list[Learner]] = {}
        for learner in self.present_learners:
            is_at_step = learner.step in steps
            groups.setdefault(learner.step if is_at_step else learner.page, []).append(learner)
        locations = [x for x in steps if x in groups] + sorted(groups.keys() - steps)
        return {name: groups[name] for name in locations}

    def has_completed_step(self, learner: Learner) -> bool:
        """Return whether `learner` has completed their current step."""
        step = get_catalogue().steps.get(learner.step)
        return bool(step and self.progress[learner].is_step_complete(step))

    def _count_participants(self, step: Step) -> int:
        """Count the step's participants: the shared denominator of votes and completions."""
        return sum(
            bool(
                learner.is_present
                or progress.get_first_answer(step)
                or progress.is_step_complete(step)
            )
            for learner, progress in self.progress.items()
        )
