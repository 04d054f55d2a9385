"""Markup and view data for a model's prediction. Nothing here uses Streamlit."""

from collections.abc import Collection, Sequence
from html import escape

from core.handwriting.line_network import OTHER
from core.models.model import Model

from ..server.tabs import Json
from .network_view import describe_view, get_diagram_for_model
from .recognition import HandwritingInput, RecognitionResult

ANSWER_KEYS = "prediction", "second-prediction"


def describe_predictions(results: Sequence[RecognitionResult | None], placeholder: str) -> Json:
    """Return the markup of each model's prediction, or else of `placeholder` (HTML)."""
    answers = "".join(
        _format_prediction(result, key, is_named=len(results) > 1)
        for result, key in zip(results, ANSWER_KEYS, strict=False)
        if result
    )
    return {"markup": answers or f"<p>{placeholder}</p>"}


def format_announcement(result: RecognitionResult | None) -> str:
    """Return the prediction as a sentence for screen readers, or "" if there is none."""
    if not result:
        return ""
    return f"It reads {', '.join(result.reading.rows)}. {' '.join(_describe_confidence(result))}"


def describe_network(
    key: str,
    model: Model,
    writing: HandwritingInput | None,
    result: RecognitionResult | None,
    opened_steps: Collection[int],
    height_fraction: float = 1,
) -> Json:
    """Return the data of the network view `key`, with a frame for the recognised digit."""
    diagram, frames = get_diagram_for_model(model), []
    if writing and result:
        # Hover details are omitted until the pen lifts, which keeps the frames small.
        frame = diagram.compute_frame(
            model.network,
            result.selected_prediction.input,
            sums=writing.is_finished,
            opened=opened_steps,
            values=result.layer_values,
        )
        frames = [frame.packed]
    return describe_view(key, diagram, frames, height_fraction)


def _format_prediction(result: RecognitionResult, key: str, *, is_named: bool) -> str:
    """Return the HTML of one model's recognised text and confidence."""
    rows = result.reading.rows
    text = "<br>".join(map(escape, rows))
    style = "sheet" if len(rows) > 2 else "long" if len(text) > 3 else ""
    confidence, warning = _describe_confidence(result)
    name = f"<b>{escape(result.model.card.name)}</b><br>" * is_named
    return (
        f'<div class="reading st-key-{key}"><div class="answer {style}">{text}</div> '
        f"<small>{name}{confidence} <em>{warning}</em></small></div>"
    )


def _describe_confidence(result: RecognitionResult) -> tuple[str, str]:
    """Return the confidence text and the uncertainty warning. Either may be empty."""
    predictions = result.reading.predictions
    uncertain_count = sum(not prediction.is_confident for prediction in predictions)
    if result.reading.unread:
        return "", "Not sure: the marked writing could not be read"
    if len(predictions) == 1:
        confidence = f"{result.selected_prediction.confidence:.1%} confident"
        return ("", f"Not sure ({confidence})") if uncertain_count else (confidence, "")
    if OTHER in result.reading.labels:
        return "", f"Not sure: {OTHER} stands for other writing"
    warning = f"Not sure of {uncertain_count} of these {len(predictions)}"
    return "", warning if uncertain_count else ""
