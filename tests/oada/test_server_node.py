"""The real Node libraries against `jobsite up`."""

from tests.support.install_node import PROGRAMS, node_or_skip
from tests.support.programs import JOBSITE, ROOT, environment
from tests.support.topologies import self_signed_certificate


def test_node_programs_run_unchanged(start_up, run, tmp_path):
    node, up = node_or_skip(), start_up("--no-worker")
    create = run(
        *JOBSITE, "apitoken", "create", "node", cwd=tmp_path, env=environment(PYTHONPATH=ROOT)
    )
    certificate, key = self_signed_certificate(tmp_path)
    env = environment(
        OADA_URL=up.url,
        OADA_TOKEN=create.expect(r"jobsite_[0-9a-f]{48}")[0],
        OADA_TLS_KEY=key,
        NODE_EXTRA_CA_CERTS=certificate,
    )
    check = run(node, "check.mjs", cwd=PROGRAMS, env=env)
    assert check.wait(120) == 0, check.output
    assert "ok   older: a Service" in check.output
    assert "Traceback" not in up.output
