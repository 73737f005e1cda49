"""Fetches a task's image from the configured Label Studio server, and from nowhere else."""

import base64
import re
from urllib.parse import parse_qs, quote, unquote, urlsplit

from boxadjuster.jobs.label_studio.server import Studio
from boxadjuster_client import InputError, LimitError
from boxadjuster_client.limits import MAX_UPLOAD_BYTES


def _place(link: str, task: int | None) -> tuple[str, dict[str, str]]:
    """Only Label Studio's own media routes, and never the host that a link names."""
    try:
        url = urlsplit(link)
    except ValueError as error:
        raise InputError(f"the image's address cannot be read: {error}") from None
    if url.scheme in {"s3", "gs", "azure-blob"} and task is not None:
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


def fetch_image(studio: Studio, link: str, task: int | None) -> bytes:
    path, query = _place(link, task)
    data = bytearray()
    with studio.stream("GET", path, params=query) as reply:
        for chunk in reply.iter_bytes():
            data += chunk
            if len(data) > MAX_UPLOAD_BYTES:
                raise LimitError(f"the image has more than {MAX_UPLOAD_BYTES:,} bytes")
    return bytes(data)
