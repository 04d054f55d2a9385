"""A learner's report: one HTML file that needs no server, script or network."""

import time
from functools import partial
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, urlencode

from ...common.markup import create_template_environment
from ...data import mnist
from ...models import tables
from ...models.metadata import ModelMetadata
from ...models.model import PRETRAINED, list_model_names, load_model
from ...models.phases import find_base
from ...storage.store import Store
from ...teaching.course import get_catalogue
from ...teaching.diagnosis import list_score_notes
from ...teaching.experiments import EXPERIMENTS
from ...teaching.progress import CourseProgress
from ...training.fine_tuning import from_fine_tuning_recipe
from ...training.sweep import format_setting_value, to_standard_name
from ...training.sweep_results import SweepRecord, group_by_combination
from ..answer_visibility import compute_visible_score, is_answer_visible
from ..challenge_catalogue import list_challenges
from ..challenge_entries import find_best_result
from .chart import Chart

MAX_NAME_LENGTH = 80
LOCAL_APP_URL = "http://localhost:8501"  # Where `make run` serves.
_templates = create_template_environment(Path(__file__).parent)


class RunSection(NamedTuple):
    """The template's data for one run."""

    card: ModelMetadata
    chart: Chart
    settings: dict[str, str]
    phases: list[dict[str, str]]
    train_url: str  # The Train page, configured to reproduce the run.
    prerequisites: list[str]  # Conditions that the URL cannot encode.

    @property
    def score_notes(self) -> list[str]:
        return list_score_notes(self.card.last_phase)

    @property
    def recipe_url(self) -> str:
        return f"data:application/json,{quote(self.card.last_phase.recipe.model_dump_json())}"


class SweepRow(NamedTuple):
    values: list[str]
    mean_accuracy: float | None  # On validation.
    runs: list[RunSection]  # One for each seed.


class SweepSection(NamedTuple):
    """The template's data for one sweep or experiment."""

    name: str
    outcome: str
    settings: list[str]  # The names of the varied settings.
    rows: list[SweepRow]
    notes: list[str]


def render_report(store: Store, name: str, app_url: str) -> str:
    """Render the visitor's report as HTML. `app_url` is this server's base URL."""
    metadata_by_id = {run: metadata for run, metadata in store.runs.list_runs().items() if metadata}
    known_metadata = metadata_by_id | {model: load_model(model).card for model in PRETRAINED}
    sections = {
        run: _build_run_section(store, run, known_metadata) for run in reversed(metadata_by_id)
    }
    sweep_records = [record for _, record in sorted(store.runs.list_sweeps().items())]
    sweep_run_ids = {run for record in sweep_records for run in record.runs}
    progress, catalogue = CourseProgress.load(store.directory), get_catalogue()
    return _templates.get_template("report.html.jinja").render(
        name=name.strip()[:MAX_NAME_LENGTH],
        date=time.strftime("%Y-%m-%d"),
        app=app_url.rstrip("/"),
        local_app=LOCAL_APP_URL,
        offered_count=len(catalogue.lessons),
        lessons=(catalogue.lessons | catalogue.all_lessons).values(),  # Withheld ones come last.
        progress=progress,
        score=compute_visible_score(store, progress),
        is_answer_visible=partial(is_answer_visible, store),
        best_results=[
            (x, best) for x in list_challenges().values() if (best := find_best_result(store, x))
        ],
        run_count=len(sections),
        runs=[section for run, section in sections.items() if run not in sweep_run_ids],
        sweeps=[
            _build_sweep_section(record, sections)
            for record in sweep_records
            if record.runs.keys() & sections
        ],
    )


def _build_sweep_section(record: SweepRecord, sections: dict[str, RunSection]) -> SweepSection:
    """Group the remaining runs of a sweep into a row for each combination of values."""
    results = record.list_results({run: section.card for run, section in sections.items()})
    rows = [
        SweepRow(
            values=list(map(format_setting_value, values)),
            mean_accuracy=cell.mean if cell.scores else None,
            runs=[sections[x.run] for x in results if tuple(x.values.values()) == values],
        )
        for values, cell in group_by_combination(results, "Validation accuracy").items()
    ]
    notes = [note for result in results for note in sections[result.run].prerequisites]
    if record.count_finished_runs(results) == len(record.runs):
        notes[:0] = (x.takeaway for x in EXPERIMENTS.values() if x.sweep == record.sweep)
    settings = [to_standard_name(name).replace("_", " ") for name in record.sweep.vary]
    outcome = record.describe_outcome(results)
    return SweepSection(record.name, outcome, settings, rows, list(dict.fromkeys(notes)))


def _build_run_section(
    store: Store, run: str, metadata_by_id: dict[str, ModelMetadata]
) -> RunSection:
    """Collect a run's chart, settings, and the link and notes that reproduce it."""
    metadata, phase = metadata_by_id[run], metadata_by_id[run].last_phase
    query_params, prerequisites = {"recipe": phase.recipe.to_link()}, []
    if phase.data != mnist.NAME:
        prerequisites.append(f"It needs the dataset “{phase.data}”.")
        if data := store.datasets.find_phase_dataset(store.runs.load_run(run), phase):
            query_params["data"] = data
    if len(metadata.stages) > 1:
        query_params["recipe"] = from_fine_tuning_recipe(phase.recipe, phase.head).to_link()
        query_params["head"] = phase.head
        if base := find_base(metadata, len(metadata.stages) - 1, metadata_by_id):
            query_params["base"] = base
        if base not in list_model_names():
            base_description = (
                f"the run “{metadata_by_id[base].name}”"
                if base
                else "a model that is no longer here"
            )
            prerequisites.append(f"It goes on from {base_description}.")
    prerequisites += [
        f"Change the learning rate to {r:g} at epoch {at:.2f}." for at, r in phase.rate_changes
    ]
    if phase.outcome not in {"finished", "diverged"}:
        prerequisites.append(f"It was stopped at epoch {phase.curve[-1].epoch:.2f}.")
    if len(metadata.stages) > 1:
        prerequisites.insert(
            0, f"The links repeat phase {len(metadata.stages)}, with its epochs counted from 0."
        )
    return RunSection(
        metadata,
        Chart.from_history(metadata.curve),
        tables.describe_settings(metadata, metadata_by_id),
        tables.list_phases(metadata, metadata_by_id),
        f"train?{urlencode(query_params)}",
        prerequisites,
    )
