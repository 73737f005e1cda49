"""The command line. Commands import their heavy modules when they run, so that each starts quickly."""

import io
import os
import sys

import typer

from boxadjuster.cli import adapt, label_studio, measure, models, refine, serve, train
from boxadjuster.cli.common import complain
from boxadjuster_client import BoxAdjusterError

_EXTRAS = dict.fromkeys(("torch", "safetensors", "fontTools", "wordfreq", "matplotlib"), "train") | {"ray": "ray"}

app = typer.Typer(
    help="Turns a weak text spotter's boxes into labels worth finetuning on.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (refine.refine, adapt.adapt, serve.serve, measure.evaluate, measure.bench, train.synth, train.train):
    app.command()(command)
app.add_typer(models.app, name="models")
app.add_typer(label_studio.app, name="label-studio")


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a file name may not fit the terminal's encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="boxadjuster")
    except BoxAdjusterError as error:
        complain(str(error))
    except OSError as error:
        complain(f"{os.fsdecode(error.filename)}: {error.strerror}" if error.filename else str(error))
    except ModuleNotFoundError as error:
        if error.name not in _EXTRAS:
            raise
        complain(f'this needs {error.name}: in the project\'s folder, run `pip install ".[{_EXTRAS[error.name]}]"`')
    sys.exit(1)
