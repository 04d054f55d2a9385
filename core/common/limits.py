"""Every limit and setting. The environment variable DIGIT_LAB_<NAME> overrides each one."""

from pathlib import Path

import platformdirs
from pydantic import Field, PositiveFloat, PositiveInt, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from . import machine
from .errors import LabError
from .validation import describe_invalid_value

MB = 2**20
# The defaults suit this much memory. With less, those that cost memory shrink in proportion.
REFERENCE_MEMORY_MB = 4096
SERVER_MB = 450  # Set aside for the dashboard itself.
_memory_fraction = min(1.0, machine.get_memory_mb() / REFERENCE_MEMORY_MB)
_available_mb = machine.get_memory_mb() - SERVER_MB


class Limits(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="DIGIT_LAB_", env_ignore_empty=True, frozen=True)

    shared: bool = True
    presenter_key: str = ""
    join_address: str = ""
    data_dir: Path = Field(default_factory=lambda: platformdirs.user_data_path("digit-lab"))
    persistent_disk: bool = False  # Whether `data_dir` survives a restart of the host.
    cache_dir: Path = Field(default_factory=lambda: platformdirs.user_cache_path("digit-lab"))
    download_dir: Path | None = None  # None is the subdirectory `downloads` of `cache_dir`.
    lessons_dir: Path | None = None
    cluster: str = ""
    workers: PositiveInt = max(1, min(machine.get_core_count(), machine.get_memory_mb() // 700))

    # For uploads, and for scoring, explanations, photos and datasets, over all visitors.
    memory_budget_mb: PositiveInt = max(160, min(2048, _available_mb // 2))

    picture_megapixels: PositiveInt = max(13, round(64 * _memory_fraction))
    picture_mb: PositiveInt = max(12, round(50 * _memory_fraction))
    digits_per_picture: PositiveInt = 1000
    pen_points: PositiveInt = 20_000
    drawings: PositiveInt = 1000
    class_cards: PositiveInt = 40
    recording_frames: PositiveInt = 100
    playground_points: PositiveInt = 200
    animation_frames: PositiveInt = max(24, round(64 * _memory_fraction))
    playground_epochs: PositiveInt = 3000
    note_characters: PositiveInt = 2000
    notes_per_minute: PositiveInt = 30

    lessons: PositiveInt = 100  # In `lessons_dir`, and again among the uploads.
    lesson_kb: PositiveInt = 200
    lesson_steps: PositiveInt = 40
    lesson_text_characters: PositiveInt = 4000

    data_upload_mb: PositiveInt = round(200 * _memory_fraction)
    # Loading takes twice this, while a run may be going.
    data_unpacked_mb: PositiveInt = max(60, min(1024, _available_mb // 4))
    uploads_mb: PositiveInt = max(75, min(2048, _available_mb // 4))
    data_examples: PositiveInt = 200_000
    data_classes: PositiveInt = 100

    layers: PositiveInt = 200  # Those inside residual blocks count too.
    residual_depth: PositiveInt = 4  # Of blocks inside blocks.
    # A run's checkpoints pass through the server, at several copies of each weight.
    parameters: PositiveInt = max(500_000, min(12_000_000, 3300 * _available_mb))
    working_memory_mb: PositiveInt = max(120, round(512 * _memory_fraction))

    # For opening a model, which takes three copies of each weight for a moment.
    model_parameters: PositiveInt = max(4_000_000, min(30_000_000, 10_000 * _available_mb))
    model_classes: PositiveInt = 2000
    input_side: PositiveInt = 320  # Of a network's input, in pixels.
    onnx_nodes: PositiveInt = 4000

    sweep_runs: PositiveInt = 100
    tsne_images: PositiveInt = 5000  # Its time and memory grow with the square of this.

    # These apply only on a shared server.
    run_minutes: PositiveFloat = 60
    task_timeout_seconds: PositiveFloat = 300
    absent_minutes: PositiveFloat = 10
    expiry_hours: PositiveFloat = 24
    queue_length: PositiveInt = 100
    runs_per_visitor: PositiveInt = 30
    visitor_mb: PositiveInt = 400
    disk_mb: PositiveInt = 5000

    # These apply only in a room.
    room_learners: PositiveInt = 300
    nickname_characters: PositiveInt = 24
    nicknames_per_minute: PositiveInt = 5
    recoveries_per_minute: PositiveInt = 10
    name_characters: PositiveInt = 80  # Of a learner's name, and of an assignment's title.
    assignments: PositiveInt = 100
    class_learners: PositiveInt = 2000
    wall_drawings: PositiveInt = 50
    wall_drawings_per_minute: PositiveInt = 30
    custom_challenges: PositiveInt = 50
    challenge_title_characters: PositiveInt = 60
    stored_polls: PositiveInt = 500
    poll_characters: PositiveInt = 500
    poll_choices: PositiveInt = 8
    poll_choice_characters: PositiveInt = 120


def _read_limits() -> Limits:
    """Read the settings from the environment. Raise LabError that names an invalid variable."""
    try:
        return Limits()
    except ValidationError as error:
        name = str(error.errors()[0]["loc"][0]).upper()
        raise LabError(f"DIGIT_LAB_{name}: {describe_invalid_value(error)}") from None


def reload_limits() -> None:
    """Reload the settings from the environment. Call only at start-up, after secrets load."""
    vars(limits).update(vars(_read_limits()))


limits = _read_limits()
