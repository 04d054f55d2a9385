"""The page configuration and the navigation."""

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from ..components import figure_export, files
from ..server.assets import PAGES_DIRECTORY
from ..server.preloading import wait_for_image_libraries
from ..session import binding, deferral, lesson, live, navigation, notices, visitor
from ..session.context import get_context
from ..session.embedding import is_embedded
from ..session.inline_components import mount_inline_component, read_asset
from ..session.text import catch_and_render_errors, render_error
from . import clicks, embedded, lesson_bar, setup_persistence, share, theme, workshop
from .page_table import PAGES, get_heading, list_page_names


def create_page_groups() -> dict[str, list[st.Page]]:
    """Create the available Streamlit pages, keyed by their navigation group."""
    groups: dict[str, list[st.Page]] = {}
    for name in list_page_names():
        title, icon, _, group = PAGES[name]
        script = PAGES_DIRECTORY / f"{name}.py"
        page = st.Page(script, title=title, icon=icon, default=name == "home")
        groups.setdefault(group, []).append(page)
    return groups


def run_current_page() -> None:
    """Configure the app, identify the visitor and run the selected page."""
    st.set_page_config(page_icon=read_asset("shell/logo.svg"), layout="wide")
    st.logo(str(PAGES_DIRECTORY / "shell/logo.svg"), size="large")
    theme.apply_theme()
    current_page = st.navigation(create_page_groups(), position="top")
    st.set_page_config(page_title=f"{current_page.title} · Digit Lab")
    binding.begin_rerun()
    with st.container(key="unseen"):
        is_known = visitor.identify_visitor()
        start_container, end_container = st.container(), st.container()
    if not is_known:
        return
    try:
        with catch_and_render_errors():
            embedded.detect_embed_mode()
            visitor.render_storage_warning()
            _render_page(current_page, start_container)
    except Exception:
        clicks.acknowledge_rerun(end_container)
        raise  # Streamlit logs its traceback, and tells the visitor without the details.
    with end_container:
        files.mount_downloads()
        deferral.register_fragment()
        if is_embedded():
            embedded.mount_frame_fitter()
        if lesson.get_current_step():
            mount_inline_component("shell/lock", None, "lock-keys")
    figure_export.publish_figures()
    share.register_share_call()
    live.end_rerun()
    clicks.acknowledge_rerun(end_container)


def _render_page(current: st.Page, hidden_container: DeltaGenerator) -> None:
    """Apply any navigation, run the page's script, and save its state to the URL and disk."""
    page_name = current.url_path or "home"
    if page_name != "home":
        wait_for_image_libraries()
    navigation.apply_navigation(PAGES[page_name].state_type)
    if is_embedded():
        embedded.prepare_embedded_page()
    else:
        setup_persistence.restore_setup()
    files.apply_finished_uploads()
    is_visible = lesson.open_step()
    with hidden_container:
        navigation.mount_navigation()
    if not is_visible:
        return
    if not is_embedded():
        workshop.render_workshop_bar(page_name)
    with st.empty():
        if errors := get_context().link_errors:
            render_error(" ".join([*errors, "The default is used instead."]))
    with catch_and_render_errors():
        if (step := lesson.get_current_step()) and lesson.is_page_hidden(step):
            lesson_bar.render_lesson_bar(step, get_heading(page_name))
        else:
            current.run()
    navigation.write_url()
    if not is_embedded():
        setup_persistence.save_setup()
        setup_persistence.render_corrupt_files()
    notices.render_toasts()
