from tests.support.programs import JOBSITE

# On ports that the system picks.
UP = (*JOBSITE, "up", "--port", "0")
LINK = r"(http://127\.0\.0\.1:\d+)/welcome/\S+"
