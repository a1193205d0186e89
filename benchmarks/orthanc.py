"""A real Orthanc PACS in a temporary folder, and dcmtk's `storescu`, for the tests and the PACS benchmark."""

import json
import os
import re
import shutil
import subprocess
import time
from collections.abc import Iterable
from io import BytesIO
from pathlib import Path
from typing import Any, Self

import requests
from pydicom import Dataset, dcmread

from benchmarks.server import free_port, new_session

PLUGIN = Path("/usr/share/orthanc/plugins/libOrthancDicomWeb.so")
_LOG_ARRIVALS = "function ReceivedInstanceFilter(tags) print('arrived ' .. tags.SOPInstanceUID) return true end\n"
_FORWARD_ALL = "function OnStoredInstance(instance) SendToModality(instance, 'lunglens') end"

# Without this, dcmtk (which Orthanc uses too) waits about 40 ms at the end of each message.
_ENVIRONMENT = {**os.environ, "TCP_NODELAY": "1"}


def program(name: str) -> str | None:
    """Debian keeps Orthanc off an ordinary user's path. pynetdicom installs other programs under dcmtk's names."""
    return shutil.which(name, path=os.pathsep.join(["/usr/bin", "/usr/sbin", "/usr/local/bin", "/opt/homebrew/bin"]))


def storescu(port: int, files: Iterable[Path], *options: str) -> subprocess.Popen[str]:
    """Start sending files over one association."""
    command = [str(program("storescu")), "--required", *options, "127.0.0.1", str(port), *map(str, files)]
    return subprocess.Popen(
        command, env=_ENVIRONMENT, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, encoding="utf-8"
    )


class Orthanc:
    """It takes objects only from LUNGLENS and STORESCU on this machine. It routes them all to `forward_to`."""

    def __init__(self, folder: Path, forward_to: int | None = None, **options: Any) -> None:
        self.port, self.http_port = free_port(), free_port()
        self.url = f"http://127.0.0.1:{self.http_port}"
        self.dicomweb = f"{self.url}/dicom-web"
        self._folder, self._process = folder, None
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "route.lua").write_text(_LOG_ARRIVALS + (_FORWARD_ALL if forward_to else ""), encoding="utf-8")
        configuration = {
            "StorageDirectory": str(folder / "storage"),
            "IndexDirectory": str(folder / "storage"),
            "SyncStorageArea": False,
            "HttpPort": self.http_port,
            "RemoteAccessAllowed": False,
            "DicomPort": self.port,
            "DicomAet": "ORTHANC",
            "DicomCheckCalledAet": False,
            "DicomCheckModalityHost": True,
            "DicomAlwaysAllowStore": False,
            "DicomAlwaysAllowEcho": False,
            "DicomModalities": {
                "lunglens": ["LUNGLENS", "127.0.0.1", forward_to or self.port],
                "storescu": ["STORESCU", "127.0.0.1", self.port],
            },
            "LuaScripts": [str(folder / "route.lua")],
            "Plugins": [str(PLUGIN)],
            "DicomWeb": {"Enable": True},
        }
        (folder / "orthanc.json").write_text(json.dumps(configuration | options), encoding="utf-8")

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop(gently=False)

    def start(self) -> None:
        command = [str(program("Orthanc")), f"--logfile={self._folder / 'log'}", str(self._folder / "orthanc.json")]
        self._process = subprocess.Popen(command, env=_ENVIRONMENT)
        deadline = time.monotonic() + 120
        while self._process.poll() is None and time.monotonic() < deadline:
            try:
                self._request("GET", "/system")
                return
            except requests.RequestException:
                time.sleep(0.05)
        self.stop()
        raise RuntimeError(f"Orthanc did not start:\n{(self._folder / 'log').read_text(encoding='utf-8')}")

    def stop(self, gently: bool = True) -> None:
        if self._process:
            (self._process.terminate if gently else self._process.kill)()
            self._process.wait()
            self._process = None

    def get(self, path: str) -> Any:
        return self._request("GET", path).json()

    def count(self) -> int:
        return int(self.get("/statistics")["CountInstances"])

    def arrivals(self) -> list[str]:
        """The UID of every object that was sent to it, repeats included."""
        return re.findall(r"arrived ([\d.]+)", (self._folder / "log").read_text(encoding="utf-8", errors="replace"))

    def upload(self, data: bytes) -> None:
        self._request("POST", "/instances", data).raise_for_status()

    def datasets(self) -> list[Dataset]:
        files = (self._request("GET", f"/instances/{key}/file") for key in self.get("/instances"))
        return [dcmread(BytesIO(file.content)) for file in files]

    def _request(self, method: str, path: str, data: bytes | None = None) -> requests.Response:
        """Orthanc drops an idle connection after a second, so reusing one would race with that."""
        with new_session() as session:
            return session.request(method, self.url + path, data=data, timeout=120)
