"""Asking web servers, and telling a failure that may pass from one that will last."""

import threading
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar, cast

from standmap.errors import InputError, StandmapError
from standmap.urls import without_secrets

Answer = TypeVar("Answer")

RETRIES = 3
# Seconds. The pause doubles with each try.
FIRST_PAUSE = 0.5
CONNECT_SECONDS, SILENT_SECONDS = 10, 60
PASSING_STATUSES = (408, 429, 500, 502, 503, 504)
# Requests mostly wait, so more can be under way than there are cores.
REQUESTS_AT_ONCE = 16

_thread = threading.local()
_answers: dict[Hashable, Any] = {}


class ServerError(StandmapError):
    """A server is down or overloaded. Nothing need be wrong with the job."""


def is_http(location: str) -> bool:
    return location.lower().startswith(("http://", "https://"))


def threads_for(locations: Iterable[str]) -> int:
    return REQUESTS_AT_ONCE if any(map(is_http, locations)) else 1


def once(question: Hashable, ask: Callable[[], Answer]) -> Answer:
    """Ask once per run, so that all its stages see the same state of a server."""
    try:
        return cast(Answer, _answers[question])
    except KeyError:
        return cast(Answer, _answers.setdefault(question, ask()))


def forget_answers() -> None:
    """Call it when a run starts."""
    _answers.clear()


@contextmanager
def answer_to(url: str, *, method: str = "GET", **request: Any) -> Iterator[Any]:
    """A successful `requests` response whose body has not been read yet."""
    import requests

    name = without_secrets(url)
    try:
        with _session().request(
            method, url, stream=True, timeout=(CONNECT_SECONDS, SILENT_SECONDS), **request
        ) as answer:
            status = f"{name}: the server answered {answer.status_code} {answer.reason}"
            if answer.status_code >= 500 or answer.status_code in PASSING_STATUSES:
                raise ServerError(f"{status}. This is worth a retry.")
            if answer.status_code == 416:
                raise InputError(f"{name} is cut short on the server. Upload it again.")
            if not answer.ok:
                denied = answer.status_code in (401, 403, 409)
                advice = (
                    "Check the password or signature, which may have expired"
                    if denied
                    else "Check the address"
                )
                raise InputError(f"{status}. {advice}.")
            yield answer
    except requests.exceptions.SSLError:
        raise InputError(
            f"{name}: no secure connection. If the certificate is your organisation's own, set CURL_CA_BUNDLE."
        ) from None
    except (ValueError, requests.TooManyRedirects) as error:
        raise InputError(f"{name} is not a usable address ({type(error).__name__}).") from None
    except requests.RequestException as error:
        # The library's own words hold the whole URL.
        raise ServerError(
            f"{name}: the server cannot be reached or broke off ({type(error).__name__}). "
            "If the address is right, this is worth a retry."
        ) from None


def fetch(url: str, *, most_bytes: int, **request: Any) -> tuple[bytes, str]:
    """A body, and the URL at which redirects ended."""
    content = bytearray()
    with answer_to(url, **request) as answer:
        for chunk in answer.iter_content(2**16):
            content += chunk
            if len(content) > most_bytes:
                raise InputError(f"{without_secrets(url)} is larger than the limit of {most_bytes:,} bytes.")
        return bytes(content), answer.url if answer.history else url


def probe(url: str, start: int = 0, size: int = 1) -> Any:
    """The headers of the answer to a request for some bytes. A signed link allows that, but not HEAD."""
    with answer_to(url, headers={"Range": f"bytes={start}-{start + size - 1}"}) as answer:
        if answer.status_code == 206:
            for _ in answer.iter_content(2**16):
                pass
        return answer.headers


def _session() -> Any:
    from requests import Session
    from requests.adapters import HTTPAdapter, Retry

    if not hasattr(_thread, "session"):
        _thread.session = Session()
        retry = Retry(
            RETRIES,
            backoff_factor=FIRST_PAUSE,
            status_forcelist=PASSING_STATUSES,
            # The only POST is a search, which changes nothing.
            allowed_methods=None,
            raise_on_status=False,
            retry_after_max=SILENT_SECONDS,
        )
        for scheme in ("http://", "https://"):
            _thread.session.mount(scheme, HTTPAdapter(max_retries=retry))
    return _thread.session
