"""A link to the console on the index of Django's admin."""

from typing import Any

from django.contrib import admin
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern, path

from queues.models import Console


@admin.register(Console)
class ConsoleLink(admin.ModelAdmin):  # type: ignore[type-arg]
    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view(self.changelist_view)
        return [path("", view, name="queues_console_changelist")]

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        return redirect("queues:overview")

    def get_model_perms(self, request: HttpRequest) -> dict[str, bool]:
        return {"view": request.user.has_perm("queues.view")}
