"""The replayable previews of a training run: its embedding map and its network view."""

from collections.abc import Callable

from core.jobs.status import RunStatus
from core.models.model import Model
from core.visualization.preview import Preview, Scene, Snapshot

from ...components.figure_export import register_figure
from ...components.network_view import describe_view, mount_view
from ...server.tabs import Json, Updates
from ...session import live, visitor
from ...session.modules import mount_module

MAP, VIEW = "replay", "learning-network"


def describe_preview(run: RunStatus) -> Updates:
    """Return updates that list the run's snapshots. The browser fetches each once to replay it."""
    return {
        MAP: {"names": list(_index_preview_parts(run)), "view": VIEW, "live": run.active},
        VIEW: describe_view(VIEW, (run.preview or Preview()).scene),
    }


def mount_embedding_map(run: RunStatus, updates: Updates) -> None:
    """Mount the embedding map. It is empty until the first snapshot, so the layout is stable."""
    get_run = _create_status_getter(run)

    def get_preview_payloads(names: list[str]) -> Json:
        parts = _index_preview_parts(get_run())
        requested_names = (name for name in parts if name in names)
        return {
            "parts": {name: parts[name].model_dump(exclude={"packed"}) for name in requested_names}
        }

    live.register_call("snapshots", list[str], get_preview_payloads)
    mount_module("features/train/replay", updates[MAP], MAP)


def mount_network(run: RunStatus, updates: Updates, load_model: Callable[[], Model] | None) -> None:
    """Mount the network view, which gets its frames from the embedding map's script.

    `load_model` is None until the run has been saved.
    """
    get_run = _create_status_getter(run)
    mount_view(VIEW, updates[VIEW], lambda: (get_run().preview or Preview()).scene, load_model)
    register_figure([MAP, VIEW], "A network learns")


def _create_status_getter(run: RunStatus) -> Callable[[], RunStatus]:
    """Return a function that returns the latest status of `run`."""
    scheduler, store = visitor.get_scheduler(), visitor.get_store()
    return lambda: job.runs[0] if (job := scheduler.get_status(store)) else run


def _index_preview_parts(run: RunStatus) -> dict[str, Scene | Snapshot]:
    """Return the run's scene and snapshots, by the names under which the browser fetches them."""
    preview = run.preview or Preview()
    scene: dict[str, Scene | Snapshot] = {run.id: preview.scene} if preview.scene else {}
    return scene | {f"{run.id} {snapshot.done}": snapshot for snapshot in preview.snapshots}
