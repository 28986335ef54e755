"""Answers to htmx. Each names the element that it goes into."""

from django.http import HttpResponse
from django.utils.html import format_html
from django.utils.safestring import SafeString


def partial(target: str, html: str, swap: str = "innerHTML") -> str:
    """`html` is already escaped, and `target` is an id of ours."""
    return f'<hx-partial hx-target="#{target}" hx-swap="{swap}">{html}</hx-partial>'


def into(**html_by_id: SafeString) -> HttpResponse:
    return HttpResponse("".join(partial(target, html) for target, html in html_by_id.items()))


def done(message: str, button: str = "") -> HttpResponse:
    """Closes the dialog, and says what happened unless `message` is empty."""
    return _toast(format_html('<div class="toast"><p>{}</p>{}</div>', message, button), 200)


def problem(message: str, status: int = 200) -> HttpResponse:
    """Shown in the open form, which keeps what was typed."""
    return _toast(format_html('<div class="toast problem"><p>{}</p></div>', message), status)


def go_to(url: str) -> HttpResponse:
    return HttpResponse(status=204, headers={"HX-Redirect": url})


def _toast(html: SafeString, status: int) -> HttpResponse:
    return HttpResponse(partial("toasts", html, "beforeend"), status=status)
