"""Training from a base model: transfer learning and fine-tuning, and the recipe that results."""

from functools import partial

import streamlit as st

from core.common.errors import LabError
from core.models.metadata import Head
from core.models.model import PRETRAINED, Model
from core.models.pretrained import HUB_MODELS
from core.nn.layer import format_shape
from core.recipes.presets import TRANSFER_PRESET
from core.recipes.recipe import Recipe, find_head_index
from core.training.head import HeadDecision, select_model_head
from core.training.transfer import build_transfer_recipe, select_input_shape

from ...components.controls import render_number_input
from ...components.downloads import ensure_resource_downloaded
from ...components.model_picker import render_model_picker
from ...session import visitor
from ...session.binding import bind_widget
from ...session.tasks import memoize_in_session
from ...session.text import capture_errors, escape_markdown
from ..draw.state import DrawState
from .state import TRAINING_DRAFT, TrainState, get_dataset, get_dataset_id

FINE_TUNING = "Fine-tuning"
HEADS: dict[str, Head | None] = {"Automatic": None, "Keep classes": "extend", "New head": "new"}
FROZEN_LAYERS_HELP = (
    "How many layers, from the input on, keep their weights. They need no backward pass, so "
    "training is faster. A residual block counts as one."
)


def get_base_model_id() -> str | None:
    """Return the ID of the base model, if any. The model may have been deleted."""
    return TrainState.get().base_model_id


def find_base_model() -> Model | None:
    """Return the base model, or None if there is none or it is not available. Never download."""
    model_id = get_base_model_id() or ""
    if model_id in HUB_MODELS:
        is_available = st.session_state.get("loaded-base") == model_id
    else:
        is_available = bool(model_id) and model_id in visitor.list_models()
    return visitor.get_store().runs.load_run(model_id) if is_available else None


def require_base_model() -> Model:
    """Return the base model. Raise LabError if it is missing or has not been downloaded."""
    if base := find_base_model():
        return base
    if (model_id := get_base_model_id()) in HUB_MODELS:
        raise LabError(f"{model_id} has not been downloaded. Choose another base model.")
    raise LabError(f"The model to fine-tune {visitor.NOT_FOUND_REASON}. Choose another.")


def download_base_model() -> None:
    """Download the base model if necessary and load it, showing a progress bar."""
    if (model_id := get_base_model_id()) and model_id in HUB_MODELS:
        note = "The shipped models and your own runs still work as a base."
        is_loaded = ensure_resource_downloaded(model_id, "base", note)
        st.session_state["loaded-base"] = model_id if is_loaded else None


def get_requested_head() -> Head | None:
    """Return the requested head, or None to infer it from the dataset."""
    return TrainState.get().head


def get_head_decision(base: Model) -> HeadDecision:
    """Return whether fine-tuning `base` on the selected dataset extends or replaces its head."""
    return select_model_head(base, get_dataset(), get_requested_head())


def get_recipe() -> Recipe:
    """Return the active recipe: `transfer` if it is selected, or else the draft recipe."""
    state = TrainState.get()
    if not state.is_transfer:
        return TRAINING_DRAFT.recipe
    recipe = TRAINING_DRAFT.recipe  # A placeholder while the base is missing.
    if base := find_base_model():
        build = partial(build_transfer_recipe, base, get_dataset())
        recipe = memoize_in_session("transfer", (state.base_model_id, get_dataset_id()), build)
    return recipe.replace(**state.transfer_changes) if state.transfer_changes else recipe


@capture_errors(TRAINING_DRAFT.name)
def _change_transfer_settings(settings: dict[str, object]) -> None:
    validated = get_recipe().replace(**settings).model_dump(include=set(settings))
    TrainState.update(transfer_changes=TrainState.get().transfer_changes | validated)


def update_settings(**settings: object) -> None:
    """Apply `settings` to the recipe of `get_recipe`."""
    if TrainState.get().is_transfer:
        _change_transfer_settings(settings)
    else:
        TRAINING_DRAFT.update_settings(**settings)


def enable_transfer() -> None:
    TrainState.update(**dict(TrainState.get().replace(head=None).enable_transfer()))


