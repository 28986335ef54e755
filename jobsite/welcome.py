"""The one-time sign-in link that `up` prints."""

from django.conf import settings
from django.contrib.auth import login
from django.contrib.auth.hashers import make_password
from django.contrib.auth.models import User
from django.contrib.auth.tokens import PasswordResetTokenGenerator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET

_USERNAME = "owner"


class _LinkTokens(PasswordResetTokenGenerator):
    """A token covers the user's last sign-in, so using it ends it."""

    key_salt = "jobsite.welcome"

    def _make_hash_value(self, user: User, timestamp: int) -> str:
        return f"{user.pk} {user.password} {user.last_login} {timestamp}"


def new_link_path() -> str:
    """Creates the user, who has every permission and no password, if need be."""
    defaults = {"is_staff": True, "is_superuser": True, "password": make_password(None)}
    owner, _ = User.objects.get_or_create(username=_USERNAME, defaults=defaults)
    return reverse("welcome", args=[_LinkTokens().make_token(owner)])


@require_GET
@never_cache
def sign_in(request: HttpRequest, token: str) -> HttpResponse:
    owner = User.objects.filter(username=_USERNAME, is_active=True).first()
    if owner and _LinkTokens().check_token(owner, token):
        login(request, owner, backend="django.contrib.auth.backends.ModelBackend")
    if request.user.is_authenticated:
        return redirect(settings.LOGIN_REDIRECT_URL)
    return redirect(reverse("sign-in") + "?link=used")
