"""Runs for the local visitor's store, made from a pretrained model without training."""

from dataclasses import replace

from core.models.model import load_model
from core.storage.store import Store

MODEL_FILE = load_model("mlp-128-64").copy_with_name("mine").to_bytes()


def make_run_id(index):
    """Return an id that sorts by `index`, before any id of a run trained in the test."""
    return f"{index:013}-00000000"


def make_model(name, metadata_fields=None, **phase_fields):
    """Copy a pretrained model, overriding fields of its metadata and its training phase."""
    model = load_model("mlp-128-64")
    stages = (model.card.last_phase.model_copy(update=phase_fields),)
    metadata = model.card.model_copy(
        update={"name": name, "stages": stages} | (metadata_fields or {})
    )
    return replace(model, card=metadata)


def save_run(index, name, metadata_fields=None, **phase_fields):
    """Save the model created by `make_model` in the local store and return its run id."""
    content = make_model(name, metadata_fields, **phase_fields).to_bytes()
    return Store.from_token("").runs.add_run(content, make_run_id(index))
