"""The catalogue's sources, the presenter's changes to them, and `check-lessons`."""

import re
from pathlib import Path

import pytest

from core.__main__ import main
from core.common.errors import LabError
from core.common.limits import limits
from core.storage.store import Store
from core.teaching.course import catalogue, get_catalogue
from core.teaching.course.conditions import list_value_names
from core.teaching.course.sources import load_lesson
from core.teaching.course.views import LESSON_PAGES
from core.teaching.progress import CourseProgress
from core.workshop import answer_visibility, presenters, report
from core.workshop.lesson_library import LessonLibrary
from core.workshop.presenter import Presenter
from pages.shell import lesson_settings  # noqa: F401  It registers the validation of settings.
from tests.support.homework import FORM, LESSON
from tests.support.lessons import EXAMPLE_LESSON, HEADER, LESSONS, TEXT_STEP, install_lesson

MANUAL = (Path(__file__).parents[2] / "docs/lessons.md").read_text("utf-8")


@pytest.fixture
def library(set_limits):
    set_limits(shared=True, presenter_key="secret")
    presenters.authorise_presenter("lecturer", "secret")
    return LessonLibrary("lecturer")


@pytest.fixture
def lessons_directory(tmp_path, set_limits, monkeypatch):
    (directory := tmp_path / "course").mkdir()
    set_limits(lessons_dir=directory)
    monkeypatch.setattr(catalogue, "RESCAN_SECONDS", 1e-9)
    return directory


def test_directory_edits_are_noticed_and_faulty_file_is_isolated(lessons_directory):
    (lessons_directory / "PAS.TOML").write_text(EXAMPLE_LESSON, "utf-8")
    (lessons_directory / "._PAS.TOML").write_bytes(b"\0\5")
    (lessons_directory / "broken.toml").write_bytes(b"\xff")
    (lessons_directory / "second.toml").write_text(EXAMPLE_LESSON, "utf-8")
    first = get_catalogue()
    assert list(first.lessons) == [*LESSONS, "pas"] and get_catalogue() is first
    assert [source.error for source in first.sources if source.error] == [
        "broken.toml: It is not UTF-8 text. Save it as UTF-8.",
        'second.toml, name: PAS.TOML is also named "pas". Rename one.',
    ]
    (lessons_directory / "PAS.TOML").write_text(HEADER + TEXT_STEP, "utf-8")
    assert len(get_catalogue().lessons["pas"].steps) == 1


@pytest.mark.parametrize("setting", ["heigth=12", "height=0"])
def test_lesson_with_invalid_url_setting_is_not_offered(library, lessons_directory, setting):
    text = EXAMPLE_LESSON.replace('5&height=12&width=12"', f'5&{setting}"')
    with pytest.raises(LabError, match=r"^pas.toml, step 1, url: "):
        library.save_lesson(text.encode(), "pas.toml")
    (lessons_directory / "pas.toml").write_text(text, "utf-8")
    assert "pas" not in get_catalogue().all_lessons
    assert get_catalogue().sources[-1].error.startswith("pas.toml, step 1, url: ")


def test_missing_directory_is_reported(lessons_directory):
    lessons_directory.rmdir()
    assert "Cannot read the directory" in get_catalogue().sources[-1].error
    assert get_catalogue().lessons.keys() == LESSONS.keys()


def test_presenter_uploads_orders_and_withholds_lessons(library):
    library.save_lesson(EXAMPLE_LESSON.encode(), "../any name.txt")
    library.move_lesson("pas", 0)
    library.set_offered("pixels", False)
    current = get_catalogue()
    assert current.first_step.id == "pas-1" and current.find_step("pixels") is None
    assert current.get_adjacent_step(current.steps["pas-4"], 1).id == "neuron-1"
    assert [part for part, _ in current.list_parts()][:2] == ["", "From pixels to a CNN"]
    assert library.delete_upload(limits.data_dir / "lessons/pas.toml") == EXAMPLE_LESSON.encode()
    assert get_catalogue().first_step.id == "neuron-1"


