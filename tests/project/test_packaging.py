"""The package as people install it, run away from the checkout."""

import shutil
import site
import subprocess
import sys
import urllib.request

import pytest

from tests.support.programs import ROOT, environment
from tests.support.up import LINK, UP

SCRIPT = """
from queues import task

@task
def double(number):
    return 2 * number

if __name__ == "__main__":
    print("got", double.enqueue(21).wait(timeout=20))
"""


def call(*command, **options):
    return subprocess.run(
        list(map(str, command)), check=True, stdout=subprocess.PIPE, **options
    ).stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree as a git repository, so that changes count before they are committed."""
    copy = tmp_path_factory.mktemp("repository")
    listed = call("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in filter(None, listed.decode().split("\0")):
        if (ROOT / name).exists():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name, follow_symlinks=False)
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.com")
    for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "copy", "--no-gpg-sign"]):
        call("git", *identity, *command, cwd=copy)
    return copy


@pytest.mark.parametrize("source", ["wheel", "git URL"])
def test_an_installed_package_runs_up_in_an_empty_folder(source, repository, run, tmp_path):
    if source == "wheel":
        # This builds the wheel from the sdist, and so tries both.
        call(sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, repository)
        (package,) = tmp_path.glob("*.whl")
    else:
        package = f"git+file://{repository}"
    venv, work = tmp_path / "venv", tmp_path / "work"
    call(sys.executable, "-m", "venv", "--without-pip", venv)
    # The dependencies are those at hand. A folder named in a .pth file brings none of its own
    # .pth files, and so not the checkout.
    (packages,) = venv.glob("lib/*/site-packages")
    (packages / "dependencies.pth").write_text(site.getsitepackages()[0])
    python = venv / "bin/python"
    call(
        python,
        "-m",
        "pip",
        "install",
        "-qI",
        "--no-deps",
        "--no-build-isolation",
        package,
        cwd=venv,
    )
    work.mkdir()
    assert str(packages) in call(python, "-c", "import queues; print(queues)", cwd=work).decode()

    (work / "tasks.py").write_text(SCRIPT)
    up = run(venv / "bin/jobsite", *UP[UP.index("up") :], cwd=work, env=environment())
    link, url = up.expect(LINK, timeout=90).group(0, 1)
    run(python, "tasks.py", cwd=work, env=environment()).expect("got 42")
    browser = urllib.request.build_opener(urllib.request.HTTPCookieProcessor())
    assert b"default" in browser.open(link).read()
    assert browser.open(f"{url}/static/queues/console.css").status == 200
