"""A Label Studio server's API, as `push`, `pull` and the ML backend use it."""

import json
import re
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from itertools import count
from typing import Any, Self
from urllib.parse import quote

import httpx

from boxadjuster_client import AuthenticationError, InputError, ServerError, UnavailableError

_PAGE = 200
ANNOTATED = {"filter": "filter:tasks:total_annotations", "operator": "greater", "type": "Number", "value": 0}
DRAFTED = {"filter": "filter:tasks:draft_exists", "operator": "equal", "type": "Boolean", "value": True}


class _AccessToken(httpx.Auth):
    """A personal access token is exchanged for one that lasts a few minutes, and again when that one is refused."""

    def __init__(self, refresh: httpx.Request) -> None:
        self._refresh, self._access = refresh, ""

    def auth_flow(self, request: httpx.Request) -> Generator[httpx.Request, httpx.Response, None]:
        if self._access:
            request.headers["Authorization"] = f"Bearer {self._access}"
            if (yield request).status_code != httpx.codes.UNAUTHORIZED:
                return
        reply = yield self._refresh
        if reply.is_success:
            reply.read()
            self._access = _json(reply)["access"]
            request.headers["Authorization"] = f"Bearer {self._access}"
            yield request


def checked_url(url: str) -> str:
    try:
        parsed = httpx.URL(url.strip())
    except httpx.InvalidURL:
        parsed = httpx.URL()
    if parsed.scheme not in {"http", "https"} or not parsed.host:
        raise InputError("LABEL_STUDIO_URL must be a whole address, with its scheme, such as http://127.0.0.1:8081")
    if parsed.userinfo:
        raise InputError("LABEL_STUDIO_URL must hold no user name or password: LABEL_STUDIO_API_KEY takes a token")
    root = re.sub(r"/(projects|user)(/.*)?$", "", parsed.path)  # as copied from the browser
    return str(parsed.copy_with(path=root, query=None, fragment=None)).rstrip("/")


def _json(reply: httpx.Response) -> Any:
    try:
        return reply.json()
    except ValueError:
        raise ServerError(f"{reply.url.copy_with(query=None)} does not answer as Label Studio does") from None


def _refusal(reply: httpx.Response) -> Exception:
    status, request = reply.status_code, reply.request
    if reply.is_redirect:
        return InputError(f"Label Studio redirects {request.url.path} elsewhere, and redirects are not followed")
    try:
        said = reply.json()
        detail = f": {str(said.get('validation_errors') or said['detail'])[:300]}"
    except (ValueError, KeyError, AttributeError):
        detail = ""
    if status == httpx.codes.UNAUTHORIZED:
        return AuthenticationError(f"Label Studio refused LABEL_STUDIO_API_KEY{detail}")
    kind = ServerError if reply.is_server_error else InputError
    hint = detail or "; check LABEL_STUDIO_URL" * request.url.path.endswith(
        ("/projects/", "/refresh/", "/model-versions/")
    )
    return kind(f"Label Studio answered {status} to {request.method} {request.url.path}{hint}")


class Studio:
    """Threads may share it. It asks no other host than the one named."""

    def __init__(self, url: str | None, token: str | None, timeout: float = 120) -> None:
        if not url:
            raise InputError("set LABEL_STUDIO_URL to Label Studio's address, such as http://127.0.0.1:8081")
        self.url, token = checked_url(url), (token or "").strip()
        if not token:
            raise InputError("set LABEL_STUDIO_API_KEY to a token from Label Studio's Account & Settings")
        if not re.fullmatch(r"[!-~]+", token):
            raise InputError("LABEL_STUDIO_API_KEY must be the token alone, with no spaces or other characters")
        self._http = httpx.Client(base_url=self.url, timeout=httpx.Timeout(timeout, connect=5))
        if token.count(".") == 2:
            self._http.auth = _AccessToken(
                self._http.build_request("POST", "api/token/refresh/", json={"refresh": token})
            )
        else:
            self._http.headers["Authorization"] = f"Token {token}"

    @contextmanager
    def stream(self, method: str, path: str, **arguments: Any) -> Iterator[httpx.Response]:
        try:
            with self._http.stream(method, path, **arguments) as reply:
                if not reply.is_success:
                    reply.read()
                    raise _refusal(reply)
                yield reply
        except httpx.HTTPError as error:
            raise UnavailableError(f"Label Studio does not answer at {self.url}: {error}") from None

    def call(self, method: str, path: str, **arguments: Any) -> Any:
        with self.stream(method, path, **arguments) as reply:
            reply.read()
            return _json(reply)

    def link_to(self, upload: str) -> str:
        """Without the host, which a person's browser may know by another name."""
        return f"{self._http.base_url.path}data/{quote(upload)}"

    def backends(self, project: int) -> list[dict[str, Any]]:
        """From the list of model versions, since asking for the list of backends makes Label Studio call each."""
        params = {"extended": True, "include_live_models": True}
        return list(self.call("GET", f"api/projects/{project}/model-versions/", params=params)["live"] or ())

    def tasks(self, project: int, *fields: str, only: dict[str, Any] | None = None) -> Iterator[dict[str, Any]]:
        query = {"ordering": ["tasks:id"], "filters": {"conjunction": "and", "items": [only] if only else []}}
        params = {"project": project, "page_size": _PAGE, "query": json.dumps(query), "include": ",".join(fields)}
        params |= {"resolve_uri": False, "fields": "all" if "annotations" in fields else "task_only"}
        for page in count(1):
            found = self.call("GET", "api/tasks/", params=params | {"page": page})
            yield from found["tasks"]
            if page * _PAGE >= found["total"]:
                return

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._http.close()
