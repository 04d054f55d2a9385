"""The lesson bar above a page, and the link back to an unfinished lesson."""

from functools import partial

import streamlit as st

from core.common.limits import limits
from core.teaching.course import Step, get_catalogue
from core.teaching.course.markdown import sanitise_label, sanitise_markdown
from core.teaching.progress import CourseProgress
from core.workshop.homework import assignments

from ..components import course_links, downloads, links, step_text
from ..components.text_drafts import bind_browser_text, bind_text, discard_browser_text
from ..server.assets import PAGES_DIRECTORY
from ..session import lesson, room_role
from ..session.context import get_context
from ..session.navigation import navigate_to
from ..session.text import escape_markdown, render_captured_error
from ..session.undo import render_undo_button


def render_lesson_bar(step: Step, title: str) -> None:
    """Render the heading of `step`, and its question, task or explanation."""
    st.html(PAGES_DIRECTORY / "shell/strip.css")
    progress = lesson.load_progress()
    phase = progress.get_step_phase(step)
    with st.container(key="strip", gap="xsmall"):
        with st.container(key="strip-head", horizontal=True, vertical_alignment="center"):
            st.title(title, anchor=False, width="content")
            _render_heading(step, progress)
        with st.container(key=f"strip-{phase}", horizontal=True, vertical_alignment="center"):
            {
                "question": _render_question,
                "task": _render_task,
                "explanation": _render_explanation,
            }[phase](step, progress)
        if step.number == 1:
            _render_download_notice(step)
        render_captured_error("lesson")
        if not progress.answers:  # After the next answer, only the list of lessons offers this.
            render_undo_button("lesson", "restore-answers", type="tertiary")
        for render_footer in lesson.FOOTER_RENDERERS:
            render_footer(step, progress)


def render_return_link() -> None:
    """Render a link to the unfinished lesson, unless the current page already renders one."""
    progress = lesson.load_progress()
    if not progress.step or progress.has_left or get_context().page in {"home", "course"}:
        return
    with st.container(
        key="way-back", horizontal=True, vertical_alignment="center", gap=None, width="content"
    ):
        links.render_link("Back to the lesson", lesson.get_step_url(progress.step, progress))
        _render_leave_button()


def _render_heading(step: Step, progress: CourseProgress) -> None:
    """Render the lesson's title, step links, notes, and Skip and Leave controls."""
    lessons = get_catalogue().lessons
    if not (current_lesson := lessons.get(step.lesson)):  # It was withdrawn during this rerun.
        return
    label = escape_markdown(
        f"{list(lessons).index(current_lesson.name) + 1}. {current_lesson.title}"
    )
    # Its key changes with the step, which closes it once a lesson has been chosen.
    with st.popover(label, type="tertiary", key=f"contents-{step.id}"):
        course_links.render_lesson_list(progress)
    dots = (
        links.format_link(
            "",
            lesson.get_step_url(other, progress),
            "dot" + " done" * progress.is_step_complete(other) + " here" * (other.id == step.id),
            f"Step {other.number} of {len(current_lesson.steps)}",
        )
        for other in current_lesson.steps
    )
    st.html(f'<nav class="dots" aria-label="Steps">{"".join(dots)}</nav>')
    with st.popover("Notes", type="tertiary", key=f"notes-{current_lesson.name}"):
        note, save_note = (
            progress.notes.get(current_lesson.name, ""),
            partial(lesson.save_note, current_lesson.name),
        )
        st.text_area(
            "This lesson in your own words",
            max_chars=limits.note_characters,
            width=420,
            **bind_text(f"note-{current_lesson.name}", note, save_note, "lesson", retry=True),
        )
    if progress.get_step_phase(step) != "explanation" and (
        next_step := get_catalogue().get_adjacent_step(step, 1)
    ):
        links.render_link("Skip", lesson.get_step_url(next_step, progress), "quiet")
    _render_leave_button()


def _render_leave_button() -> None:
    st.button("Exit course", "leave-lesson", type="tertiary", on_click=lesson.leave_course)


