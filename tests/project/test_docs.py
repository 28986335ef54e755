"""The manual's Python samples run, each page's as one program, against a real worker."""

import ast
import re
import sys

import pytest

from tests.support.programs import JOBSITE, ROOT, environment

RUNNABLE = ["README.md", "docs/tasks.md", "docs/scheduling.md"]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def samples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def declarations(source):
    """What a worker has to import of a sample: all but the statements that use the tasks."""
    kept = (ast.Import, ast.ImportFrom, ast.FunctionDef, ast.AsyncFunctionDef)
    return "\n".join(ast.unparse(each) for each in ast.parse(source).body if isinstance(each, kept))


@pytest.mark.parametrize("page", RUNNABLE)
def test_a_pages_samples_run(page, store, run, tmp_path):
    source = "\n".join(samples(ROOT / page))
    assert source
    for name, text in (("worker", declarations(source)), ("producer", source)):
        (tmp_path / name).mkdir()
        (tmp_path / name / "sample.py").write_text(text)
    env = environment(
        JOBSITE_REDIS_URL=store.settings.redis_url, JOBSITE_PREFIX=store.settings.prefix
    )
    run(*JOBSITE, "worker", "--import", "sample", cwd=tmp_path / "worker", env=env).expect(
        "is ready"
    )
    producer = run(sys.executable, "sample.py", cwd=tmp_path / "producer", env=env)
    assert producer.wait() == 0, producer.output


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)(?:#([^)]*))?\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            slugs = [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
            assert anchor in slugs, f"{target}#{anchor}"
