"""The verbs and their arguments. Only the module of the verb that is used gets imported."""

from argparse import ArgumentParser
from collections.abc import Callable

from queues.management.base import add_import_option, add_json_option
from queues.management.jobs.options import DURATION, WHEN

# Takes a verb, the `module.function` that does it, and what it is for.
AddVerb = Callable[[str, str, str], ArgumentParser]

_CHANGES = {
    "retry": "run failures again, or cancelled or scheduled jobs now",
    "reschedule": "run jobs at another time",
    "cancel": "cancel jobs, and stop those that are running",
    "delete": "delete jobs, so that they can still be restored",
    "restore": "bring deleted jobs back",
    "purge": "remove jobs for good",
}


def add_verbs(make_parser: Callable[..., ArgumentParser]) -> None:
    def add(name: str, run: str, help: str) -> ArgumentParser:
        parser = make_parser(name, help=help, description=help[0].upper() + help[1:] + ".")
        add_json_option(parser)
        parser.set_defaults(verb=name, run=run)
        return parser

    for add_some in (_reading, _enqueueing, _changing, _files, _queues_and_workers):
        add_some(add)


def _reading(add: AddVerb) -> None:
    parser = add("list", "listing.list_jobs", "list the jobs that match, the latest first")
    _add_search(parser)
    parser.add_argument("-n", "--limit", type=int, default=30, help="default: %(default)s")
    parser.add_argument("--cursor", help="go on where the last list ended")
    _add_search(add("count", "listing.count_jobs", "count the jobs that match"))
    parser = add("show", "showing.show_job", "show a job with its attempts and its log")
    parser.add_argument("id")
    parser.add_argument(
        "-f",
        "--follow",
        action="store_true",
        help="print its log until it ends, and exit with 1 unless it succeeds",
    )


def _enqueueing(add: AddVerb) -> None:
    parser = add("enqueue", "enqueueing.enqueue_job", "add a job, and print its id")
    option = parser.add_argument
    option("task", help="its name, or the last parts of it")
    option("values", nargs="*", metavar="[NAME=]VALUE", help="an argument, as JSON or plain text")
    _add_arguments(parser, "")
    option("--queue", help="default: the task's own, as for the options below")
    option("--priority", type=int, help="from -100 to 100; the highest runs first")
    option("--run-after", metavar="WHEN", help=WHEN)
    option("--retries", type=int, metavar="N", help="further attempts after one that raises")
    option("--backoff", metavar="DURATION", help=f"before each retry: {DURATION}")
    option("--timeout", metavar="DURATION", help="of each attempt")
    option("--unique", metavar="KEY", help="add none while an unfinished job has this key")
    option("--depends-on", action="append", metavar="ID", help="wait for its success; repeatable")
    option("-f", "--follow", action="store_true", help="then as `show --follow`")
    add_import_option(parser)


def _changing(add: AddVerb) -> None:
    for verb, meaning in _CHANGES.items():
        parser = add(verb, "changing.change_jobs", meaning)
        _add_search(parser)
        parser.add_argument("--all", action="store_true", help="every job, in place of a search")
        parser.add_argument("-y", "--yes", action="store_true", help="do not ask first")
        if verb == "retry":
            _add_arguments(parser, "new ones for one job, ")
        elif verb == "reschedule":
            parser.add_argument("--run-after", required=True, metavar="WHEN", help=WHEN)


def _files(add: AddVerb) -> None:
    parser = add("export", "files.export_file", "write the jobs that match to a file")
    _add_search(parser)
    parser.add_argument("-o", "--output", metavar="FILE", help="default: standard output")
    parser.add_argument(
        "--format",
        type=str.lower,
        choices=["backup", "jsonl", "csv"],
        help="a backup holds secrets, and the others mask them "
        "(default: csv for a FILE.csv, jsonl for a terminal, else backup)",
    )
    parser = add("import", "files.import_file", "bring a backup back; jobs that exist stay")
    parser.add_argument("file", metavar="FILE", help="- is standard input")


def _queues_and_workers(add: AddVerb) -> None:
    add("stats", "overview.show_stats", "count each queue's jobs")
    parser = add("pause", "managing.pause", "let a queue start no jobs")
    parser.add_argument("queue")
    parser.add_argument("--reason", default="", help="shown in the console")
    parser.add_argument("--until", metavar="WHEN", help=WHEN)
    add("resume", "managing.resume", "end a queue's pause").add_argument("queue")
    parser = add("set-limits", "managing.set_limits", "limit a queue; a limit left out is lifted")
    parser.add_argument("queue")
    parser.add_argument("--concurrency", type=int, metavar="N", help="jobs running at once")
    parser.add_argument("--rate", type=int, metavar="N", help="jobs started in any --per")
    parser.add_argument("--per", metavar="DURATION", help="default: 1s")
    add("remove-queue", "managing.remove_queue", "forget an empty queue").add_argument("queue")
    add("tasks", "overview.list_tasks", "list what can be enqueued")
    add("schedules", "managing.list_schedules", "list the recurring schedules")
    add("workers", "overview.list_workers", "list the workers")
    for order, meaning in (
        ("drain", "have a worker exit once its jobs have ended"),
        ("stop", "have a worker exit, and put back the jobs that take too long"),
    ):
        add(order, "managing.order", meaning).add_argument("worker")


def _add_search(parser: ArgumentParser) -> None:
    parser.add_argument(
        "search",
        nargs="*",
        metavar="SEARCH",
        help="job ids, or as in the console: state:failure queue:mail customer_id:4711",
    )


def _add_arguments(parser: ArgumentParser, which: str) -> None:
    for name, kind in (("args", "list"), ("kwargs", "object")):
        meaning = f"{which}as a JSON {kind}"
        parser.add_argument(f"--{name}", dest=f"json_{name}", metavar="JSON", help=meaning)
