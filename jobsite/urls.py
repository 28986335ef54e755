from django.contrib import admin
from django.contrib.auth.views import LoginView
from django.urls import include, path

from jobsite import welcome
from queues.console.pages import secured

urlpatterns = [
    path(
        "sign-in/", secured(LoginView.as_view(template_name="queues/sign_in.html")), name="sign-in"
    ),
    path("welcome/<str:token>/", welcome.sign_in, name="welcome"),
    path("admin/", admin.site.urls),
    path("", include("queues.urls")),
]
