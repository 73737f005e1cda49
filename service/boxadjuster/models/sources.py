"""Finds a recognizer's ONNX file and charset: on the Hugging Face hub, in a folder, or as named."""

import re
from pathlib import Path

import onnx
import yaml

from boxadjuster.models.repository import ModelError

KNOWN = {"pp-ocrv6": "PaddlePaddle/PP-OCRv6_small_rec_onnx"}


def locate(source: str) -> tuple[Path, str]:
    """The ONNX file, and a name for the model."""
    known = next((name for name in KNOWN if name.replace("-", "") == source.lower().replace("-", "")), None)
    path = Path(source).expanduser()
    if not path.exists():
        if not known and (not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", source) or source.endswith(".onnx")):
            raise ModelError(
                f"{source} is no file or folder, no hub repository (owner/name), and not {', '.join(KNOWN)}"
            )
        path = _download(KNOWN.get(known or "", source), known or source.partition("/")[2])
    files = sorted(path.glob("*.onnx")) if path.is_dir() else [path]
    files = [file for file in files if "rec" in file.stem.lower()] or files
    if len(files) != 1:
        raise ModelError(f"{source} has {len(files)} ONNX files; name the recognizer's own")
    label = Path(source).absolute().name if files[0].stem in {"inference", "model"} else files[0].stem
    known = known or next((name for name in KNOWN if name in label.lower()), None)
    return files[0], known or re.sub(r"[^a-z0-9_-]+", "-", label.lower()).strip("-")


def _download(repository: str, name: str) -> Path:
    from huggingface_hub import snapshot_download

    try:
        return Path(snapshot_download(repository, allow_patterns=["*.onnx", "*.yml", "*.txt"]))
    except Exception as error:  # the hub's errors, and those of the network below it, share no base class
        raise ModelError(
            f"could not download {repository} ({str(error).splitlines()[0] if str(error) else type(error).__name__})."
            f" Nothing was changed. Fetch its .onnx file and its charset (for PP-OCR, inference.onnx and inference.yml)"
            f" from https://huggingface.co/{repository}/tree/main into a folder {name},"
            f" and run `boxadjuster models add ./{name}`."
        ) from None


def characters(model: onnx.ModelProto, file: Path, charset: Path | None) -> list[str]:
    """From the named file, else the ONNX metadata (RapidOCR's way), else inference.yml (PaddleOCR's)."""
    metadata = {entry.key: entry.value for entry in model.metadata_props}
    settings = file.with_name("inference.yml")
    try:
        if charset or "character" in metadata:
            text = charset.read_text("utf-8-sig") if charset else metadata["character"]
            lines = [line for line in text.split("\n") if line]
            return list(lines[0]) if len(lines) == 1 else lines
        if settings.exists():
            return [str(c) for c in yaml.safe_load(settings.read_bytes())["PostProcess"]["character_dict"]]
    except (UnicodeDecodeError, yaml.YAMLError, KeyError, TypeError) as error:
        raise ModelError(f"cannot read a charset from {charset or settings}: {error}") from None
    raise ModelError(f"{file} does not say what its classes are: give --charset FILE, with one character on each line")
