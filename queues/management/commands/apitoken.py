from datetime import UTC, datetime, timedelta
from typing import Any

from django.core.management.base import CommandError, CommandParser
from django.db import DatabaseError

from queues.actions import tokens
from queues.actions.actors import Actor
from queues.actions.token_documents import token_document
from queues.core import limits
from queues.management.base import JobsiteCommand, add_json_option
from queues.management.terminal import Terminal, local_time


class Command(JobsiteCommand):
    help = "Create, list and revoke the tokens that programs send as `Authorization: Bearer`."
    requires_system_checks = ()

    def add_arguments(self, parser: CommandParser) -> None:
        verbs = parser.add_subparsers(dest="verb", required=True)
        create = verbs.add_parser("create", help="make a token, and print it as the last line")
        create.add_argument("name", metavar="NAME", help="who or what will use it")
        create.add_argument(
            "--scope",
            action="append",
            default=[],
            help=f"{', '.join(tokens.SCOPES)}; repeatable (default: all but admin)",
        )
        create.add_argument(
            "--queue", action="append", default=[], help="only this queue; repeatable"
        )
        create.add_argument("--days", type=float, metavar="N", help="expire after N days")
        add_json_option(verbs.add_parser("list", help="show the tokens, but never their secrets"))
        revoke = verbs.add_parser("revoke", help="end a token, within seconds")
        revoke.add_argument("which", metavar="TOKEN", help="its name, its id or the token itself")

    def handle(self, *args: Any, **options: Any) -> None:
        actor = Actor.of_shell()
        try:
            if options["verb"] == "create":
                self._create(actor, options)
            elif options["verb"] == "list":
                self._list(actor, Terminal.of_command(options))
            else:
                self.stdout.write(f"Revoked {tokens.revoke_token(actor, options['which'])}.")
        except DatabaseError as error:
            raise CommandError(
                f"The database is not ready: {error}. `jobsite up` or `migrate` sets it up."
            ) from error

    def _create(self, actor: Actor, options: dict[str, Any]) -> None:
        days = options["days"]
        if days is not None and not 0 < days <= 365 * limits.DELAY_YEARS:
            raise CommandError(f"--days is above 0, and at most {limits.DELAY_YEARS} years.")
        record, token = tokens.create_token(
            actor,
            options["name"],
            _split(options["scope"]) if options["scope"] else tokens.DEFAULT_SCOPES,
            _split(options["queue"]),
            None if days is None else timedelta(days=days),
        )
        where = ", ".join(record.queues) or "every queue"
        # Only the token goes to stdout, so that $(jobsite apitoken create NAME) is the token.
        self.stderr.write(
            f"Created {record}: {', '.join(record.scopes)} on {where}. It is shown only now.",
            style_func=str,
        )
        self.stdout.write(token)

    def _list(self, actor: Actor, terminal: Terminal) -> None:
        records = tokens.list_tokens(actor)
        rows = (
            [
                *(each.id, each.name, " ".join(each.scopes), " ".join(each.queues) or "all"),
                "expired" if each.has_expired else _when(each.expires_at),
                _when(each.last_used_at),
            ]
            for each in records
        )
        headings = ["ID", "NAME", "SCOPES", "QUEUES", "EXPIRES", "LAST USED"]
        if_none = "There are no tokens. `apitoken create NAME` makes one."
        terminal.items(list(map(token_document, records)), if_none, headings, rows)


def _split(values: list[str]) -> list[str]:
    return [part for value in values for part in value.split(",")]


def _when(moment: datetime | None) -> str:
    return local_time(moment.astimezone(UTC)) if moment else "never"
