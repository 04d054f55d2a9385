"""`download`: fetch named models and datasets, so that using them needs no network."""

import json
import sys
from argparse import Namespace

from ...common.downloads import display_download_progress, get_download_directory
from ...common.errors import LabError
from ...data.named_datasets import NAMED_DATASETS, load_named_dataset
from ...models.pretrained import HUB_MODELS, download_hub_model


def run(options: Namespace) -> int:
    """Download each named dataset or model, and print a JSON line. Return 1 if any failed."""
    valid_names, status = [*HUB_MODELS, *NAMED_DATASETS], 0
    if unknown := [name for name in options.names if name not in valid_names]:
        raise LabError(f"There is no download {unknown[0]}. Name any of {', '.join(valid_names)}.")
    for name in dict.fromkeys(options.names):
        download = download_hub_model if name in HUB_MODELS else load_named_dataset
        try:
            with display_download_progress(name) as on_progress:
                download(name, on_progress)
            print(json.dumps({"name": name, "download_directory": str(get_download_directory())}))
        except LabError as error:
            print(error, file=sys.stderr)
            status = 1
    return status
