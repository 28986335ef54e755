"""Include this under any prefix: `path("jobs/", include("queues.urls"))`."""

from django.urls import include, path, re_path

from queues.console.views import (
    acting,
    audit,
    editing,
    exporting,
    job,
    outcomes,
    overview,
    queues,
    session,
    table,
    tokens,
    workers,
)

app_name = "queues"
urlpatterns = [
    path("", include("queues.api.urls")),
    path("", overview.overview, name="overview"),
    path("jobs/", table.jobs, name="jobs"),
    path("jobs/export/", exporting.export, name="export"),
    path("jobs/new/", editing.new_job, name="new-job"),
    path("jobs/<job_id>/", job.job, name="job"),
    path("jobs/<job_id>/edit/ask/", editing.ask_edit, name="ask-edit"),
    path("jobs/<job_id>/edit/", editing.edit, name="edit"),
    re_path(
        r"^jobs/(?P<job_id>[^/]+)/(?P<part>log|arguments|result)/$", job.download, name="download"
    ),
    path("scheduled/", table.scheduled, name="scheduled"),
    path("success/", outcomes.success, name="success"),
    path("failure/", outcomes.failure, name="failure"),
    path("search/scan/", table.scan, name="scan"),
    path("search/vocabulary/", table.vocabulary, name="vocabulary"),
    path("queues/", queues.queues, name="queues"),
    path("queues/<name>/", queues.queue, name="queue"),
    path("queues/<name>/pause/ask/", queues.ask_pause, name="ask-pause"),
    path("queues/<name>/pause/", queues.pause, name="pause"),
    path("queues/<name>/resume/", queues.resume, name="resume"),
    path("workers/", workers.workers, name="workers"),
    path("workers/order/ask/", workers.ask_order, name="ask-order"),
    path("workers/order/", workers.order, name="order"),
    path("tokens/", tokens.tokens, name="tokens"),
    path("tokens/ask/", tokens.ask_create, name="ask-token"),
    path("tokens/create/", tokens.create, name="create-token"),
    path("tokens/<slug:token_id>/revoke/ask/", tokens.ask_revoke, name="ask-revoke"),
    path("tokens/<slug:token_id>/revoke/", tokens.revoke, name="revoke"),
    path("audit/", audit.audit, name="audit"),
    path("actions/", acting.act, name="act"),
    path("actions/ask/", acting.ask, name="ask"),
    path("actions/begin/", acting.begin, name="begin"),
    path("actions/enqueue/", editing.enqueue, name="enqueue"),
    path("actions/<slug:action_id>/stop/", acting.stop, name="stop"),
    path("actions/<slug:action_id>/undo/", acting.undo, name="undo"),
    # The websocket has this URL too: see queues.asgi.
    path("live/", session.poll, name="live"),
    path("sign-out/", session.sign_out, name="sign-out"),
]
