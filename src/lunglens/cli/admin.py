"""`lunglens admin`: looking after a workstation from its own computer."""

from pathlib import Path
from typing import Annotated

import typer

from lunglens.cli.serve import DEFAULT_DATA_DIR, DatabaseUrl, DataDir
from lunglens.findings import LungLensError

command = typer.Typer(help="Back up or restore a workstation, or reset a password.", no_args_is_help=True)


def _open(data_dir: Path, database_url: str) -> None:
    from lunglens.web import startup

    # A mistyped folder would otherwise give a backup of nothing, and report success.
    if not (data_dir.expanduser() / "secret.key").is_file():
        raise LungLensError(f"There is no workstation in {data_dir}. Name its folder with --data-dir.")
    startup.configure(data_dir, database_url)
    startup.check_tables()


@command.command()
def backup(
    file: Annotated[Path, typer.Argument(help="The zip to write.")],
    data_dir: DataDir = DEFAULT_DATA_DIR,
    database_url: DatabaseUrl = "",
) -> None:
    """Write every film, report, account and setting to one file. The server may keep running."""
    _open(data_dir, database_url)
    from lunglens.web.backup import make_backup

    print(
        f"Cases backed up to {file}: {make_backup(file, 'command line')}. It holds patient data and is not encrypted."
    )


@command.command()
def restore(
    file: Annotated[Path, typer.Argument(help="A backup.", exists=True, dir_okay=False)],
    data_dir: DataDir = DEFAULT_DATA_DIR,
    database_url: DatabaseUrl = "",
) -> None:
    """Fill a new data folder, and an empty database, from a backup."""
    from lunglens.web import startup

    startup.configure(data_dir, database_url)
    startup.migrate()
    from lunglens.web.backup import restore_backup

    print(f"Cases restored to {data_dir}: {restore_backup(file)}.")


@command.command()
def reset_password(username: str, data_dir: DataDir = DEFAULT_DATA_DIR, database_url: DatabaseUrl = "") -> None:
    """Print a one-time link at which a user chooses a new password. Using it also lifts a lock."""
    _open(data_dir, database_url)
    from lunglens.web import accounts, audit
    from lunglens.web.models import User

    user = User.objects.filter(username=username.lower()).first()
    if user is None:
        names = ", ".join(User.objects.order_by("username").values_list("username", flat=True))
        raise LungLensError(f"There is no such user. The users are: {names}.")
    audit.record("command line", "made a password link", detail=user.username)
    print(f"Open this path on the workstation, within three days: {accounts.reset_path(user)}")
