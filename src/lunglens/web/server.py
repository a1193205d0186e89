"""Everything that `lunglens serve` runs: the web server, the workers and the extensions' services."""

import ipaddress
import signal
import socket
import tempfile
import warnings
from collections.abc import Callable
from contextlib import ExitStack

from django.conf import settings
from django.core.management import call_command
from django.core.wsgi import get_wsgi_application
from django.urls import reverse
from waitress.server import create_server

from lunglens.clinical import rulebook
from lunglens.findings import LungLensError
from lunglens.web import accounts, model_files, uploads, workers
from lunglens.web.extensions import EXTENSIONS, ServeOptions
from lunglens.web.models import Site


def serve(options: ServeOptions, say: Callable[[str], None]) -> None:
    """Serve until interrupted."""
    # The decoders' warnings quote header values, and large uploads must not be spooled outside the data folder.
    warnings.filterwarnings("ignore", module="pydicom|PIL|highdicom")
    tempfile.tempdir = settings.FILE_UPLOAD_TEMP_DIR
    # An upgrade may have brought a new default model.
    if model := model_files.describe(Site.current().model_file):
        model_files.use_model(model)
    rulebook()  # A fault in a site's own rules is better met now than with the first patient.
    call_command("clearsessions")
    reverse("worklist")  # Imports every page now, and not while the first user waits.
    listener = _listen(options)
    server = create_server(
        get_wsgi_application(),
        sockets=[listener],
        threads=16,
        connection_limit=400,
        asyncore_use_poll=True,
        recv_bytes=1 << 20,
        max_request_body_size=uploads.MAX_BYTES + (16 << 20),
        url_scheme="https" if settings.SESSION_COOKIE_SECURE else "http",
        ident="LungLens",
    )
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with ExitStack() as running:
        running.enter_context(workers.working(options.workers))
        for extension in EXTENSIONS:
            if extension.service:
                running.enter_context(extension.service(options))
        host, port, *_ = listener.getsockname()
        _announce(host, port, say)
        server.run()


def _listen(options: ServeOptions) -> socket.socket:
    family = socket.AF_INET6 if ":" in options.host else socket.AF_INET
    try:
        return socket.create_server((options.host, options.port), family=family)
    except OSError as error:
        raise LungLensError(
            f"Cannot listen on {options.host}, port {options.port}: {error.strerror}. Choose another with --port."
        ) from error


def _announce(host: str, port: int, say: Callable[[str], None]) -> None:
    address = ipaddress.ip_address(host)
    shown = "localhost" if address.is_unspecified else f"[{host}]" if address.version == 6 else host
    url = settings.PUBLIC_URL or f"http://{shown}:{port}"
    say(f"LungLens is running at {url}/ with its data in {settings.DATA_DIR}")
    if not address.is_loopback and not settings.SESSION_COOKIE_SECURE:
        say("Passwords and films cross the network unencrypted. Put a TLS proxy in front and give --public-url.")
    if token := accounts.setup_token():
        say(f"Create the administrator with this one-time link:\n{url}{reverse('setup', args=[token])}")