def _render_download_notice(step: Step) -> None:
    """Name the downloads that the lesson of `step` needs, and that this server lacks."""
    current_lesson = get_catalogue().lessons.get(step.lesson)
    names = current_lesson.downloads if current_lesson else ()
    if missing := [downloads.describe_download(x) for x in names if not downloads.is_downloaded(x)]:
        st.caption(f"This lesson needs {' and '.join(missing)}, downloaded on first use.")


def _render_question(step: Step, progress: CourseProgress) -> None:
    """Render the step's question, with a button for each choice or a field for the answer."""
    assert step.question
    st.container(key="strip-text").markdown(sanitise_markdown(step.text))
    with st.container(key="strip-actions", gap="xxsmall"):
        if step.until_answered == "hidden":
            st.container(key="hidden-page").caption("Make your prediction.")
        elif step.until_answered == "locked":
            st.container(key="lock").caption("Make your prediction, and the page unlocks.")
        if not step.question.choices:
            _render_answer_form(step)
            return
        with st.container(key="choices", horizontal=True, gap="xsmall"):
            for n, choice in enumerate(step.question.choices):
                st.button(
                    sanitise_label(choice),
                    f"choice-{step.key}-{n}",
                    on_click=lesson.submit_answer,
                    args=(step, choice),
                )


def _render_answer_form(step: Step) -> None:
    assert step.question
    key = f"answer-{step.key.replace('.', '-')}"  # It is also a CSS class.

    def submit_answer() -> None:
        lesson.submit_answer(step, st.session_state.get(key, ""))
        if lesson.load_progress().get_answer(step):
            discard_browser_text(key)

    with (
        st.form(f"form-{step.key}", border=False),
        st.container(key="typed-answer", horizontal=True, vertical_alignment="bottom", wrap=False),
    ):
        options = bind_browser_text(key)
        options["label_visibility"] = "collapsed"
        if step.question.kind == "number":
            st.text_input("Your answer", placeholder="A number", autocomplete="off", **options)
        else:
            st.text_area("Your answer", placeholder="Your answer", height=68, **options)
        st.form_submit_button("Submit", type="primary", on_click=submit_answer)


def _render_task(step: Step, progress: CourseProgress) -> None:
    """Render the step's task, and the button that reveals its answer."""
    st.container(key="strip-text").markdown(step_text.format_task(step, progress.get_answer(step)))
    if lesson.is_answer_visible(step):
        with st.container(key="strip-actions", width="content"):
            label = "Show me" if step.solution else "Tell me"
            if assignments.find_lesson_assignment(step.lesson) and not room_role.is_presenter():
                label += " (no mark)"
            st.button(label, "show-answer", on_click=lesson.reveal_answer, args=(step,))


def _render_explanation(step: Step, progress: CourseProgress) -> None:
    """Render the feedback on the step, and the link to the next one."""
    is_visible = lesson.is_answer_visible(step)
    feedback = step_text.format_feedback(step, progress.get_answer(step), is_visible)
    st.container(key="strip-text").markdown(feedback)
    with st.container(
        key="strip-actions", horizontal=True, vertical_alignment="center", width="content"
    ):
        if lesson.is_page_hidden(step):
            st.container(key="hidden-page", width="content").caption(
                "The page appears after the deadline."
            )
        elif step.scroll_to:
            links.render_scroll_link("See it ↓", step.scroll_to)
        if step.question:
            has_replies = is_visible and step.question.replies
            label = "Why not…" if has_replies else "Question"
            with st.popover(label, type="tertiary", key=f"why-not-{step.id}"):
                replies = step_text.format_replies(step) if has_replies else ""
                text = f"{sanitise_markdown(step.text)}\n\n{replies}"
                st.container(key="lesson-text", width=520).markdown(text)
        next_step = get_catalogue().get_adjacent_step(step, 1)
        if next_step and not get_catalogue().is_end_of_part(step):
            label = "Continue" if next_step.lesson == step.lesson else "Next lesson"
            links.render_link(
                f"{label} →", lesson.get_step_url(next_step, progress), "button primary"
            )
        else:
            st.button("Finish, and get my report", type="primary", on_click=_finish_course)
            if next_step:
                links.render_link("Next part →", lesson.get_step_url(next_step, progress), "button")


def _finish_course() -> None:
    """Exit the active lesson and navigate to the Course page, which provides the report."""
    lesson.leave_course()
    navigate_to("course")
