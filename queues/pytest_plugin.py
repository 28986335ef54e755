"""The `jobs` fixture. pytest loads this wherever Jobsite is installed, so it imports little."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from queues.testing import Jobs


@pytest.fixture
def jobs() -> Iterator["Jobs"]:
    """An empty private store, with `enqueued`, `assert_enqueued`, `perform` and `drain`."""
    from queues.testing import Jobs

    with Jobs() as sandbox:
        yield sandbox
