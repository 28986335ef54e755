"""The ready-made groups."""

import sys
from typing import Any

from django.apps import AppConfig
from django.apps import apps as installed
from django.db import router

from queues.actions.actors import GROUPS


def create_groups(app_config: AppConfig, using: str, **signal: Any) -> None:
    """After migrating. A group that exists is left as it is: it may be the project's own, whose
    members must gain nothing. If it does not do for the ready-made one, that takes another name."""
    apps = signal.get("apps", installed)
    try:
        groups, permissions = (apps.get_model("auth", name) for name in ("Group", "Permission"))
        apps.get_model("queues", "Action")
    except LookupError:
        return
    if not router.allow_migrate_model(using, groups):
        return
    from django.contrib.auth.management import create_permissions

    # Django's own receiver may come after this one.
    create_permissions(app_config, verbosity=0, using=using, apps=apps)
    ours = permissions.objects.using(using).filter(content_type__app_label="queues")
    for name, codenames in GROUPS.items():
        wanted = set(ours.filter(codename__in=codenames))
        group, is_new = groups.objects.using(using).get_or_create(name=name)
        if not is_new and not wanted <= set(group.permissions.all()):
            group, is_new = groups.objects.using(using).get_or_create(name=f"Jobsite {name}")
            if is_new and signal.get("verbosity", 1):
                (signal.get("stdout") or sys.stdout).write(
                    f"Your group {name!r} is left as it is. Jobsite's is named {group.name!r}.\n"
                )
        if is_new:
            group.permissions.set(wanted)
