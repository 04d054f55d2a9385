"""A finished run's scores and what they mean, as Train and Results both show them."""

import streamlit as st

from core.models.metadata import Metrics, ModelMetadata
from core.teaching.diagnosis import (
    compute_confidence_interval,
    describe_majority_baseline,
    diagnose_run,
    format_recall,
)

from ..session.text import escape_markdown, format_duration
from .figures import render_table

OUTCOMES = {
    "finished": "Finished",
    "stopped": "Stopped",
    "diverged": "Diverged",
    "timed_out": "Stopped at this server's time limit",
    "abandoned": "Stopped while you were away",
}
RECALL_HELP = (
    "A class's recall is the fraction of its test images that the model predicts correctly."
)
MAX_INLINE_CLASSES = 12  # More are listed in a table that scrolls.
RECALL_TABLE_REMS = 8


def render_summary_metrics(metadata: ModelMetadata) -> None:
    """Render a run's test accuracy, validation accuracy and training time."""
    phase = metadata.last_phase
    with st.container(horizontal=True):
        if phase.test:
            low, high = compute_confidence_interval(phase.test)
            help_text = (
                f"The final report, on {phase.test.count:,} images that it never trained on. The "
                "range is the 95% confidence interval: differences within it may be luck."
            )
            value, interval = f"{phase.test.accuracy:.2%}", f"{low:.2%} to {high:.2%}"
            st.metric("Test accuracy", value, interval, "off", help=help_text, delta_arrow="off")
        if phase.validation:
            help_text = (
                "On other images that it never trained on. Choose between runs by this: picking "
                "the best of many test scores would pick the luckiest."
            )
            st.metric("Validation accuracy", f"{phase.validation.accuracy:.2%}", help=help_text)
        if len(metadata.stages) > 1:
            help_text = (
                f"With its earlier training. The last run took "
                f"{format_duration(phase.train_seconds)}."
            )
            st.metric("Time in all", format_duration(metadata.seconds), help=help_text)
        else:
            st.metric("Training time", format_duration(metadata.seconds))
    with st.container(gap="xsmall"):
        if test := phase.unbalanced_test:
            render_class_balance(test)
        for note in phase.notes:
            st.caption(escape_markdown(note))


def render_class_balance(test: Metrics) -> None:
    """Render the majority-class baseline of `test`, and per-class recall in ascending order."""
    st.markdown(escape_markdown(describe_majority_baseline(test)))
    by_recall = sorted(test.classes, key=lambda score: (score.recall is None, score.recall))
    if len(by_recall) <= MAX_INLINE_CLASSES:
        recalls = " · ".join(
            f"**{escape_markdown(x.name)}**: {format_recall(x)}" for x in by_recall
        )
        st.markdown(f"Test recall of {recalls}", help=RECALL_HELP)
    else:
        rows = [{"Class": x.name, "Test recall": format_recall(x)} for x in by_recall]
        render_table(rows, RECALL_TABLE_REMS)


def render_run_diagnostics(metadata: ModelMetadata) -> None:
    """Render the effects of further training, learning rate changes and the run's diagnoses."""
    phase, changes = metadata.last_phase, []
    if phase.test_before and phase.test:
        changes.append(
            f"on its test images from {phase.test_before.accuracy:.1%} to"
            f" **{phase.test.accuracy:.1%}**"
        )
    if phase.original_test:
        before, after = (score.accuracy for score in phase.original_test)
        changes.append(f"on its original test set from {before:.1%} to **{after:.1%}**")
    if phase.head == "new":
        st.markdown(
            f"Fine-tuning trained a **new head** for {len(metadata.classes)} classes, in place"
            " of the base model's."
        )
    if changes:
        st.markdown(f"Training further took its accuracy {', and '.join(changes)}.")
    for epoch, learning_rate in metadata.rate_changes[-3:]:
        st.caption(f"The learning rate was changed to {learning_rate:g} at epoch {epoch:.2f}.")
    for title, advice in diagnose_run(metadata):
        st.info(f"**{title}.** {advice}", icon=":material/lightbulb:")
