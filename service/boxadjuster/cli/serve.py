"""`boxadjuster serve`."""

import logging
import signal
import sys
from typing import Annotated

import typer
from pydantic import ValidationError

from boxadjuster.cli.common import Models, Triton, own_the_process
from boxadjuster_client.errors import invalid


def serve(
    host: Annotated[str, typer.Option(envvar="BOXADJUSTER_HOST")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=1, max=65535, envvar="BOXADJUSTER_PORT")] = 8080,
    models: Models = None,
    triton: Triton = None,
) -> None:
    """Run the HTTP service. BOXADJUSTER_API_KEY turns on authentication."""
    import uvicorn

    from boxadjuster.api.app import create_app
    from boxadjuster.api.gate import log, log_event
    from boxadjuster.api.settings import Settings

    own_the_process()
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    try:
        settings = Settings(models=models, triton=triton)
    except ValidationError as error:
        raise invalid("settings", error) from None
    # uvicorn raises the signal again once it has finished, which would leave multiprocessing's temporary files behind.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    app = create_app(settings)
    log_event("starting", url=f"http://{host}:{port}", authentication=bool(settings.api_key))
    uvicorn.run(app, host=host, port=port, log_level="warning", access_log=False, timeout_graceful_shutdown=60)