def test_assigned_lesson_cannot_be_withheld_or_deleted(library):
    library.save_lesson(LESSON.encode(), "faltung.toml")
    Presenter(library.token).save_assignment(FORM, None)
    with pytest.raises(LabError, match="is homework"):
        library.set_offered("faltung", False)
    with pytest.raises(LabError, match="is homework"):
        library.delete_upload(limits.data_dir / "lessons/faltung.toml")
    assert "faltung" in get_catalogue().lessons


def test_rejected_upload_preserves_stored_lesson(library, set_limits):
    library.save_lesson(EXAMPLE_LESSON.encode(), "pas.toml")
    set_limits(lessons=1)
    for text, message in (
        (HEADER, "steps: It is missing"),
        (HEADER + TEXT_STEP * 41, "can have 40 steps"),
        (EXAMPLE_LESSON + "#" * 205_000, "can have 200 KB"),
        (EXAMPLE_LESSON.replace('"pas"', '"other"'), "can be 1 uploads"),
    ):
        with pytest.raises(LabError, match=message):
            library.save_lesson(text.encode(), "pas.toml")
    assert len(get_catalogue().lessons["pas"].steps) == 4
    assert LESSONS.keys() < get_catalogue().lessons.keys()


@pytest.mark.parametrize("presenter_key", ["secret", ""])
def test_other_visitors_cannot_change_lessons(set_limits, presenter_key):
    set_limits(shared=True, presenter_key=presenter_key)
    install_lesson()
    library = LessonLibrary("learner")
    for action, *arguments in (
        (library.save_lesson, EXAMPLE_LESSON.encode(), "pas.toml"),
        (library.delete_upload, limits.data_dir / "lessons/pas.toml"),
        (library.set_offered, "pas", False),
        (library.move_lesson, "pas", 0),
    ):
        with pytest.raises(LabError, match="Only the presenter"):
            action(*arguments)


@pytest.mark.parametrize("is_visible", [True, False])
def test_report_has_each_kind_of_answer_and_only_visible_solutions(
    library, monkeypatch, is_visible
):
    for module in answer_visibility, report:
        monkeypatch.setattr(module, "is_answer_visible", lambda store, step: is_visible)
    install_lesson()
    store, answers = Store.from_token("a"), ["Inchangée", "0,25", "<b>bords"]
    with CourseProgress.edit_file(store.directory) as progress:
        for step, answer in zip(get_catalogue().lessons["pas"].steps, answers, strict=False):
            progress.record_answer(step, answer)
    library.set_offered("pas", False)  # Work on a withheld lesson stays in the report.
    html = report.render_report(store, "", "http://localhost")
    assert all(x in html for x in ("Inchangée", "0,25", "&lt;b&gt;bords", "<mn>5</mn>"))
    solutions = "<mn>8</mn>", "huit", "faudrait", "✓ I", "✗ I", "<b>1 of 2</b>"
    assert {text in html for text in solutions} == {is_visible}


@pytest.mark.slow
def test_check_lessons_reports_faulty_fields_and_settings(lessons_directory, capfd):
    text = EXAMPLE_LESSON.replace('window=5&height=12&width=12"', 'window=0&heigth=12"')
    (lessons_directory / "a.toml").write_text(text, "utf-8")
    (lessons_directory / "b.toml").write_text(HEADER + TEXT_STEP + "hint = 1", "utf-8")
    assert main(["check-lessons", str(lessons_directory)]) == 1
    value, setting, field = capfd.readouterr().err.splitlines()
    assert field.startswith("b.toml, step 1, hint: There is no such field")
    assert value.startswith('a.toml, step 1, url: This link has window="0"')
    assert setting.startswith('a.toml, step 1, url: The page shapes has no setting "heigth"')


def test_manual_has_valid_example_and_every_page_value():
    lesson = load_lesson(re.search(r"```toml\n(.*?)```", MANUAL, re.S)[1].encode(), "manual")
    assert len(lesson.steps) == 5
    rows = [set(re.findall(r"`(\w+)`", line)) for line in MANUAL.splitlines()]
    for names in (names for page in LESSON_PAGES for names in list_value_names(page)):
        assert any(row >= set(names) for row in rows), names
