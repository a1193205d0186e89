"""`lunglens serve`, and the options that every command on a workstation's data shares."""

import os
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

DEFAULT_DATA_DIR = Path("~/.lunglens")
DataDir = Annotated[
    Path, typer.Option(envvar="LUNGLENS_DATA_DIR", help="The folder of films, models and the database.")
]
DatabaseUrl = Annotated[
    str,
    typer.Option(
        envvar="LUNGLENS_DATABASE_URL", show_default=False, help="postgresql://user:password@host/name; else SQLite."
    ),
]


def command(
    port: Annotated[int, typer.Option(min=0, max=65535, help="The port of the pages and the API.")] = 8000,
    dicom_port: Annotated[int | None, typer.Option(min=1, max=65535, help="Receive films by C-STORE here.")] = None,
    data_dir: DataDir = DEFAULT_DATA_DIR,
    host: Annotated[str, typer.Option(help="The address to listen on; 0.0.0.0 opens it to the network.")] = "127.0.0.1",
    public_url: Annotated[
        str, typer.Option(envvar="LUNGLENS_PUBLIC_URL", show_default=False, help="The address that users type.")
    ] = "",
    database_url: DatabaseUrl = "",
    workers: Annotated[
        int | None, typer.Option(min=1, max=64, show_default="half the cores, up to 4", help="Films read at a time.")
    ] = None,
) -> None:
    """Run the workstation: web pages, the REST API and the workers that read films."""
    from lunglens.web import startup

    startup.configure(data_dir, database_url, public_url, startup.own_names(host))
    startup.migrate()

    from lunglens.web.extensions import ServeOptions
    from lunglens.web.server import serve

    workers = workers or max(1, min(4, (os.cpu_count() or 2) // 2))
    serve(ServeOptions(host, port, dicom_port, workers), partial(print, flush=True))
