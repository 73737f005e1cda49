"""Where the models run: in this process, or on a Triton server."""

from pathlib import Path

from boxadjuster.models.engines.base import Engine


def open_engine(models: Path | None = None, triton: str | None = None) -> Engine:
    # Each engine's library takes a while to load, so only the chosen one is imported.
    if triton:
        from boxadjuster.models.engines.triton import TritonEngine

        return TritonEngine(triton)
    from boxadjuster.models.engines.in_process import InProcessEngine

    return InProcessEngine(models)


__all__ = ["Engine", "open_engine"]
