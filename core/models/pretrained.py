"""The pretrained networks that come from Hugging Face, and their download."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from ..common.downloads import ProgressCallback, get_download_directory, lock_download
from ..common.errors import LabError
from ..common.files import compute_sha256, move_file, remove_path

WEIGHTS_FILE_NAME, CONFIG_FILE_NAME = "model.safetensors", "config.json"
CONNECTION_TIMEOUT_SECONDS = 8


class HubFile(NamedTuple):
    """One file of a repository, at a pinned revision."""

    directory_name: str  # Inside the download directory.
    repository: str
    file_name: str
    revision: str
    size_bytes: int
    sha256: str

    @property
    def path(self) -> Path:
        return get_download_directory() / self.directory_name / self.file_name


# Only the `id2label` of this file is used.
IMAGENET_CLASSES = HubFile(
    "imagenet-classes",
    "microsoft/resnet-50",
    CONFIG_FILE_NAME,
    "34c2154c194f829b11125337b98c8f5f9965ff19",
    69_556,
    "a1be0f56d516d0b55f9844ce0fbfe5fb359195cba6c6c102d41ae6c202c84d5e",
)


class HubModel(NamedTuple):
    title: str
    weights: HubFile

    @property
    def files(self) -> tuple[HubFile, ...]:
        return IMAGENET_CLASSES, self.weights

    @property
    def download_size_bytes(self) -> int:
        return sum(file.size_bytes for file in self.files)

    @property
    def is_downloaded(self) -> bool:
        return all(file.path.is_file() for file in self.files)

    @property
    def credit(self) -> str:
        return (
            f"{self.title}, trained on ImageNet-1k by Ross Wightman "
            f"({self.weights.repository}, Apache-2.0)."
        )


HUB_MODELS = {
    "mobilenet-v2": HubModel(
        "MobileNetV2",
        HubFile(
            "mobilenet-v2",
            "timm/mobilenetv2_100.ra_in1k",
            WEIGHTS_FILE_NAME,
            "5afa12513b048c79b9147a5d210e9bdc50035481",
            14_184_144,
            "55ea4fb3a96010b933710ebf44fc965b070d5cd054d3f35e44f2d1320b4a714e",
        ),
    ),
    "resnet-18": HubModel(
        "ResNet-18",
        HubFile(
            "resnet-18",
            "timm/resnet18.a1_in1k",
            WEIGHTS_FILE_NAME,
            "491b427b45c94c7fb0e78b5474cc919aff584bbf",
            46_807_446,
            "80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612",
        ),
    ),
}


def get_hub_model_directory(name: str) -> Path:
    """Return the directory of the model `name`, which `load_model` accepts as a path."""
    return HUB_MODELS[name].weights.path.parent


def download_hub_model(name: str, on_progress: ProgressCallback | None = None) -> Path:
    """Download the missing or corrupt files of the model `name`, and return its directory."""
    download_files(name, HUB_MODELS[name].files, on_progress)
    return get_hub_model_directory(name)


def download_files(
    name: str, files: tuple[HubFile, ...], on_progress: ProgressCallback | None = None
) -> None:
    """Fetch each of `files` that is missing or corrupt. Errors refer to the model `name`."""
    done_bytes, reported_bytes, total_bytes = 0, 0, sum(file.size_bytes for file in files)

    def report_file_progress(file_bytes: int) -> None:
        nonlocal reported_bytes
        # The library may count one file twice: as received, and as written.
        reported_bytes = max(reported_bytes, done_bytes + file_bytes)
        if on_progress:
            on_progress(reported_bytes, total_bytes)

    for file in files:
        if compute_sha256(file.path) != file.sha256:
            with lock_download(file.directory_name):
                if compute_sha256(file.path) != file.sha256:
                    _fetch_file(name, file, report_file_progress)
        done_bytes += file.size_bytes


def _fetch_file(name: str, file: HubFile, on_progress: Callable[[int], None]) -> None:
    """Download `file` to a temporary path, verify it, and move it to its final path."""
    import huggingface_hub as hub  # These are slow to import.
    from huggingface_hub.utils import httpx  # type: ignore[attr-defined]
    from tqdm import tqdm

    class ProgressReporter(tqdm):  # type: ignore[misc]
        def __init__(self, **options: Any) -> None:
            super().__init__(**options | {"disable": True})

        def update(self, n: float | None = 1) -> None:
            self.n += n or 0
            on_progress(min(int(self.n), file.size_bytes))

    staging_directory = file.path.with_name(".incomplete")
    try:
        # Offline, this fails at once, whereas the download would retry for half a minute.
        hub.get_hf_file_metadata(
            hub.hf_hub_url(file.repository, file.file_name, revision=file.revision),
            token=False,
            timeout=CONNECTION_TIMEOUT_SECONDS,
        )
        on_progress(0)
        path = Path(
            hub.hf_hub_download(
                file.repository,
                file.file_name,
                revision=file.revision,
                local_dir=staging_directory,
                token=False,
                tqdm_class=ProgressReporter,
            )
        )
        if compute_sha256(path) != file.sha256:
            raise LabError(f"The download of {name} is corrupt: its checksum is wrong. Try again.")
        move_file(path, file.path)
    except (OSError, RuntimeError, httpx.HTTPError) as error:
        reason = (str(error).strip().splitlines() or [type(error).__name__])[0][:200]
        raise LabError(
            f"{name} needs {file.file_name} of {file.repository} from Hugging Face, and the "
            f"download failed ({reason}). Connect to the internet, or run `python -m core download "
            f"{name}` on a machine that is connected, and copy its download directory to "
            f"{get_download_directory()}."
        ) from None
    finally:
        remove_path(staging_directory)
