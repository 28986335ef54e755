"""The manual against the product: its samples run, and its tables, commands and links are true."""

import ast
import contextlib
import re
import sys
from datetime import timedelta

import django
import msgspec
import pytest
from django.core.management import get_commands, load_command_class

from queues import conf
from tests.reporting.servers import Endpoint
from tests.support import manual
from tests.support.manual import samples
from tests.support.programs import JOBSITE, ROOT, environment
from tests.support.projects import Project

# Each page's samples are one program, which runs against a real worker.
RUNNABLE = [
    "README.md",
    *(f"docs/{name}.md" for name in ("tasks", "scheduling", "notifications", "reports")),
]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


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
    source = "\n".join(samples(page))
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


@pytest.fixture
def project(tmp_path, store):
    project = Project(tmp_path, store)
    project.python("manage.py", "startapp", "catalog")
    project.add("settings", "INSTALLED_APPS += ['catalog']")
    return project


def add_to_files(project, blocks):
    for each in filter(manual.file_of, blocks):
        manual.add_to_its_file(project.folder, each)


def start_python(run, project, *arguments):
    env = project.env | {"DJANGO_SETTINGS_MODULE": "shop.settings"}
    return run(sys.executable, *arguments, cwd=project.folder, env=env)


def test_the_yerbie_pages_samples_run(project, run):
    source = "\n".join(["import django; django.setup()", *samples("docs/yerbie.md")])
    program = start_python(run, project, "-c", source)
    assert program.wait() == 0, program.output


def test_the_django_pages_samples_run(project, run):
    blocks = samples("docs/django.md")
    # The page itself installs the app.
    project.add("settings", "INSTALLED_APPS.remove('queues')")
    has_tasks = django.VERSION >= (6,)
    add_to_files(project, blocks if has_tasks else blocks[:3])
    check = start_python(run, project, "manage.py", "check", "--fail-level", "WARNING")
    assert check.wait() == 0, check.output
    if has_tasks:
        start_python(run, project, "manage.py", "worker").expect("is ready")
    using_tasks = [each for each in blocks if has_tasks and not manual.file_of(each)]
    program = start_python(run, project, "-c", "\n".join(["import shop.asgi", *using_tasks]))
    assert program.wait() == 0, program.output


@pytest.mark.parametrize(
    ("command", "summary"),
    [
        (["manage.py", "test", "catalog.tests"], "Ran 1 test"),
        (["-m", "pytest", "catalog/test_welcome.py"], "1 passed"),
    ],
)
def test_the_testing_pages_tests_pass(project, run, command, summary):
    add_to_files(project, samples("docs/testing.md"))
    tests = start_python(run, project, *command)
    assert tests.wait(60) == 0, tests.output
    assert summary in tests.output


def test_the_settings_page_has_a_valid_sample_and_every_setting():
    (sample,) = samples("docs/settings.md")
    exec(sample, names := {})
    assert conf.load(names["JOBSITE"]).keep_finished == timedelta(days=30).total_seconds()

    text = (ROOT / "docs/settings.md").read_text()
    listed = dict(re.findall(r"^\| `(?!JOBSITE_)([A-Z_]+)` \| (.*?) \|", text, re.MULTILINE))
    defaults = {each.encode_name: each.default for each in msgspec.structs.fields(conf.Settings)}
    assert listed.keys() == defaults.keys()
    units = {"": 1, "hours": 3600, "days": 24 * 3600, "MiB": 2**20}
    for name, default in defaults.items():
        if isinstance(default, int | float):
            number, _, unit = listed[name].replace(",", "").partition(" ")
            assert float(number) * units[unit] == default, name


@pytest.mark.parametrize("page", ["README.md", "docs/workers.md", "docs/deploying.md"])
def test_commands_exist_and_take_the_options_that_a_page_gives(page):
    text = (ROOT / page).read_text()
    found = re.findall(r"(?:^|`)(?:jobsite|python manage\.py) (\w[^`#\n]*)", text, re.MULTILINE)
    assert found
    for name, *arguments in map(str.split, found):
        command = load_command_class(get_commands()[name], name)
        command.create_parser("jobsite", name).parse_args(arguments)


def test_each_guarantee_names_tests_that_exist():
    sources = [path for path in ROOT.glob("tests/*/test_*.py") if path.parent.name != "faults"]
    names = " ".join(
        name
        for path in sources
        for name in (path.stem, *re.findall(r"def (test_\w+)", path.read_text()))
    )
    cells = re.findall(r"\| `([\w ]+)` \|$", (ROOT / "docs/guarantees.md").read_text(), re.M)
    assert cells
    assert [word for cell in cells for word in cell.split(" or ") if word not in names] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)(?:#([^)]*))?\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            # A comment in a sample is no heading.
            prose = re.sub(r"(?ms)^```.*?^```", "", linked.read_text())
            headings = re.findall(r"^#+ (.*)", prose, re.MULTILINE)
            slugs = [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
            assert anchor in slugs, f"{target}#{anchor}"


def test_the_readme_leads_to_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [
        page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name}" not in readme
    ] == []
