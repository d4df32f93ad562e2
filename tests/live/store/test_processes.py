"""`serve` and `demo` as a user runs them."""

import html
import os
import signal
import subprocess

import urllib3

from dashboard.demo_index import demo_index
from tests.live.processes import answers, free_port, wait_until
from tests.live.stack import Stack


def processes_of(server):
    """The commands of the server and all that it started, by process id."""
    table = subprocess.check_output(["ps", "-A", "-ww", "-o", "pgid=,pid=,stat=,args="], text=True)
    rows = (line.split(None, 3) for line in table.splitlines())
    return {int(pid): command for group, pid, state, command in rows if int(group) == server.pid and state[0] != "Z"}


def collections(stack):
    return sum(count for (count,) in stack.query("SELECT collections FROM decisions_cluster"))


def test_a_dead_child_is_replaced_and_none_outlives_serve(control_plane, one_machine):
    server = one_machine.serve("--interval", 1)
    before = wait_until(lambda: collections(one_machine), "a collection")
    [scheduler] = [pid for pid, command in processes_of(server).items() if command.endswith(".scheduler")]
    os.kill(scheduler, signal.SIGKILL)
    wait_until(lambda: collections(one_machine) > before + 1, "collection to resume")

    busy = one_machine.run("serve", "--port", server.port)
    assert (busy.returncode, busy.stderr) == (
        2,
        f"whyscale: Port {server.port} is in use. Choose another with --port.\n",
    )

    second = one_machine.run("serve", "--port", free_port())
    assert (second.returncode, "Another `whyscale serve`" in second.stderr) == (2, True)

    os.kill(server.pid, signal.SIGKILL)
    wait_until(lambda: not processes_of(server), "the children to end", timeout=20)
    assert not answers(f"{server.url}/healthz")


def test_with_no_context_serve_shows_the_demo_and_builds_it_once():
    with Stack() as stack:
        server = stack.serve()
        assert "There is no kube context" in server.output

        def missing():
            first_page = html.unescape(urllib3.request("GET", server.url).data.decode())
            return [entry for entry in demo_index().values() if entry.title not in first_page]

        assert not any(entry.lead for entry in missing())
        wait_until(lambda: not missing(), "the other recordings to be listed", timeout=120)
        assert stack.query("SELECT name FROM decisions_cluster") == []

        os.killpg(server.pid, signal.SIGINT)
        wait_until(lambda: not processes_of(server), "Ctrl-C to end everything", timeout=20)
        assert "Traceback" not in server.output
        assert "Building" in server.output
        assert "Building" not in stack.serve(command="demo").output
