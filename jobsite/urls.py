from django.contrib import admin
from django.contrib.auth.views import LoginView
from django.http import HttpRequest, HttpResponseBase
from django.urls import include, path
from django.views.defaults import page_not_found

from jobsite import welcome
from queues.console.pages import secured
from queues.console.views import session

urlpatterns = [
    path(
        "sign-in/", secured(LoginView.as_view(template_name="queues/sign_in.html")), name="sign-in"
    ),
    path("welcome/<str:token>/", welcome.sign_in, name="welcome"),
    path("admin/", admin.site.urls),
    path("", include("queues.urls")),
]


def handler404(request: HttpRequest, exception: Exception) -> HttpResponseBase:
    """Within the console for those who are signed in."""
    user = getattr(request, "user", None)
    if request.method == "GET" and user and user.is_authenticated:
        return session.missing(request)
    return page_not_found(request, exception)
