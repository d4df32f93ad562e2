from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from decisions.cluster.pods import Pod, PodTemplate
from decisions.cluster.process import ContainerState, ContainerStatus, Process, StateDetail
from decisions.sources.kubernetes.api import ApiError
from decisions.sources.kubernetes.log import CLUSTER_AUTOSCALER, follow_log
from decisions.sources.snapshot import LogCursor
from tests.sources.container_log import ContainerLog


class Follower:
    def __init__(self):
        self.now = datetime(2026, 12, 31, 23, 59, 50, tzinfo=UTC)
        self.log = ContainerLog(lambda: self.now)
        self.cursor = LogCursor()

    @property
    def last_stamp(self):
        return self.cursor.positions["uid"].stamp

    def get(self, path, query):
        status, text = self.log.answer(query)
        if status != 200:
            raise ApiError(status, text)
        return text.encode()

    def read(self, restarts=None, started=None):
        state = ContainerState(running=StateDetail(started_at=started))
        status = ContainerStatus(restart_count=self.log.restarts if restarts is None else restarts, state=state)
        pod = Pod("ca", PodTemplate("kube-system"), "uid", process=Process("main", status=status))
        reading = follow_log(self, CLUSTER_AUTOSCALER, pod, [pod], self.cursor, self.now)
        self.cursor = reading.cursor
        messages = None if reading.records is None else [record.message for record in reading.records]
        return messages, [gap.text for gap in reading.gaps]


@pytest.fixture
def follower():
    return Follower()


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.sampled_from(["write"] * 4 + ["read"] * 3 + ["wait", "restart", "rotate"]), max_size=25))
def test_no_line_is_read_twice_or_lost_without_a_gap(steps):
    follower, written, read = Follower(), [], []
    follower.log.write("first")
    follower.read()
    missed_after = 0
    for number, step in enumerate([*steps, "read"]):
        follower.now += timedelta(seconds=20 if step == "wait" else 0.001)
        if step == "write":
            written.append(f"line {number}")
            follower.log.write(written[-1])
        elif step == "read":
            messages, gaps = follower.read()
            assert gaps or messages == written[missed_after:]
            missed_after = len(written)
            read += messages
        elif step == "restart":
            follower.log.restart()
        # A file that comes and goes between two reads leaves no trace.
        elif step == "rotate" and any(line.startswith(follower.last_stamp) for _, line in follower.log.current):
            follower.log.rotate()
    assert read == [line for line in written if line in read]


def test_equal_lines_in_one_instant_are_all_read_once(follower):
    follower.log.write("same", "same")
    assert follower.read() == (["same", "same"], [])
    follower.log.write("same")
    assert follower.read() == (["same"], [])
    assert follower.read() == ([], [])


def test_a_node_clock_that_steps_back_a_little_loses_nothing(follower):
    follower.log.write("before")
    follower.read()
    follower.now -= timedelta(seconds=3)
    follower.log.write("after")
    assert follower.read() == (["after"], [])


def test_a_restart_that_the_pod_does_not_show_yet_is_no_gap(follower):
    follower.log.write("one")
    follower.read()
    follower.log.write("two")
    follower.log.restart()
    follower.log.write("three")
    assert follower.read(restarts=0) == (["two", "three"], [])
    assert follower.read() == ([], [])


def test_the_first_read_has_the_last_words_of_a_crash_loop_once(follower):
    follower.log.write("fatal")
    follower.log.restart()
    follower.log.current = follower.log.previous
    assert follower.read() == (["fatal"], [])


def test_two_restarts_between_reads_are_a_gap(follower):
    follower.log.write("one")
    follower.read()
    for message in ("two", "three"):
        follower.now += timedelta(seconds=1)
        follower.log.restart()
        follower.log.write(message)
    messages, [gap] = follower.read()
    assert messages == ["two", "three"]
    assert "restarted 2 times, and some of its log after 23:59:50 UTC is gone" in gap


def test_a_rotation_after_a_restart_is_a_gap(follower):
    follower.log.write("one")
    follower.read()
    follower.log.restart()
    started, follower.now = follower.now, follower.now + timedelta(hours=2)
    follower.log.write("much later")
    messages, gaps = follower.read(started=started)
    assert (messages, len(gaps)) == (["much later"], 1)


def test_a_half_written_line_waits_for_its_end(follower):
    follower.log.write("one", "two and more")
    at, whole = follower.log.current[-1]
    follower.log.current[-1] = (at, whole[:-10])
    assert follower.read() == (["one"], [])
    follower.log.current[-1] = (at, whole)
    assert follower.read() == (["two and more"], [])


def test_a_kubelets_apology_is_not_a_log(follower):
    follower.log.current = [(follower.now, "unable to retrieve container logs for containerd://abc")]
    messages, [gap] = follower.read()
    assert messages is None
    assert "unable to retrieve container logs" in gap
