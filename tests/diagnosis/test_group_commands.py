import os
import subprocess

import pytest

from tests.cases.scoring import RECORDINGS, answer


@pytest.mark.parametrize("name", ["multi-zone-group", "weighted-instances"])
@pytest.mark.parametrize(("present", "is_set"), [(1, True), (9, False)])
def test_a_command_that_adds_a_node_never_shrinks_a_group_that_has_grown(tmp_path, name, present, is_set):
    stand_in = tmp_path / "aws"
    stand_in.write_text(f'#!/bin/sh\ncase "$2" in describe-*) echo {present};; *) echo "$@";; esac\n')
    stand_in.chmod(0o755)
    (workload,) = answer(RECORDINGS / name)["workloads"]
    (command,) = (fix["command"] for fix in workload["fixes"] if "--desired-capacity" in (fix["command"] or ""))
    path = f"{tmp_path}{os.pathsep}{os.defpath}"
    done = subprocess.run(["/bin/sh", "-c", command], env={"PATH": path}, capture_output=True, text=True, check=False)
    assert ("--desired-capacity" in done.stdout, done.stderr) == (is_set, "")
