"""Polling, for pages without a socket, and signing out."""

from django.contrib import auth
from django.http import HttpRequest, HttpResponse
from django.urls import get_script_prefix
from django.views.decorators.csrf import csrf_protect
from django.views.decorators.http import require_POST

from queues.console import regions, replies
from queues.console.pages import Visit, page
from queues.console.templating import link


@page(method="POST")
def poll(visit: Visit) -> HttpResponse:
    """A POST only because the topics of a long table do not fit in a URL."""
    topics = regions.topics_for(visit.actor, visit.text("topics").split(), get_script_prefix())
    snapshot = regions.snapshot(topics)
    return HttpResponse(snapshot.message(snapshot.html))


@require_POST
@csrf_protect
def sign_out(request: HttpRequest) -> HttpResponse:
    auth.logout(request)
    return replies.go_to(link("overview"))


@page()
def missing(visit: Visit) -> HttpResponse:
    problem = "The address may be mistyped."
    return visit.show("problem", title="No such page", status=404, problem=problem)
