"""Who is acting, through which surface, and what they may do."""

import getpass
from dataclasses import dataclass
from typing import Any, Literal, Self, get_args

import msgspec

from queues.core.errors import JobsiteError
from queues.core.query import JobQuery

Permission = Literal[
    "view", "view_payloads", "enqueue", "retry", "delete", "manage_queues", "work", "administer"
]
PERMISSIONS: tuple[Permission, ...] = get_args(Permission)

GROUPS: dict[str, tuple[Permission, ...]] = {
    "viewer": ("view",),
    "operator": ("view", "view_payloads", "enqueue", "retry", "delete", "manage_queues"),
}


class Forbidden(JobsiteError):
    """The actor lacks a permission, or access to a queue."""


class LacksPermission(Forbidden):
    def __init__(self, permission: Permission) -> None:
        super().__init__(f"This needs the permission “{permission.replace('_', ' ')}”.")
        self.permission = permission


@dataclass(frozen=True)
class Actor:
    name: str
    surface: Literal["console", "api", "cli"]
    permissions: frozenset[Permission]
    queues: frozenset[str] | None = None  # None means all

    @classmethod
    def of_user(cls, user: Any) -> Self:
        """Being staff gives no permission."""
        granted = frozenset(each for each in PERMISSIONS if user.has_perm(f"queues.{each}"))
        return cls(str(user.get_username()), "console", granted)

    @classmethod
    def of_shell(cls) -> Self:
        """Whoever can run a command has the store's address, and so can do anything."""
        try:
            name = getpass.getuser()
        except (KeyError, OSError):
            name = "shell"
        return cls(name, "cli", frozenset(PERMISSIONS))

    def can(self, permission: Permission) -> bool:
        return permission in self.permissions

    def has_queue(self, queue: str) -> bool:
        return self.queues is None or queue in self.queues

    def require(self, *permissions: Permission, queue: str | None = None) -> None:
        for permission in permissions:
            if permission not in self.permissions:
                raise LacksPermission(permission)
        if queue is not None and not self.has_queue(queue):
            raise Forbidden(f"There is no access to the queue {queue}.")

    def require_every_queue(self, reason: str) -> None:
        if self.queues is not None:
            raise Forbidden(f"{reason}, so this needs access to all queues.")

    def narrow(self, query: JobQuery) -> JobQuery:
        """`query` within what this actor may see. Raises Forbidden if it asks beyond that."""
        self.require("view")
        if query.reads_payloads:
            self.require("view_payloads")
        if self.queues is None:
            return query
        return msgspec.structs.replace(query, only_queues=tuple(sorted(self.queues)))
