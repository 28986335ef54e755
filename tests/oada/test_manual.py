"""The samples of docs/oada.md and docs/oada-server.md, as they stand in the pages."""

import contextlib
import shlex

import httpx
import pytest

from queues.core.services import Server
from tests.oada.trees import Tree, today
from tests.reporting.servers import Endpoint
from tests.support import manual
from tests.support.install_node import PROGRAMS, node_or_skip
from tests.support.programs import JOBSITE, ROOT, environment
from tests.support.projects import Project
from tests.support.waiting import eventually, free_port

SERVICES, SERVER = "docs/oada.md", "docs/oada-server.md"


def commands(page):
    """The arguments after `jobsite`."""
    lines = "".join(manual.samples(page, "sh")).splitlines()
    return [shlex.split(line.removeprefix("jobsite"), comments=True) for line in lines]


@pytest.fixture
def slack():
    with contextlib.closing(Endpoint()) as endpoint:
        yield endpoint


def test_the_service_answers_python_and_node_and_reports(start_up, run, tmp_path, slack):
    env = environment(PYTHONPATH=ROOT, SLACK_URL=slack.url)
    here = {"cwd": tmp_path, "env": env}
    ((up, *options), create_token), (start_worker,) = commands(SERVER), commands(SERVICES)
    assert up == "up"
    url = start_up(*options).url
    blocks = manual.samples(SERVICES)
    for each in filter(manual.file_of, blocks):
        manual.add_to_its_file(tmp_path, each)
    run(*JOBSITE, *start_worker, **here).expect("is ready")

    (posting,) = (each for each in blocks if not manual.file_of(each))
    producer = run(JOBSITE[0], "-c", posting, **here)
    assert producer.wait() == 0, producer.output
    posted, result = producer.output.splitlines()
    assert result == "{'sent': True}"

    tree = Tree(Server())
    good, bad = posted.removeprefix("resources/"), tree.post(to="ada")
    day = tree.layout.report_day("Sent mail", today())
    rows = eventually(lambda: {good, bad} <= set(found := tree.read(day) or ()) and found)
    assert rows[good] == {"To": "ada@example.com", "Outcome": "Success"}
    assert rows[bad] == {"To": "ada", "Outcome": "Wrong address"}
    assert b"not an address" in eventually(lambda: slack.requests)[0].body

    token = run(*JOBSITE, *create_token, **here).expect(r"jobsite_[0-9a-f]{48}")[0]
    (script,) = manual.samples(SERVER, "js")
    env = environment(OADA_URL=url, OADA_TOKEN=token, NO_COLOR=1)
    node = run(node_or_skip(), "--input-type=module", "-e", script, cwd=PROGRAMS, env=env)
    assert node.wait() == 0, node.output
    assert "{ sent: true }" in node.output


def test_a_project_of_ones_own_serves_oada(store, run, tmp_path):
    project, port = Project(tmp_path, store), free_port()
    (sample,) = manual.samples(SERVER)
    manual.add_to_its_file(tmp_path, sample)
    project.python("manage.py", "migrate")
    token = project.python("manage.py", "apitoken", "create", "mailer").split("jobsite_")[1][:48]
    project.serve(run, port, asgi=True)
    headers = {"authorization": f"Bearer jobsite_{token}"}
    reply = httpx.get(f"http://127.0.0.1:{port}/bookmarks", headers=headers, trust_env=False)
    assert reply.json()["_id"] == "resources/bookmarks"
