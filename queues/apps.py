from typing import Any

from django.apps import AppConfig
from django.core import checks
from django.core.signals import setting_changed
from django.db.models.signals import post_migrate

from queues import conf


class QueuesConfig(AppConfig):
    name = "queues"
    verbose_name = "Jobsite"
    default_auto_field = "django.db.models.BigAutoField"

    def ready(self) -> None:
        from queues.actions.groups import create_groups
        from queues.checks import check_console, check_settings

        setting_changed.connect(_forget_settings)
        post_migrate.connect(create_groups, sender=self)
        checks.register(check_settings)
        checks.register(check_console, checks.Tags.urls)


def _forget_settings(setting: str, **_: Any) -> None:
    if setting == "JOBSITE":
        conf.use(None)
