"""What a worker's processes tell each other."""

import msgspec

from queues.conf import Settings
from queues.core.options import TaskSpec
from queues.core.outcomes import Outcome
from queues.core.records import Record
from queues.core.reporting.rules import Rule
from queues.core.schedules import Schedule
from queues.core.services import Declaration
from queues.worker.attempts import StopReason
from queues.worker.options import WorkerOptions

NOT_DECLARED = "The imported modules do not declare the service."


class _Message(msgspec.Struct, tag=True):
    pass


class Start(_Message):
    """The first message to a runner or a solo process."""

    settings: Settings
    options: WorkerOptions
    import_path: list[str]
    holder: str
    isolated: list[str]
    expected: Declaration | None = None  # a service that the imports have to declare


class Ready(_Message):
    tasks: list[TaskSpec]
    schedules: list[Schedule]
    services: list[Declaration] = []
    rules: list[Rule] = []
    sources: dict[str, int] = {}


class CannotStart(_Message):
    problem: str


class Drain(_Message):
    """Claim no more, and stop what still runs after `grace` seconds."""

    grace: float


class Isolate(_Message):
    tasks: list[str]


class Run(_Message):
    queue: str
    jobs: list[tuple[str, Record, bytes]]  # key, record and payload; several for a batch task


class Stop(_Message):
    key: str
    reason: StopReason


class News(_Message):
    key: str
    updates: bytes
    progress: float


class Ended(_Message):
    outcomes: list[Outcome]


Message = Start | Ready | CannotStart | Drain | Isolate | Run | Stop | News | Ended
