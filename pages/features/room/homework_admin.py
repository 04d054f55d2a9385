"""The presenter's Homework tab: assignments, the class's learners and CSV, and past classes."""

from functools import partial

import streamlit as st

from core.common.limits import limits
from core.storage.store import Store
from core.teaching.course import get_catalogue
from core.workshop import challenge_catalogue, spreadsheet
from core.workshop.homework import archives, assignments, deadlines, grades, submissions
from core.workshop.homework.assignments import Assignment
from core.workshop.homework.submissions import Submission

from ...components import homework_notices
from ...components.files import render_download_button
from ...session import room_role
from ...session.text import capture_errors, escape_markdown, make_file_name, render_captured_error
from ...session.undo import render_confirmation
from . import assignment_form, homework_view, recovery_view

ISSUED_CODE_KEY = "issued-recovery-code"
_capture_errors = capture_errors("homework")


def render_panel() -> None:
    """Render the assignments beside the class's controls."""
    render_captured_error("homework")
    all_submissions = list(submissions.list_submissions().values())
    assignments_column, class_column = st.columns([3, 2], gap="large")
    with assignments_column:
        st.subheader("Assignments", anchor=False)
        if not assignment_form.render_form():
            st.button(
                "New assignment",
                "new-assignment",
                type="primary",
                icon=":material/add:",
                on_click=assignment_form.open_form,
            )
            for assignment in assignments.list_assignments():
                with st.container(border=True, gap="xsmall"):
                    _render_assignment(assignment, all_submissions)
    with class_column:
        _render_class(all_submissions)
        _render_archives()


def render_csv_button() -> None:
    export_csv = room_role.get_presenter().export_csv
    render_download_button("Download as CSV", export_csv, spreadsheet.FILE_NAME, "download-class")


def _render_assignment(assignment: Assignment, all_submissions: list[Submission]) -> None:
    """Render the summary of `assignment`. It has no name or mark, as it may be on a projector."""
    exercises = assignment.list_exercises()
    all_grades = [grades.compute_grade(assignment, exercises, x) for x in all_submissions]
    started = [grade for grade in all_grades if grade.done_count]
    finished_count = sum(grade.done_count == grade.item_count for grade in started)
    titles = [*assignment.lessons.values(), *assignment.challenges.values()]
    st.markdown(
        f"**{escape_markdown(assignment.title)}**  \n{homework_view.format_deadline(assignment)}"
        f"  \n{escape_markdown(' · '.join(titles))}"
    )
    st.caption(
        f"{len(started)} started, {finished_count} finished, "
        f"{sum(grade.late_count > 0 for grade in started)} with late work. Right answers are "
        + ("hidden from learners until the deadline." if assignment.is_hidden else "shown.")
    )
    if missing_titles := _list_missing_titles(assignment):
        st.warning(
            f"Learners cannot open {escape_markdown(', '.join(missing_titles))}, which is not "
            "offered now. Their work in it is kept."
        )
    with st.container(horizontal=True, gap="xsmall"):
        st.button(
            "Edit",
            f"edit-{assignment.id}",
            on_click=assignment_form.open_form,
            args=(assignment.id,),
        )
        render_confirmation(
            "Delete",
            "This erases the assignment, and every learner's answers and scores in it. Download "
            "the CSV first if you need them.",
            "Yes, erase it",
            f"delete-{assignment.id}",
            _capture_errors(partial(room_role.get_presenter().delete_assignment, assignment.id)),
        )


def _list_missing_titles(assignment: Assignment) -> list[str]:
    lessons, challenges = get_catalogue().lessons, challenge_catalogue.list_challenges()
    return [title for name, title in assignment.lessons.items() if name not in lessons] + [
        title for name, title in assignment.challenges.items() if name not in challenges
    ]


