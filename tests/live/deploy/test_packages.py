"""Each way to install, run outside the checkout. Dependencies are borrowed from this environment, for speed."""

import re
import shlex
import shutil
import sys
import sysconfig
import venv

import pytest
import urllib3

from tests.live.deploy.containers import dockerfile, output_of
from tests.live.processes import ROOT, Process, answers, free_port, wait_until
from tests.live.stack import Stack


def wheel_from_the_sdist(folder):
    output_of(sys.executable, "-m", "build", "--outdir", folder, ROOT)
    return list(folder.glob("*.whl"))


def git_url(folder):
    return [f"git+{ROOT.as_uri()}"]


def the_dockerfiles_steps(folder):
    admitted = {line[1:] for line in (ROOT / ".dockerignore").read_text().splitlines() if line.startswith("!")}
    for line in dockerfile("COPY"):
        *sources, target = line.split()
        if not line.startswith("--from"):
            assert admitted >= set(sources)
            for source in sources:
                copy = shutil.copytree if (ROOT / source).is_dir() else shutil.copy
                copy(ROOT / source, folder / target)
    [install] = [line for line in dockerfile("RUN") if "pip install" in line]
    return shlex.split(install)[2:]


@pytest.fixture(scope="module")
def stack():
    """Shared, so that the same sources build the demo once."""
    with pytest.MonkeyPatch.context() as patch:
        # A checkout on this path would be imported instead of the installed package.
        patch.delenv("PYTHONPATH", raising=False)
        with Stack() as shared:
            yield shared


@pytest.mark.parametrize("source", [wheel_from_the_sdist, git_url, the_dockerfiles_steps])
def test_the_demo_is_served(source, stack, tmp_path):
    folder, home = tmp_path / "source", tmp_path / "venv"
    folder.mkdir()
    venv.create(home, symlinks=True)
    python = home / "bin/python"
    output_of(sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", *source(folder), cwd=folder)
    shutil.rmtree(folder)
    [packages] = home.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    origin = output_of(python, "-c", "import decisions; print(decisions.__file__)", cwd=home)
    assert origin.startswith(str(packages))

    port = free_port()
    url = f"http://127.0.0.1:{port}"
    with Process(
        [home / "bin/whyscale", "demo", "--port", port], lambda: answers(f"{url}/readyz"), env=stack.environment
    ):

        def page():
            return urllib3.request("GET", url, timeout=60).data.decode()

        # The demo answers before all of its recordings are stored.
        wait_until(lambda: "spread-overshoot" in page(), "the demo's recordings", timeout=180, every=1)
        assets = re.findall(r'"(/static/[^"]+)"', page())
        assert any(".css" in asset for asset in assets)
        assert [asset for asset in assets if not answers(url + asset)] == []
