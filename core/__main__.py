"""The command line. Each command imports what it needs, so that --help answers at once."""

import argparse
import atexit
import gc
import keyword
import os
import sys
from importlib import import_module
from io import TextIOWrapper
from pathlib import Path

from .common.errors import LabError
from .common.processes import ONE_THREAD


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="digit-lab", description="Learn how neural networks see. Alone, opens the dashboard."
    )
    parser.add_argument(
        "--port", type=int, help="the dashboard's port (default: 8501 or the next free)"
    )
    commands = parser.add_subparsers(dest="command", title="commands")

    workshop = commands.add_parser("workshop", help="serve the dashboard to a room")
    workshop.add_argument("--port", type=int, default=argparse.SUPPRESS)

    train = commands.add_parser("train", help="train a network and print its scores as JSON")
    _add_training_options(train)
    train.add_argument("--out", type=Path, metavar="FILE", help="save the model here")
    train.add_argument("--resume", action="store_true", help="continue from FILE's checkpoint")

    sweep = commands.add_parser("sweep", help="train once for each value and print a JSON line")
    sweep.add_argument(
        "--vary",
        action="append",
        required=True,
        metavar="NAME=A,B,C",
        help="once or twice: a setting such as learning_rate, activation or layer1.filters",
    )
    sweep.add_argument("--seeds", type=int, default=1, metavar="N", help="runs for each value")
    sweep.add_argument(
        "--out", type=Path, metavar="DIRECTORY", help="save the models and a CSV here"
    )
    sweep.add_argument("--cluster", default="", metavar="ADDRESS", help="of a Dask scheduler")
    _add_training_options(sweep)

    classify = commands.add_parser("classify", help="read images and print a JSON line for each")
    classify.add_argument("images", nargs="+", metavar="IMAGE")
    classify.add_argument(
        "--model", default="handwriting-cnn", metavar="NAME_OR_FILE", help="default: %(default)s"
    )

    predict = commands.add_parser("predict", help="label each image or row of a dataset, as CSV")
    predict.add_argument("model", metavar="MODEL", help="a pretrained model's name, or a file")
    predict.add_argument("data", type=Path, metavar="DATA", help="a path or a name, as for --data")
    predict.add_argument("--out", type=Path, metavar="FILE.csv", help="default: standard output")
    predict.add_argument("--labels", metavar="WHERE", help="a table's label column: first or last")
    predict.add_argument(
        "--transpose", action=argparse.BooleanOptionalAction, help="default: inferred"
    )

    export = commands.add_parser("export", help="write a model out as ONNX or for PyTorch")
    export.add_argument("model", metavar="MODEL", help="a pretrained model's name, or a file")
    export.add_argument("file", type=Path, metavar="FILE", help="ending in .onnx or .py")

    importer = commands.add_parser("import", help="save an ONNX network as a model file")
    importer.add_argument("model", metavar="MODEL", help="an ONNX file, or a pretrained model")
    importer.add_argument("file", type=Path, metavar="FILE", help="such as mine.safetensors")
    importer.add_argument(
        "--handwriting",
        action=argparse.BooleanOptionalAction,
        dest="model_handwriting",
        help="whether it takes images that are cropped and centred like MNIST (default: inferred)",
    )

    download = commands.add_parser("download", help="fetch models and datasets, for use offline")
    download.add_argument("names", nargs="+", metavar="NAME", help="such as mobilenet-v2, cifar-10")

    check = commands.add_parser("check-lessons", help="report the mistakes in lesson files")
    check.add_argument("directory", type=Path, metavar="DIRECTORY", help="or one .toml file")

    for command in train, sweep, classify, predict, export, importer:
        _add_import_options(command)
    for command in train, sweep, predict, export, importer:
        command.add_argument("--force", action="store_true", help="overwrite existing output files")
    return parser


def _add_import_options(command: argparse.ArgumentParser) -> None:
    options = command.add_argument_group("an ONNX model")
    options.add_argument(
        "--scaling",
        metavar="NAME",
        help="the input that it expects: 0..1 (the default), 0..255, -1..1, mnist or imagenet",
    )
    for name in "mean", "std":
        options.add_argument(
            f"--{name}",
            type=lambda text: text.split(","),
            metavar="X[,Y,Z]",
            help="instead of --scaling, for pixels from 0 to 1",
        )
    options.add_argument("--class-names", metavar="NAMES", help="as in cat,dog, or a file")
    options.add_argument("--input-size", type=int, metavar="N", help="if it takes any size")


def _add_training_options(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "recipe", metavar="RECIPE", help="a preset, such as quick-cnn, or a JSON file"
    )
    command.add_argument("--seed", type=int, metavar="N", help="instead of the recipe's seed")
    command.add_argument("--epochs", type=int, metavar="N", help="instead of the recipe's epochs")
    command.add_argument("--cores", type=int, metavar="N", help="default: all")
    command.add_argument(
        "--start-from", metavar="MODEL", help="fine-tune this model, with its layers"
    )
    command.add_argument(
        "--head",
        choices=("extend", "new"),
        help="keep that model's classes, or replace them (default: the data decides)",
    )
    data_options = command.add_argument_group("your own data")
    data_options.add_argument(
        "--data",
        type=Path,
        metavar="PATH",
        help="fashion-mnist, cifar-10, or a directory, zip, IDX, CSV or .npz",
    )
    data_options.add_argument("--size", type=int, metavar="N", help="resize the images to N by N")
    data_options.add_argument(
        "--colour", action=argparse.BooleanOptionalAction, help="default: as they are"
    )
    data_options.add_argument(
        "--handwriting", action="store_const", const=True, help="crop and centre them like MNIST"
    )
    data_options.add_argument("--with-mnist", action="store_true", help="mix them with MNIST")
    data_options.add_argument(
        "--labels", metavar="WHERE", help="such as folder2, name1, last or a heading"
    )
    data_options.add_argument(
        "--test", metavar="NAME", help="the directory or file that is the test set"
    )
    data_options.add_argument(
        "--transpose", action=argparse.BooleanOptionalAction, help="default: inferred"
    )
    data_options.add_argument(
        "--skip-unused",
        action="store_const",
        const=True,
        help="load the data although some of its images or label files cannot be used",
    )


def main(arguments: list[str] | None = None) -> int:
    """Run the command in `arguments`, and return its exit status."""
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # A Windows code page lacks many characters.
    options = build_parser().parse_args(arguments)
    if "numpy" not in sys.modules:  # On macOS, BLAS can be held to one thread only before it loads.
        os.environ.update(ONE_THREAD)
    atexit.register(gc.freeze)  # Skips 0.1 seconds of garbage collection at exit.
    try:
        if options.command not in {None, "workshop"}:
            module = options.command.replace("-", "_") + "_" * keyword.iskeyword(options.command)
            return int(import_module(f".cli.commands.{module}", __package__).run(options))
        from .cli.launch import serve_dashboard

        return serve_dashboard(options.port, workshop=options.command == "workshop")
    except LabError as error:
        print(error, file=sys.stderr)
        return 1
    except KeyboardInterrupt, BrokenPipeError:
        return 130


if __name__ == "__main__":
    sys.exit(main())
