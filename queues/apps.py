from typing import Any

from django.apps import AppConfig
from django.core.signals import setting_changed

from queues import conf


class QueuesConfig(AppConfig):
    name = "queues"
    verbose_name = "Jobsite"
    default_auto_field = "django.db.models.BigAutoField"

    def ready(self) -> None:
        setting_changed.connect(_forget_settings)


def _forget_settings(setting: str, **_: Any) -> None:
    if setting == "JOBSITE":
        conf.use(None)
