"""Include this under any prefix: `path("jobs/", include("queues.urls"))`."""

app_name = "queues"
urlpatterns: list[object] = []
