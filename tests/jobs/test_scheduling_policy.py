from core.jobs.planning import plan_job
from core.jobs.scheduling_policy import build_queue
from core.storage.store import Store
from tests.support.helpers import TINY_RECIPE


def make_waiting_job(visitor, since, seconds):
    job = plan_job(Store.from_token(visitor), visitor, TINY_RECIPE)
    job.since, job.runs[0].estimate = since, seconds
    return job


def test_queue_orders_presenter_then_one_short_job_then_longest_wait():
    jobs = [
        make_waiting_job("long", since=0, seconds=500),
        make_waiting_job("short", since=100, seconds=5),
        make_waiting_job("later", since=101, seconds=5),
        make_waiting_job("recent", since=90, seconds=500),
        make_waiting_job("presenter", since=200, seconds=500),
    ]
    queue = build_queue(jobs, presenters=[Store.from_token("presenter")])
    assert [job.name for job in queue] == ["presenter", "short", "long", "later", "recent"]
