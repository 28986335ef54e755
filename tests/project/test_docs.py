"""The manual's Python samples run, each page's as one program, against a real worker."""

import ast
import contextlib
import re
import sys

import django
import pytest

from tests.reporting.servers import Endpoint
from tests.support.programs import JOBSITE, ROOT, environment

RUNNABLE = [
    "README.md",
    *(f"docs/{name}.md" for name in ("tasks", "scheduling", "notifications", "reports")),
]
# Their samples need Django to be set up.
IN_A_PROJECT = [
    "docs/yerbie.md",
    pytest.param(
        "docs/django-tasks.md",
        marks=pytest.mark.skipif(django.VERSION < (6,), reason="django.tasks came with Django 6"),
    ),
]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def samples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def declarations(source):
    """What a worker has to import of a sample: all but the statements that use the tasks."""
    kept = (ast.Import, ast.ImportFrom, ast.FunctionDef, ast.AsyncFunctionDef)
    return "\n".join(ast.unparse(each) for each in ast.parse(source).body if isinstance(each, kept))


@pytest.fixture
def hook():
    with contextlib.closing(Endpoint()) as endpoint:
        yield endpoint.url


def sample_environment(store, **variables):
    return environment(
        JOBSITE_REDIS_URL=store.settings.redis_url,
        JOBSITE_PREFIX=store.settings.prefix,
        **variables,
    )


@pytest.mark.parametrize("page", RUNNABLE)
def test_a_pages_samples_run(page, store, run, tmp_path, hook):
    source = "\n".join(samples(ROOT / page))
    assert source
    for name, text in (("worker", declarations(source)), ("producer", source)):
        (tmp_path / name).mkdir()
        (tmp_path / name / "sample.py").write_text(text)
    env = sample_environment(store, SLACK_URL=hook, HOOK_URL=hook, HOOK_SECRET="s" * 16)
    run(*JOBSITE, "worker", "--import", "sample", cwd=tmp_path / "worker", env=env).expect(
        "is ready"
    )
    producer = run(sys.executable, "sample.py", cwd=tmp_path / "producer", env=env)
    assert producer.wait() == 0, producer.output


@pytest.mark.parametrize("page", IN_A_PROJECT)
def test_a_pages_samples_run_in_a_project(page, store, run, tmp_path):
    blocks = samples(ROOT / page)
    settings = [each for each in blocks if re.match(r"[A-Z]+ = ", each)]
    apps = 'INSTALLED_APPS = ["django.contrib.auth", "django.contrib.contenttypes", "queues"]'
    (tmp_path / "settings.py").write_text("\n".join([apps, *settings[:1]]))
    code = [each for each in blocks if each not in settings]
    (tmp_path / "sample.py").write_text("\n".join(["import django; django.setup()", *code]))
    env = sample_environment(store, DJANGO_SETTINGS_MODULE="settings")
    program = run(sys.executable, "-c", "import sample", cwd=tmp_path, env=env)
    assert program.wait() == 0, program.output


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)(?:#([^)]*))?\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            slugs = [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
            assert anchor in slugs, f"{target}#{anchor}"