def _render_class(all_submissions: list[Submission]) -> None:
    st.subheader("The class", anchor=False)
    if unnamed_count := sum(not x.name for x in all_submissions):
        st.markdown(f"{unnamed_count} of {len(all_submissions)} gave no name.")
    st.caption(homework_notices.describe_retention())
    with st.container(horizontal=True, gap="xsmall"):
        render_csv_button()
        archive_count = len(archives.list_archives())  # New keys close and clear the form.
        with (
            st.popover("Archive the class", key=f"archive-popover-{archive_count}"),
            st.form(f"archive-form-{archive_count}", border=False, width=360),
        ):
            st.markdown(
                "The CSV is kept as it is now, and a new class begins with no assignments and no "
                "names. Late work no longer counts, and hidden answers are shown."
            )
            name_key = f"class-name-{archive_count}"
            st.text_input("This class's name", key=name_key, max_chars=limits.name_characters)
            st.form_submit_button(
                "Archive it",
                key=f"archive-class-{archive_count}",
                type="primary",
                on_click=_archive_class,
                args=(name_key, archive_count),
            )
    expander = st.expander("Names and recovery links", key="class-list", on_change="rerun")
    if expander.open:
        with expander:
            _render_learner_controls()
    else:
        st.session_state.pop(ISSUED_CODE_KEY, None)


def _render_learner_controls() -> None:
    """Render the learner picker, with the buttons that replace a link and remove a learner."""
    presenter = room_role.get_presenter()
    labels = {
        row.store.directory.name: " · ".join(
            filter(None, [row.submission.name, row.nickname, f"seed {row.seed}"])
        )
        for row in presenter.list_roster()
    }
    visitor_id = st.selectbox(
        "Learner",
        list(labels),
        None,
        format_func=lambda key: labels.get(key, ""),
        placeholder="Type a name or nickname",
        key="class-learner",
    )
    if not visitor_id:
        return
    store = Store.from_name(visitor_id)
    with st.container(horizontal=True, gap="xsmall"):
        render_confirmation(
            "New recovery link",
            "The old link stops working, and this learner is signed out of every browser until "
            "they open the new one. Their work is kept.",
            "Yes, replace it",
            "replace-link",
            partial(_replace_code, store),
        )
        render_confirmation(
            "Remove",
            "This erases the learner's name, and their answers and scores in all assignments.",
            "Yes, erase them",
            "remove-learner",
            _capture_errors(partial(presenter.remove_learner, store)),
        )
    issued_store, code = st.session_state.get(ISSUED_CODE_KEY, (None, ""))
    if issued_store == store:
        st.caption("Give this to that learner alone:")
        recovery_view.render_link(code)


def _render_archives() -> None:
    presenter, all_archives = room_role.get_presenter(), archives.list_archives()
    if all_archives:
        st.subheader("Archived classes", anchor=False)
    for archive_id, record, file_names in all_archives:
        date = deadlines.to_local_time(record.archived_at, assignment_form.get_default_time_zone())
        with st.container(border=True, gap="xsmall"):
            st.markdown(
                f"**{escape_markdown(record.title)}**  \n"
                f"Archived {date:%d %b %Y}. Learners: {record.learner_count}"
            )
            with st.container(horizontal=True, gap="xsmall"):
                for file_name in file_names:
                    render_download_button(
                        file_name,
                        partial(presenter.read_archived_file, archive_id, file_name),
                        make_file_name(f"{record.title} {file_name.removesuffix('.csv')}", ".csv"),
                        f"download-{archive_id}-{file_name}",
                    )
                render_confirmation(
                    "Delete",
                    "This erases the archived class, with its names, answers and CSV files.",
                    "Yes, erase it",
                    f"delete-{archive_id}",
                    _capture_errors(partial(presenter.delete_archive, archive_id)),
                )


@_capture_errors
def _archive_class(name_key: str, archive_count: int) -> None:
    if len(archives.list_archives()) <= archive_count:  # Not the second half of a double click.
        room_role.get_presenter().archive_class(st.session_state[name_key])


@_capture_errors
def _replace_code(store: Store) -> None:
    st.session_state[ISSUED_CODE_KEY] = store, room_role.get_presenter().replace_code(store)