def render_recipe_picker() -> None:
    """Render the preset picker, including `transfer`, the only preset that needs a base model."""

    def handle_selection(name: str) -> None:
        if name == TRANSFER_PRESET:
            enable_transfer()
        elif name != FINE_TUNING:
            _set_fine_tuning(is_enabled=False)

    state, options = TrainState.get(), [TRANSFER_PRESET]
    if state.base_model_id and not state.is_transfer:
        options.append(FINE_TUNING)
    selected = options[-1] if state.base_model_id else None
    help_text = "Transfer learning reuses a trained network, and needs only a few photos."
    TRAINING_DRAFT.render_preset_picker(options, selected, handle_selection, help_text)


def render_base_controls() -> None:
    """Render the base model picker and the input for the frozen layer count."""
    with st.container(key="base-controls", horizontal=True, wrap=False):
        render_model_picker(
            "Base model",
            "base",
            TrainState,
            "base_model_id",
            visitor.list_models(),
            None,
            include_hub_models=True,
            help="The trained network to start from. mobilenet-v2 and resnet-18 know photos.",
        )
        if base := find_base_model():
            count = get_recipe().frozen_layer_count
            render_number_input(
                "Frozen layers",
                min_value=0,
                max_value=max(find_head_index(base.network.plans), count),
                help=f"{FROZEN_LAYERS_HELP} With fewer, lower the learning rate too.",
                width=140,
                **bind_widget("base-frozen", count, _set_frozen_layer_count),
            )


def describe_trainable_layers(base: Model) -> str:
    """Return Markdown that describes which layers of `base` the next run trains."""
    decision = get_head_decision(base)
    if not (TrainState.get().is_transfer and decision.head == "new"):
        return f"{decision.describe()} You can change that under Network."
    frozen_count, data = get_recipe().frozen_layer_count, get_dataset()
    return (
        f"{frozen_count} of the {len(base.network.layers)} layers of "
        f"{escape_markdown(base.card.name)} stay frozen. A new head learns {len(data.classes)} "
        f"classes from images of {format_shape(select_input_shape(base.card, data.shape)[:2])}."
    )


def render_network_panel() -> None:
    """Render the transfer explanation, head picker and attribution instead of the layer editor."""
    if TrainState.get().is_transfer:
        st.markdown(
            "**Transfer learning** reuses the features that the base model has learned. Its frozen "
            "layers turn each image into features, and only the layers after them are trained, so "
            "a few dozen images of each class can be enough. Add yours under Data."
        )
    else:
        st.info(
            "Fine-tuning keeps the model's own layers. If it keeps its classes too, it uses a tenth"
            " of this learning rate so that it forgets less. Turn it off under Data to edit the "
            "layers."
        )
    _render_head_picker()
    if (base := find_base_model()) and base.credit:
        st.caption(escape_markdown(base.credit))


def render_fine_tuning_controls() -> None:
    st.toggle(
        "Fine-tune a model",
        help="Start from what a model has already learned, instead of from random weights.",
        **bind_widget("fine-tune", bool(get_base_model_id()), _set_fine_tuning),
    )
    with st.container():
        if get_base_model_id():
            _render_head_picker()


def _render_head_picker() -> None:
    label = next(label for label, head in HEADS.items() if head == get_requested_head())
    st.radio(
        "Head",
        HEADS,
        horizontal=True,
        help="The head is the output layer. Keep the model's classes and add to them if"
        " your images are more of the same task. For another task, train a new head.",
        **bind_widget("head-label", label, lambda new: TrainState.update(head=HEADS[new])),
    )


def _set_fine_tuning(is_enabled: bool) -> None:
    """Enable or disable fine-tuning. The initial base model is the one selected on Draw."""
    draw_model_id = DrawState.get().model_id
    is_known = draw_model_id in HUB_MODELS or draw_model_id in visitor.list_models()
    default = draw_model_id if is_known else PRETRAINED[0]
    TrainState.update(base_model_id=default if is_enabled else None, head=None)


def _set_frozen_layer_count(count: int) -> None:
    update_settings(frozen_layer_count=count)
