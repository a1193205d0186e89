"""The `lunglens` command. Each subcommand is the function `command` in the module of its name."""

import importlib
import sys

import typer

from lunglens.findings import LungLensError

_COMMANDS = ("read", "ask", "serve", "admin", "audit", "split", "evaluate", "calibrate", "train", "teach", "experiment")
_EXTRAS = {
    "eval": ("matplotlib", "pandas", "scipy", "sklearn"),
    "train": ("lightning", "onnx", "onnxscript", "optuna", "safetensors", "timm", "torch", "torchvision"),
    "llm": ("transformers",),
    "cluster": ("pyarrow", "ray"),
    "postgres": ("psycopg",),
}


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"LungLens {version('lunglens')}")
        raise typer.Exit


def _root(
    version: bool = typer.Option(False, "--version", callback=_show_version, help="Show the version and exit."),
) -> None:
    """Read chest X-rays offline, and train and validate the models that do. Not a certified medical device."""


def build_app(arguments: list[str]) -> typer.Typer:
    """The application, holding only the subcommand that is called, so that it starts quickly."""
    # Tracebacks stay plain because Typer's would print local variables, which hold patient data.
    app = typer.Typer(callback=_root, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    for name in [name for name in _COMMANDS if name in arguments[:1]] or _COMMANDS:
        command = importlib.import_module(f"lunglens.cli.{name}").command
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(command)
    return app


def main(arguments: list[str] | None = None) -> None:
    """Run a command. A wrong call or bad input exits with 2 and one message."""
    arguments = sys.argv[1:] if arguments is None else arguments
    try:
        build_app(arguments)(arguments, prog_name="lunglens")
    except LungLensError as error:
        _fail(str(error))
    except ModuleNotFoundError as error:
        extra = next((extra for extra, modules in _EXTRAS.items() if error.name in modules), None)
        if extra is None:
            raise
        extra = "train" if arguments[0] in ("train", "experiment") else extra
        _fail(f'This needs {error.name}. In the LungLens folder, run: pip install ".[{extra}]"')


def _fail(message: str) -> None:
    print(f"Error: {message}", file=sys.stderr)
    sys.exit(2)
