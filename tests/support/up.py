import os

from django.db import connection

from tests.support.programs import JOBSITE

# On ports that the system picks.
UP = (*JOBSITE, "up", "--port", "0", "--yerbie-port", "0")
LINK = r"(http://127\.0\.0\.1:\d+)/welcome/\S+"


def serve(run, *arguments, **variables):
    env = {**os.environ, "TEST_DATABASE": connection.settings_dict["NAME"], **variables}
    server = run(*JOBSITE, "serve", "--port", "0", *arguments, env=env)
    server.url = server.expect(r"Serving .*at (http://\S+)")[1]
    return server
