"""Select a visitor's eligible runs for a challenge."""

from ..storage.store import Store
from ..teaching.challenges import Challenge, ChallengeResult


def list_results(store: Store, challenge: Challenge) -> dict[str, ChallengeResult]:
    """Return the result of each eligible run, by run id.

    Uploaded runs are excluded, since their scores can be forged. So are runs on another stored
    dataset, which could have the same images and name with another split.
    """
    return {
        run: ChallengeResult.from_metadata(metadata)
        for run, metadata in store.runs.list_runs().items()
        if metadata
        and not challenge.find_run_violation(metadata)
        and store.runs.is_trained_locally_on(run, challenge.dataset.stored_id)
    }


def find_best_result(store: Store, challenge: Challenge) -> ChallengeResult | None:
    return min(list_results(store, challenge).values(), key=challenge.get_sort_key, default=None)
