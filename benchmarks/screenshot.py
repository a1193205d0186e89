"""Take the manual's picture of the workstation, with the demo film and an invented patient."""

import tempfile
from pathlib import Path

import data_store
import pydicom
from playwright.sync_api import expect, sync_playwright

from benchmarks.server import Server
from benchmarks.workstation import logged_in_page


def main() -> None:
    film = pydicom.dcmread(data_store.DataStore().get_path("RG1_UNCR.dcm"))
    film.update({"PatientName": "Sample^Patient", "PatientID": "DEMO-0412", "PatientSex": "F", "AccessionNumber": ""})
    film.update({"PatientBirthDate": "19590302", "PatientAge": "067Y", "StudyDate": "20261228"})
    with tempfile.TemporaryDirectory() as folder, Server(Path(folder, "site")) as server, sync_playwright() as browsers:
        film.save_as(path := Path(folder, "chest.dcm"))
        upload = {"file": (path.name, path.read_bytes())}
        server.api.post(f"{server.url}/api/readings", {"spo2": "88"}, files=upload).raise_for_status()
        page = logged_in_page(browsers, server)
        page.set_viewport_size({"width": 1440, "height": 900})
        page.goto(server.url)
        page.get_by_role("link", name="Sample, Patient").click()
        expect(page.locator("#layer-name")).to_contain_text("heat map")
        page.wait_for_load_state("networkidle")
        page.screenshot(path=Path(__file__).parents[1] / "docs/images/workstation.png")


if __name__ == "__main__":
    main()
