"""Installed away from the checkout, plain `runsheets` serves the bundled example."""

import re
import shutil
import site
import subprocess
import sys
import urllib.request

import pytest

from tests.support import PROJECT
from tests.web.serving import free_port


def run(*command, **options):
    return subprocess.run(
        list(map(str, command)), check=True, stdout=subprocess.PIPE, text=True, **options
    ).stdout


@pytest.fixture
def repository(tmp_path):
    """A git repository of the sources as they are now, committed or not."""
    source = tmp_path / "source"
    for name in ("runsheets", "examples"):
        shutil.copytree(PROJECT / name, source / name)
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(PROJECT / name, source)
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    for command in (["init", "-q"], ["add", "."], [*identity, "commit", "-qm", "Test"]):
        run("git", *command, cwd=source)
    return source


@pytest.mark.parametrize("way", ["wheel", "git"])
def test_an_installed_copy_serves_hello(repository, tmp_path, monkeypatch, way):
    pip, offline = [sys.executable, "-m", "pip", "-q"], ["--no-deps", "--no-build-isolation", "--no-index"]
    source, target = f"git+{repository.as_uri()}", tmp_path / "installed"
    if way == "wheel":
        run(*pip, "wheel", *offline, "-w", tmp_path / "dist", repository)
        (source,) = (tmp_path / "dist").iterdir()
    run(*pip, "install", *offline, "--target", target, source)
    shutil.rmtree(repository)
    assert (target / "runsheets" / "py.typed").exists()

    monkeypatch.setenv("RUNSHEETS_PORT", str(free_port()))
    # Without `site`, the dependencies are found and the checkout's editable install is not.
    monkeypatch.setenv("PYTHONPATH", ":".join([str(target), *site.getsitepackages()]))
    command = [sys.executable, "-S", target / "bin" / "runsheets", "-e", "on-call", "-w", "a test", "-q"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as server:
        try:
            links = (re.search(r"Open (http://\S+)/\?token=(\w+)", line) for line in server.stdout)
            base, token = next(filter(None, links)).groups()
            opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            opener.addheaders = [("X-Runsheets-Token", token)]
            with opener.open(base) as answer:
                page = answer.read().decode()
            assert "Hello, runsheets" in page
            for asset in set(re.findall(r'"(/static/[^"]+)"', page)) or ["/no-assets"]:
                opener.open(base + asset).close()
        finally:
            server.terminate()
    assert server.returncode == 0
