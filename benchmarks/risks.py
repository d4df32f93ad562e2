"""`whyscale check` on the irregular cluster with HPAs, against its `explain` and Python's `json.load` of the file.

All are whole processes. Each figure is CPU time, and the median of --repeat runs.
"""

import argparse
import json
import subprocess
import tempfile

from benchmarks.explain import ROOT, compile_packages, explain, json_load, medians
from benchmarks.explain_mixed import write_cluster


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=1000, help="with as many pending pods")
    parser.add_argument("--hpas", type=int, default=300)
    parser.add_argument("--repeat", type=int, default=3)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    compile_packages()
    with tempfile.TemporaryDirectory() as folder:
        files = write_cluster(folder, arguments.nodes, arguments.seed, arguments.hpas)
        check = ["check" if word == "explain" else word for word in explain(*files)]
        risks = json.loads(subprocess.run(check, stdout=subprocess.PIPE, cwd=ROOT).stdout)["risks"]
        base, explained, ours = medians([json_load(files[0]), explain(*files), check], arguments.repeat)
    verified = sum(any(fix["verified"] for fix in risk["fixes"]) for risk in risks)
    print(
        f"{arguments.nodes:,} nodes and {arguments.hpas} HPAs: {ours.cpu:.2f} s and {ours.memory:.0f} MB; "
        f"{ours.cpu / explained.cpu:.1f} times explain ({explained.cpu:.2f} s), "
        f"{ours.cpu / base.cpu:.1f} times json.load ({base.cpu:.2f} s); "
        f"{len(risks)} risks, {verified} with a verified fix"
    )


if __name__ == "__main__":
    main()
