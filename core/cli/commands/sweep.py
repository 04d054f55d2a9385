"""`sweep`: a progress bar, and one line of JSON for each run as it ends."""

import json
import signal
from argparse import Namespace
from contextlib import ExitStack

from ...common.errors import LabError
from ...jobs.sweep_runner import run_sweep
from ...training.arguments import resolve_core_count
from ...training.sweep import Sweep
from .train import load_inputs


def run(options: Namespace) -> int:
    """Run the sweep, and print a JSON line for each run. Return 1 if any run failed."""
    vary = {name.strip(): values for name, _, values in (x.partition("=") for x in options.vary)}
    if len(vary) < len(options.vary):
        raise LabError(
            "Name each setting once, with all its values: --vary learning_rate=0.001,0.01"
        )
    cores = options.cores if options.cores is None else resolve_core_count(options.cores, "--cores")
    recipe, data, base, head = load_inputs(options)
    sweep = Sweep.from_user_input(recipe, vary, options.seeds)
    rows = run_sweep(
        sweep,
        data,
        base,
        head=head,
        out=options.out,
        force=options.force,
        cluster=options.cluster,
        cores=cores,
    )
    failed = False
    with ExitStack() as stack:
        # SIGTERM cleans up as Ctrl+C does.
        previous_handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
        stack.callback(signal.signal, signal.SIGTERM, previous_handler)
        stack.callback(rows.close)
        for row in rows:
            failed |= "error" in row
            print(json.dumps(row), flush=True)
    return int(failed)
