"""Installs the live tests' missing programs from conda-forge into .tools, and names those it cannot."""

import ctypes.util
import shutil
import subprocess
import sys

from tests.live.processes import ROOT, find_program

# Each package, with the names that its program may have.
CONDA_FORGE = {
    "etcd": ("etcd",),
    "kubernetes-server": ("kube-apiserver",),
    "kubernetes-client": ("kubectl",),
    "kubernetes-helm": ("helm",),
    "docker-compose": ("docker-compose",),
    "prometheus": ("prometheus",),
    "redis-server": ("redis-server",),
    "postgresql": ("initdb",),
    "poppler": ("pdftoppm",),
}
DEBIAN = {
    "chromium": ("chromium", "chromium-browser", "google-chrome"),
    "prometheus-alertmanager": ("prometheus-alertmanager", "alertmanager"),
    "git": ("git",),
}


def missing(packages):
    absent = []
    for package, names in packages.items():
        try:
            find_program(*names)
        except FileNotFoundError:
            absent.append(package)
    return absent


def main():
    tools = ROOT / ".tools"
    if (wanted := missing(CONDA_FORGE)) and shutil.which("micromamba"):
        print(f"Installing {', '.join(wanted)} from conda-forge into .tools.", flush=True)
        action = "install" if (tools / "conda-meta").is_dir() else "create"
        options = ["--yes", "--quiet", "--prefix", tools, "--override-channels", "--channel", "conda-forge"]
        subprocess.run(["micromamba", action, *options, *wanted], check=False)
    problems = []
    if wanted := missing(CONDA_FORGE):
        problems.append(f"{', '.join(wanted)}: put them on PATH, or install micromamba to get them from conda-forge")
    if wanted := missing(DEBIAN) + ([] if ctypes.util.find_library("pangoft2-1.0") else ["libpangoft2-1.0-0"]):
        problems.append(f"system packages. On Debian: apt-get install {' '.join(wanted)}")
    if problems:
        lines = [f"The live tests need {problem}" for problem in problems]
        sys.exit("\n".join([*lines, "To run those that need none of this: .venv/bin/pytest -m live FILE"]))


if __name__ == "__main__":
    main()
