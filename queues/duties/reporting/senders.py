"""Sending one message. What goes wrong is told in words that hold no URL and no secret."""

import asyncio
import base64
import contextvars
import functools
import inspect
import logging
import os
import smtplib
import ssl
import threading
import time
import urllib.request
from collections.abc import Callable
from concurrent.futures import Future
from email.utils import parsedate_to_datetime
from typing import Any

import httpx

from queues.conf import django_is_configured
from queues.core import failures, strict_json
from queues.core.reporting.destinations import Email, Slack, Webhook
from queues.core.reporting.ledger import Failure
from queues.core.reporting.messages import Notice, ReportFile
from queues.enqueueing import is_reporting

logger = logging.getLogger("queues")

HTTP_TIMEOUT = 10
TIMEOUT = 60
_REFUSALS = (400, 413, 422)


async def post(to: Slack | Webhook, notice: Notice) -> Failure | None:
    body = strict_json.encode(notice.for_slack() if isinstance(to, Slack) else notice)
    headers = {"content-type": "application/json", "user-agent": "Jobsite"}
    if isinstance(to, Webhook):
        headers |= to.headers(notice.id, int(time.time()), body)
    try:
        async with asyncio.timeout(HTTP_TIMEOUT):
            response = await _request(httpx.URL(to.url), headers, body)
    except TimeoutError:
        return Failure(f"No answer within {HTTP_TIMEOUT} s.")
    except Exception as error:
        return Failure(f"No connection: {_cause(error)}.")
    status = response.status_code
    if response.is_success:
        return None
    problem = f"The endpoint answered {status} {httpx.codes.get_reason_phrase(status)}".strip()
    problem += ", and redirects are not followed." if response.is_redirect else "."
    return Failure(problem, _retry_after(response), status in _REFUSALS)


async def mail(to: Email, message: Notice | ReportFile) -> Failure | None:
    try:
        async with asyncio.timeout(TIMEOUT):
            await in_thread(_mail, to, message)
    except Exception as error:
        is_refusal = isinstance(error, smtplib.SMTPDataError) and error.smtp_code >= 500
        return Failure(f"The mail was not sent. {_line(error)}", is_refusal=is_refusal)
    return None


async def call(function: Callable[[Any], object], argument: object) -> Failure | None:
    token = is_reporting.set(True)
    try:
        async with asyncio.timeout(TIMEOUT):
            if inspect.iscoroutinefunction(function):
                result = function(argument)
            else:
                result = await in_thread(_with_fresh_connections, function, argument)
            if inspect.isawaitable(result):
                await result
    except (Exception, SystemExit) as error:
        logger.exception("The function of a notification or a report failed.")
        return Failure(f"The function raised {_line(error)}")
    finally:
        is_reporting.reset(token)
    return None


async def in_thread(function: Callable[..., Any], *arguments: Any) -> Any:
    """Unlike asyncio's threads, this one cannot keep its process from exiting."""
    future: Future[Any] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(function(*arguments))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=(run,), daemon=True).start()
    return await asyncio.wrap_future(future)


async def _request(url: httpx.URL, headers: dict[str, str], body: bytes) -> httpx.Response:
    if url.userinfo:
        credentials = base64.b64encode(f"{url.username}:{url.password}".encode()).decode()
        headers["authorization"] = f"Basic {credentials}"
    is_direct = urllib.request.proxy_bypass(url.host)
    proxy = None if is_direct else urllib.request.getproxies().get(url.scheme)
    verify = await in_thread(_ssl_context)
    # The bare transport, since httpx's client logs each URL.
    async with httpx.AsyncHTTPTransport(verify, proxy=proxy) as transport:
        request = httpx.Request("POST", url, headers=headers, content=body)
        response = await transport.handle_async_request(request)
        await response.aclose()
        return response


@functools.cache
def _ssl_context() -> ssl.SSLContext:
    return httpx.create_ssl_context()


def _cause(error: BaseException) -> str:
    """Not the error's own text, which may name the host or quote the answer."""
    while cause := error.__cause__ or error.__context__:
        error = cause
        if isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
    if isinstance(error, ssl.SSLError):
        return "TLS failed, so check the endpoint's certificate"
    if isinstance(error, OSError) and error.errno:
        return os.strerror(error.errno).lower() if error.errno > 0 else "the host name is unknown"
    return type(error).__name__


def _retry_after(response: httpx.Response) -> float:
    text = response.headers.get("retry-after", "").strip()
    try:
        return (
            float(text)
            if text.isdecimal()
            else parsedate_to_datetime(text).timestamp() - time.time()
        )
    except (ValueError, OverflowError):
        return 0


def _line(error: BaseException) -> str:
    return failures.from_exception(error).line


def _mail(to: Email, message: Notice | ReportFile) -> None:
    from django.core.mail import EmailMessage

    subject = " ".join(f"[Jobsite] {message.subject}".split())
    # A mail reader would decode this into any character, a line break too.
    subject = subject.replace("=?", "= ?")
    headers = {"Auto-Submitted": "auto-generated", "Message-ID": f"<{message.id}@jobsite.invalid>"}
    email = EmailMessage(subject, message.text, to=list(to.addresses), headers=headers)
    if isinstance(message, ReportFile):
        email.attach(message.filename, message.csv, "text/csv")
    # A mail backend may itself enqueue a job.
    is_reporting.set(True)
    _with_fresh_connections(email.send)


def _with_fresh_connections(function: Callable[..., object], *arguments: object) -> object:
    try:
        return function(*arguments)
    finally:
        if django_is_configured():
            from django.db import connections

            connections.close_all()
