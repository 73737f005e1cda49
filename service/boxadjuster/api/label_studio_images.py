"""Fetches a task's image from the configured Label Studio server, and from nowhere else."""

import base64
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any
from urllib.parse import parse_qs, quote, unquote, urlsplit

import httpx

from boxadjuster.api.settings import Settings
from boxadjuster_client import InputError, LimitError
from boxadjuster_client.limits import MAX_UPLOAD_BYTES


class Images:
    def __init__(self, http: httpx.AsyncClient) -> None:
        self._http = http

    def _place(self, link: str, task: Any) -> tuple[str, dict[str, str]]:
        """Only Label Studio's own media routes, and never the host that a link names."""
        url = urlsplit(link)
        if url.scheme in {"s3", "gs", "azure-blob"} and isinstance(task, int):
            return f"tasks/{task}/resolve/", {"fileuri": base64.urlsafe_b64encode(link.encode()).decode()}
        query = {name: values[0] for name, values in parse_qs(url.query).items()}
        if found := re.search(r"/(data/upload/\d+/[^/.][^/]*)$", unquote(url.path)):
            return quote(found[1]), {}
        if url.path.endswith("/storage-data/uploaded/") and "filepath" in query:
            return "storage-data/uploaded/", {"filepath": query["filepath"]}
        if url.path.rstrip("/").endswith("/data/local-files") and "d" in query:
            return "data/local-files/", {"d": query["d"]}
        if (found := re.search(r"/(tasks/\d+/(resolve|presign)/)$", url.path)) and "fileuri" in query:
            return found[1], {"fileuri": query["fileuri"]}
        raise InputError("the image is not stored in Label Studio, and no other host is asked for images")

    async def fetch(self, link: str, task: Any) -> bytes:
        path, query = self._place(link, task)
        async with self._http.stream("GET", path, params=query) as reply:
            if not reply.is_success:
                cause = (
                    "it redirects, and redirects are not followed"
                    if reply.is_redirect
                    else "check LABEL_STUDIO_API_KEY and the file"
                )
                raise InputError(f"Label Studio answered {reply.status_code} for the image: {cause}")
            data = bytearray()
            async for chunk in reply.aiter_bytes():
                data += chunk
                if len(data) > MAX_UPLOAD_BYTES:
                    raise LimitError(f"the image has more than {MAX_UPLOAD_BYTES:,} bytes")
        return bytes(data)


@asynccontextmanager
async def connect(settings: Settings) -> AsyncIterator[Images]:
    if not settings.label_studio_url or not settings.label_studio_api_key:
        raise InputError("set LABEL_STUDIO_URL and LABEL_STUDIO_API_KEY, so that images can be fetched")
    key = settings.label_studio_api_key.get_secret_value().strip()
    async with httpx.AsyncClient(base_url=settings.label_studio_url, timeout=30) as http:
        if key.count(".") == 2:  # a personal access token, which is exchanged for a short-lived one
            reply = await http.post("api/token/refresh/", json={"refresh": key})
            if not reply.is_success:
                raise InputError(f"Label Studio refused LABEL_STUDIO_API_KEY with status {reply.status_code}")
            http.headers["Authorization"] = f"Bearer {reply.json()['access']}"
        else:
            http.headers["Authorization"] = f"Token {key}"
        yield Images(http)
