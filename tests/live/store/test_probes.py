"""`whyscale probe` against a real worker and beat."""

import os
import signal
import sys
import time

from tests.live.processes import Process, wait_until
from tests.live.stack import Stack
from tests.live.store.test_processes import processes_of

# A worker whose jobs never return, and enough of them to take every thread.
HANGS = """
import sys, threading
from dashboard.celery import app
from dashboard.processes import worker
from decisions.services import tick
from decisions.tasks import work

tick.WORK["hang"] = threading.Event().wait
worker.end_with_parent = lambda: None
for _ in range(int(sys.argv[2])):
    work.apply_async(["hang"], queue="collect")
worker.main("collect", sys.argv[1])
"""


def probe(stack, folder):
    result = stack.run("probe", folder, "--max-age", 8)
    return result.returncode, result.stdout


def is_touched_again(*files):
    began = time.time()
    return wait_until(lambda: all(file.exists() and file.stat().st_mtime > began for file in files), "progress")


def test_a_frozen_process_fails_its_probe_and_a_broker_that_is_down_fails_none(database_url, redis, tmp_path):
    marks = [tmp_path / name for name in ("worker/collect.alive", "worker/deliver.alive", "beat/beat.alive")]
    with Stack.fleet(database_url, redis.url) as stack:
        assert probe(stack, tmp_path / "beat")[0] == 1
        beat = stack.start("beat", "--probe-dir", tmp_path / "beat", ready=marks[2].exists)
        worker = stack.start("worker", "--probe-dir", tmp_path / "worker")
        wait_until(lambda: stack.query("SELECT 1 FROM decisions_periodictask"), "a tick")
        assert is_touched_again(*marks)
        assert probe(stack, tmp_path / "worker") == (0, "Working: collect, deliver.\n")
        assert probe(stack, tmp_path / "beat") == (0, "Working: beat.\n")

        redis.stop()
        assert all(is_touched_again(*marks) for _ in range(3))
        redis.start()
        due = stack.query("SELECT max(due_at) FROM decisions_periodictask WHERE name = 'check-collection'")
        wait_until(
            lambda: stack.query("SELECT max(due_at) FROM decisions_periodictask WHERE name = 'check-collection'") > due
        )
        assert is_touched_again(*marks)

        [collector] = [pid for pid, command in processes_of(worker).items() if "worker collect" in command]
        for pid in (collector, beat.pid):
            os.kill(pid, signal.SIGSTOP)
        wait_until(lambda: probe(stack, tmp_path / "beat")[0] == probe(stack, tmp_path / "worker")[0] == 1, every=2)
        assert probe(stack, tmp_path / "worker")[1].startswith("collect has made no progress for")


def test_a_worker_fails_its_probe_once_every_thread_hangs(database_url, redis, tmp_path):
    mark = tmp_path / "collect.alive"
    with Stack.fleet(database_url, redis.url) as stack:
        worker = Process([sys.executable, "-c", HANGS, mark, 19], mark.exists, env=stack.environment)
        stack.processes.append(stack.enter_context(worker))
        assert is_touched_again(mark) and is_touched_again(mark)
        one_more = "from dashboard.celery import app; app.send_task('whyscale.work', ['hang'])"
        with Process([sys.executable, "-c", one_more], env=stack.environment):
            wait_until(lambda: probe(stack, tmp_path)[0] == 1, "the probe to fail", every=2)
