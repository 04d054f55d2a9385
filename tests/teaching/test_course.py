"""The lessons' form, and a visitor's progress through them."""

import threading
from pathlib import Path

import pytest

from core.common.errors import LabError
from core.teaching.progress import PROGRESS_FILE, CourseProgress
from tests.support.lessons import BUILT_IN, LESSONS, STEPS

QUESTION_STEP = STEPS["shapes-1"]
CLAIM_TEST_SOURCE = "".join(
    path.read_text("utf-8") for path in Path(__file__).parent.glob("test_claims_*.py")
)


@pytest.mark.parametrize("step", STEPS.values(), ids=STEPS)
def test_every_step_has_claim_test_and_satisfies_length_limits(step):
    assert f"def test_{step.lesson}_{step.number}_" in CLAIM_TEST_SOURCE
    assert bool(step.explanation) == bool(step.question or step.task)
    assert max(len(step.text), len(step.explanation)) < 290
    if (question := step.question) and question.choices:
        assert question.replies.keys() == set(question.choices) - {question.correct_answer}


def test_built_in_lessons_load_without_errors():
    assert [source.error for source in BUILT_IN.sources if source.error] == []


def test_correct_choice_positions_are_balanced():
    questions = [
        step.question for step in STEPS.values() if step.question and step.question.choices
    ]
    positions = [list(question.choices).index(question.correct_answer) for question in questions]
    assert all(positions.count(index) > len(positions) / 4 for index in range(3))


def test_steps_resolve_by_id_and_link_in_order():
    first, *_, last = STEPS.values()
    assert (
        BUILT_IN.find_step("shapes") is BUILT_IN.find_step("shapes-1") is QUESTION_STEP
        and BUILT_IN.find_step("shapes-99") is None
    )
    assert BUILT_IN.get_adjacent_step(first, -1) is BUILT_IN.get_adjacent_step(last, 1) is None
    assert BUILT_IN.get_adjacent_step(QUESTION_STEP, -1) is LESSONS["filters"].steps[-1]


def test_step_advances_from_question_to_task_to_explanation(tmp_path):
    with CourseProgress.edit_file(tmp_path) as progress:
        progress.open_step(QUESTION_STEP)
        with pytest.raises(LabError, match="not one of the choices"):
            progress.record_answer(QUESTION_STEP, "no such choice")
        assert progress.get_step_phase(QUESTION_STEP) == "question"
        progress.record_answer(QUESTION_STEP, "3×1")
        progress.record_answer(QUESTION_STEP, "4×2")
        assert progress.get_step_phase(QUESTION_STEP) == "task"
        progress.record_solution(QUESTION_STEP)
    stored = CourseProgress.load(tmp_path)
    assert (
        stored.is_step_complete(QUESTION_STEP)
        and stored.step == QUESTION_STEP
        and stored.compute_score(STEPS.values()) == (0, 1)
    )
    assert QUESTION_STEP.answer_url == "shapes?lesson=shapes-1&window=5"
    assert not stored.is_lesson_complete(LESSONS["shapes"])


def test_concurrent_edits_preserve_all_answers(tmp_path):
    question_steps = [step for step in STEPS.values() if step.question]

    def submit_answer(step):
        with CourseProgress.edit_file(tmp_path) as progress:
            progress.record_answer(step, step.question.correct_answer)

    threads = [threading.Thread(target=submit_answer, args=(step,)) for step in question_steps]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert CourseProgress.load(tmp_path).compute_score(STEPS.values()) == (
        len(question_steps),
        len(question_steps),
    )


def test_notes_are_length_limited_and_persist_after_reset(tmp_path):
    with CourseProgress.edit_file(tmp_path) as progress:
        progress.write_note("shapes", "Stride halves it.")
        progress.record_answer(QUESTION_STEP, "4×2")
        with pytest.raises(LabError, match="2,000 characters"):
            progress.write_note("shapes", "x" * 2001)
        progress.reset_attempt()
    assert CourseProgress.load(tmp_path) == CourseProgress(
        notes={"shapes": "Stride halves it."},
        first_answers={QUESTION_STEP.key: "4×2"},
        answered_at=progress.answered_at,
    )


@pytest.mark.parametrize(
    "content", [b"", b"\xff", b'{"at": "gone-1", "answers": {"shapes-1": "?"}}']
)
def test_corrupt_or_outdated_progress_file_loads_as_empty(tmp_path, content):
    (tmp_path / PROGRESS_FILE).write_bytes(content)
    progress = CourseProgress.load(tmp_path)
    assert progress.step is None and progress.get_step_phase(QUESTION_STEP) == "question"


def test_first_attempt_times_and_reveals_persist_after_reset(monkeypatch):
    progress, other = CourseProgress(), STEPS["filters-1"]
    for now, is_revealed in (100.0, True), (200.0, False):
        monkeypatch.setattr("time.time", lambda now=now: now)
        progress.record_answer(QUESTION_STEP, "4×2")
        progress.record_solution(QUESTION_STEP, is_revealed=is_revealed)
        progress.record_solution(other, is_revealed=not is_revealed)
        progress.reset_attempt()
    assert progress.answered_at == {"shapes-1": 100}
    assert progress.solved_at == {"shapes-1": 100, "filters-1": 100}
    assert progress.revealed == {"shapes-1"}


def test_reset_keeps_listed_lessons_and_erase_removes_one_lesson():
    progress, other = CourseProgress(), STEPS["filters-2"]
    for step in QUESTION_STEP, other:
        progress.open_step(step)
        progress.record_answer(step, step.question.correct_answer)
        progress.record_solution(step, is_revealed=True)
    progress.reset_attempt(keep_lessons={"shapes"})
    assert progress.is_step_complete(QUESTION_STEP) and not progress.get_answer(other)
    progress.erase_lesson("shapes")
    assert "shapes" not in progress.model_dump_json()
    assert progress.get_first_answer(other) == "0 everywhere"
