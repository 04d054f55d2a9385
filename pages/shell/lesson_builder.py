"""The lesson builder, behind "Add this view as a step" in the page header."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import streamlit as st

from core.common.documents import edit_document, read_document
from core.common.errors import LabError
from core.common.limits import limits
from core.storage.identifiers import remove_item_ids
from core.teaching.course import Step, get_catalogue
from core.teaching.course.conditions import list_value_names
from core.teaching.course.draft import DRAFT_FILE, LessonDraft
from core.teaching.course.markdown import sanitise_label, sanitise_markdown
from core.teaching.course.sources import load_lesson
from core.teaching.course.views import LESSON_PAGES, View

from ..components import files, links, step_text
from ..components.text_drafts import bind_text
from ..server.assets import PAGES_DIRECTORY
from ..session import lesson_editing, visitor
from ..session.binding import bind_widget
from ..session.context import get_context
from ..session.navigation import get_current_state
from ..session.text import capture_errors, escape_markdown, render_captured_error
from ..session.undo import push_undo, render_undo_button
from .lesson_settings import iter_view_errors

SCOPE = "lesson-builder"
KINDS = {
    "choice": "Choice",
    "number": "Number",
    "text": "Free text",
    "task": "Task",
    "reading": "Reading",
}
SELECTION_FIELDS = {"kind", "correct_choice", "until_answered"}  # The others are typed.


def render_builder() -> None:
    """Render the builder's button for a visitor who may edit lessons, and the rest once opened."""
    context = get_context()
    if context.page not in LESSON_PAGES or not lesson_editing.can_edit_lessons():
        return
    popover = st.popover(
        "Add this view as a step",
        icon=":material/playlist_add:",
        type="tertiary",
        key=f"add-step-{context.entry_id}",  # A navigation closes it.
        on_change="rerun",
    )
    if not popover.open:
        return
    view = View(context.page, remove_item_ids(get_current_state().to_query()))
    draft, url = read_document(LessonDraft, _get_draft_path()), f"/{view.to_url()}"
    with popover, st.container(key="lesson-builder"):
        st.html(PAGES_DIRECTORY / "shell/lesson_builder.css")
        form_column, lesson_column = st.columns(2, gap="medium")
        with form_column:
            _render_form(draft, url)
        with lesson_column:
            _render_preview(draft, url)
            _render_lesson(draft)


def _render_form(draft: LessonDraft, url: str) -> None:
    form = draft.form

    def bind_field(name: str) -> dict[str, Any]:
        def set_field(value: object) -> None:
            _edit_draft(lambda stored: setattr(stored.form, name, value or ""))

        if name in SELECTION_FIELDS:
            return bind_widget(f"step-{name}", getattr(form, name), set_field)
        return bind_text(f"step-{name}", getattr(form, name), set_field, SCOPE)

    st.radio(
        f"**Step {draft.form_number}**",
        KINDS,
        format_func=KINDS.__getitem__,
        horizontal=True,
        **bind_field("kind"),
    )
    st.text_area("Text", placeholder=r"Markdown, with LaTeX: $3 \times 3$", **bind_field("text"))
    if form.kind == "choice":
        st.text_area("Choices, one to a line", **bind_field("choices"))
        choices = ["", *dict.fromkeys(form.list_choices())]
        if form.correct_choice not in choices:
            form.correct_choice = ""
        st.selectbox("Right choice", choices, **bind_field("correct_choice"))
    elif form.kind == "number":
        with st.container(horizontal=True):
            st.text_input("Right number", **bind_field("number"))
            st.text_input("Tolerance", placeholder="0", **bind_field("tolerance"))
    elif form.kind == "task":
        st.text_input("What to do", **bind_field("task"))
        st.text_area(
            "Conditions, one to a line", placeholder="name >= 1", **bind_field("conditions")
        )
        groups = (
            ", ".join(f"`{x}`" for x in names) for names in list_value_names(get_context().page)
        )
        st.caption(f"This page reports {'; or '.join(groups) or 'no values'}.")
        st.text_input("URL of a solution, optional", **bind_field("solution_url"))
    if form.kind in {"choice", "number"}:
        options = "hidden", "locked", "usable"
        label = "Until it is answered, the page is"
        st.radio(label, options, horizontal=True, **bind_field("until_answered"))
    st.text_area("Explanation, optional", height=68, **bind_field("explanation"))
    st.text_input("URL, if not this view", placeholder=url, **bind_field("url"))


def _render_preview(draft: LessonDraft, url: str) -> None:
    """Render the step as a learner will read it, or its mistake, and the button that saves it."""
    with st.container(key="lesson-text", border=True, gap="xsmall"):
        try:
            step = draft.build_form_step(url)
        except LabError as error:
            st.markdown(sanitise_markdown(draft.form.text[: limits.lesson_text_characters]))
            st.caption(escape_markdown(str(error)) if draft.form.text else "Preview")
        else:
            st.markdown(_format_preview(step))
            for message in iter_view_errors(step.view):
                st.warning(escape_markdown(message))
    with st.container(horizontal=True):
        st.button(
            "Add the step" if draft.edited_index is None else "Save the step",
            "save-step",
            type="primary",
            on_click=_edit_draft,
            args=(lambda stored: stored.save_form(url),),
        )
        if draft.edited_index is not None:
            st.button("Cancel", on_click=_edit_draft, args=(LessonDraft.clear_form,))
    render_captured_error(SCOPE)


