"""The presenter's list of lessons: uploads, mistakes, and which are offered in what order."""

from functools import partial

import streamlit as st

from core.common.errors import LabError
from core.common.files import read_source
from core.common.limits import limits
from core.storage.retention import describe_retention
from core.teaching.course import Catalogue, Lesson, get_catalogue
from core.teaching.course.sources import LessonSource

from ...components import files
from ...session import lesson_editing
from ...session.binding import bind_widget
from ...session.notices import queue_toast
from ...session.text import capture_errors, escape_markdown, render_captured_error
from ...session.undo import render_undo_button

SCOPE = "lesson-library"
ERRORS_KEY = "lesson-upload-errors"
MAX_VISIBLE_ERRORS = 12
ORIGINS = {"built-in": "built in", "directory": "in the lessons directory", "uploaded": "uploaded"}


def render_manager() -> None:
    """Render the mistakes in the lesson files and, once opened, the uploader and the list."""
    catalogue = get_catalogue()
    errors = [line for source in catalogue.sources for line in source.error.splitlines()]
    _render_errors("These lessons are left out until you correct them.", errors)
    panel = st.expander("Manage lessons", key="manage-lessons", on_change="rerun")
    if not panel.open:
        return
    with panel:
        files.render_uploader(
            "Upload lessons",
            "lesson-files",
            files.read_files,
            _save_uploads,
            error_scope=SCOPE,
            max_file_mb=max(1, limits.lesson_kb / 1024),
            hint="TOML files. One with the name of an existing lesson replaces it.",
            is_multiple=True,
        )
        _render_errors("Not uploaded.", st.session_state.get(ERRORS_KEY, []))
        render_captured_error(SCOPE)
        if retention_note := describe_retention("uploaded lessons", expires=False):
            st.caption(retention_note)
        with st.container(key="lesson-rows", gap="xxsmall"):
            for position, lesson in enumerate(catalogue.all_lessons.values(), 1):
                _render_lesson_row(catalogue, lesson, position)
            for source in catalogue.sources:
                if source.error and source.origin == "uploaded":
                    _render_delete_button(source, f"Delete {escape_markdown(source.path.name)}")
        render_undo_button(SCOPE)


def _render_errors(heading: str, errors: list[str]) -> None:
    with st.empty():
        if errors:
            lines = [f"- {escape_markdown(error)}" for error in errors[:MAX_VISIBLE_ERRORS]]
            if hidden_count := len(errors) - len(lines):
                lines.append(f"- And {hidden_count} more.")
            st.error("\n".join([f"**{heading}**", *lines]), icon=":material/error:")


def _render_lesson_row(catalogue: Catalogue, lesson: Lesson, position: int) -> None:
    name, library = lesson.name, lesson_editing.get_library()
    *replaced, source = (x for x in catalogue.sources if x.lesson and x.lesson.name == name)
    details = [name] if source.origin == "built-in" else [name, ORIGINS[source.origin]]
    details += [f"replacing the one that is {ORIGINS[x.origin]}" for x in replaced[-1:]]
    move = capture_errors(SCOPE)(lambda number: library.move_lesson(name, number - 1))
    set_offered = capture_errors(SCOPE)(partial(library.set_offered, name))
    with st.container(
        key=f"lesson-row-{name}", horizontal=True, vertical_alignment="center", wrap=False
    ):
        st.selectbox(
            f"Position of {name}",
            range(1, len(catalogue.all_lessons) + 1),
            label_visibility="collapsed",
            width=76,
            **bind_widget(f"position-{name}", position, move),
        )
        st.checkbox(
            f"{escape_markdown(lesson.title)} :gray[({escape_markdown(', '.join(details))})]",
            width="stretch",
            **bind_widget(f"offer-{name}", name in catalogue.lessons, set_offered),
        )
        if source.origin == "uploaded":
            _render_delete_button(source, "Delete")
        files.render_download_button(
            "TOML",
            partial(read_source, source.path, limits.lesson_kb / 1024, "lesson"),
            f"{name}.toml",
            f"download-lesson-{name}",
            type="tertiary",
        )


def _render_delete_button(source: LessonSource, label: str) -> None:
    st.button(
        label,
        f"delete-lesson-{source.path.stem}",
        icon=":material/delete:",
        type="tertiary",
        on_click=capture_errors(SCOPE)(lesson_editing.delete_upload),
        args=(source.path, SCOPE),
    )


def _save_uploads(contents: dict[str, bytes]) -> None:
    """Save each valid file, and keep the others' mistakes on the page until the next upload."""
    errors = st.session_state[ERRORS_KEY] = []
    for file_name, content in contents.items():
        try:
            lesson = lesson_editing.save_lesson(content, file_name, SCOPE)
        except LabError as error:
            errors.extend(str(error).splitlines())
        else:
            queue_toast(f"Uploaded “{escape_markdown(lesson.title)}”.")