def _format_preview(step: Step) -> str:
    parts = [step_text.format_task(step, None) if step.task else sanitise_markdown(step.text)]
    if (question := step.question) and question.kind != "text":
        answers = question.choices or (question.format_correct_answer(),)
        marks = {question.format_correct_answer(): "✓"}
        parts.append("  \n".join(f"{marks.get(x, '✗')} {sanitise_label(x)}" for x in answers))
    return "\n\n".join([*parts, sanitise_markdown(step.explanation)])


def _render_lesson(draft: LessonDraft) -> None:
    """Render the lesson's title, name and steps, and the buttons that offer and download it."""
    with st.container(horizontal=True):
        for label, name in ("Lesson title", "title"), ("Name in links", "name"):
            set_field = partial(_set_lesson_field, name)
            st.text_input(
                label, **bind_text(f"lesson-{name}", getattr(draft, name), set_field, SCOPE)
            )
    with st.container(key="draft-steps", gap=None):
        for index in range(len(draft.steps)):
            _render_step_row(draft, index)
    content = draft.to_toml()
    with st.container(horizontal=True, vertical_alignment="center"):
        if draft.steps:
            st.button("Offer the lesson", "offer-lesson", on_click=_offer_lesson)
            create_file = partial(_validate_content, content, draft.file_name)
            files.render_download_button("Download", create_file, draft.file_name, "download-draft")
            st.button("New lesson", type="tertiary", on_click=_start_new_lesson)
        render_undo_button(SCOPE, type="tertiary")
    if st.session_state.get("offered-draft") == content and draft.name in get_catalogue().lessons:
        links.render_link(
            "It is in the course. Try it →", f"?lesson={draft.name}", "button primary"
        )


def _render_step_row(draft: LessonDraft, index: int) -> None:
    def move_up(stored: LessonDraft) -> None:
        stored.steps.insert(index - 1, stored.steps.pop(index))

    actions: dict[str, tuple[str, Callable[[LessonDraft], object], str]] = {
        "Move up": ("arrow_upward", move_up, ""),
        "Edit": ("edit", lambda stored: stored.edit_step(index), "Put back my unsaved step"),
        "Remove": ("delete", lambda stored: stored.steps.pop(index), "Put back the step"),
    }
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        st.markdown(f"{index + 1}\\. {sanitise_label(draft.steps[index].text)}", width="stretch")
        for label, (icon, change, undo_label) in actions.items():
            is_harmless = label == "Edit" and not draft.form.text
            st.button(
                label,
                f"{icon}-step-{index}",
                icon=f":material/{icon}:",
                type="tertiary",
                disabled=draft.edited_index is not None or (label, index) == ("Move up", 0),
                on_click=_edit_unchanged_draft,
                args=(draft.steps, change, "" if is_harmless else undo_label),
            )


def _get_draft_path() -> Path:
    return visitor.get_store().directory / DRAFT_FILE


@capture_errors(SCOPE)
def _edit_draft(change: Callable[[LessonDraft], object], undo_label: str = "") -> None:
    """Apply `change` to the stored draft. With an `undo_label`, offer to undo it until the next."""
    path = _get_draft_path()
    with edit_document(LessonDraft, path) as draft:
        previous = draft.model_copy(deep=True)
        change(draft)
    if undo_label:
        restore = partial(_replace_draft, previous)
        push_undo(SCOPE, undo_label, restore, lambda: read_document(LessonDraft, path) == draft)


def _edit_unchanged_draft(
    visible_steps: object, change: Callable[[LessonDraft], object], undo_label: str
) -> None:
    """Call `_edit_draft`, unless another tab has changed the steps that this one shows."""
    if read_document(LessonDraft, _get_draft_path()).steps == visible_steps:
        _edit_draft(change, undo_label)


def _set_lesson_field(name: str, value: str) -> None:
    _edit_draft(lambda stored: setattr(stored, name, value.strip()))


def _replace_draft(draft: LessonDraft, undo_label: str = "") -> None:
    _edit_draft(lambda stored: stored.__dict__.update(draft), undo_label)


def _start_new_lesson() -> None:
    _replace_draft(LessonDraft(), "Put back the earlier lesson")


@capture_errors(SCOPE)
def _offer_lesson() -> None:
    draft = read_document(LessonDraft, _get_draft_path())
    lesson_editing.save_lesson(draft.to_toml(), draft.file_name, SCOPE)
    lesson_editing.get_library().set_offered(draft.name, True)
    st.session_state["offered-draft"] = draft.to_toml()


def _validate_content(content: bytes, file_name: str) -> bytes:
    load_lesson(content, file_name)
    return content
