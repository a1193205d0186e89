"""A real `lunglens serve`, the real model, Orthanc and `storescu`, on loopback."""

import os
import random
from collections import Counter
from datetime import date

import pytest
from PIL import Image

from benchmarks.orthanc import Orthanc, storescu
from benchmarks.pacs import ASSOCIATIONS, add_link, add_pacs
from benchmarks.server import Server, free_port, submit
from lunglens.imaging import load
from tests.exchange.support import as_bytes, eventually, film_dataset, need

INSTANCES = int(os.environ.get("LUNGLENS_TEST_INSTANCES", "1000"))


@pytest.fixture
def port():
    return free_port()


@pytest.fixture
def site(tmp_path, port, new_database):
    need("Orthanc"), need("storescu")
    with Server(tmp_path / "site", "--dicom-port", port, database_url=new_database()) as server:
        yield server
    log = server.log.read_text(encoding="utf-8")
    assert "Traceback" not in log and "ERROR" not in log and "Okafor" not in log, log


@pytest.fixture(scope="module")
def small(chest_film, leg_film):
    def shrink(path):
        return Image.fromarray(load(path).preview(256)).resize((256, 256), Image.Resampling.BOX)

    return {"chest": shrink(chest_film), "leg": shrink(leg_film)}


def page(site, path):
    return site.session.get(site.url + path).text


def outbox_is_empty(site):
    return not site.queued() and "Nothing is waiting" in page(site, "/hospital/outbox/")


def test_a_film_goes_round_by_both_transports_with_no_loop(site, port, tmp_path, chest_film):
    with Orthanc(tmp_path / "a", forward_to=port) as router, Orthanc(tmp_path / "b", forward_to=port) as web:
        add_pacs(site, router, "store")
        add_pacs(site, web, "stow")
        assert "Listening on port" in page(site, "/hospital/")
        for pacs in (router, web):
            assert storescu(pacs.port, [chest_film]).wait() == 0
        # Each Orthanc routes the four results straight back.
        eventually(lambda: "Passed over 8 objects" in page(site, "/status"))
        assert outbox_is_empty(site) and [case["outcome"] for case in site.cases()] == ["findings"]
        for pacs in (router, web):
            (study,) = pacs.get("/studies?expand")
            modalities = [pacs.get(f"/series/{key}")["MainDicomTags"]["Modality"] for key in study["Series"]]
            assert (sorted(modalities), len(pacs.arrivals())) == (["CR", "DOC", "OT", "SEG", "SR"], 5)


def test_senders_polling_and_a_folder_feed_the_one_queue(site, port, pacs, tmp_path, small):
    def write(name, folder=tmp_path):
        source = film_dataset(small["chest"], PatientID=name, StudyDate=f"{date.today():%Y%m%d}", StudyTime="000000")
        (folder / name).write_bytes(as_bytes(source))
        return folder / name

    (scans := tmp_path / "scans").mkdir()
    os.utime(write("old1", scans), (0, 0))
    pacs.upload(as_bytes(film_dataset(PatientID="old2")))
    add_link(site, "folder", folder=scans)
    add_link(site, "dicomweb", url=pacs.dicomweb, interval=1)
    add_link(site, "sender", network="127.0.0.1", ae_title="CONSOLE")
    eventually(lambda: page(site, "/hospital/").count("Working") == 2)

    assert storescu(port, [write("stranger")]).wait() != 0
    assert "Turned away STORESCU" in page(site, "/hospital/")
    both = write("both")
    assert storescu(port, [both], "--aetitle", "CONSOLE").wait() == 0
    pacs.upload(both.read_bytes())
    site.kill()
    pacs.upload(write("polled").read_bytes())
    write("scan1", scans)
    site.start()
    eventually(lambda: len(site.cases()) >= 3 and not site.queued())
    assert sorted(case["patient_id"] for case in site.cases()) == ["both", "polled", "scan1"]


def test_silent_mode_reads_and_sends_nothing(site, port, pacs, tmp_path, small):
    add_pacs(site, pacs, "store")
    for name, silent in (("quiet", "on"), ("loud", "off")):
        submit(site.session, f"{site.url}/hospital/silent/", {"silent": silent})
        (tmp_path / name).write_bytes(as_bytes(film_dataset(small["chest"], PatientID=name)))
        assert storescu(port, [tmp_path / name]).wait() == 0
        eventually(lambda: outbox_is_empty(site))
    assert len(site.cases()) == 2 and {dataset.PatientID for dataset in pacs.datasets()} == {"loud"}


def test_a_thousand_instances_through_an_outage_and_two_power_cuts(site, port, pacs, tmp_path, small):
    """Senders repeat only what was not acknowledged, as a router does, so a false acknowledgement loses a film."""
    kinds, files = {}, []
    for index in range(INSTANCES):
        kind = ("chest", "leg", "chest", "lateral")[index % 4]
        view = "LL" if kind == "lateral" else "PA"
        source = film_dataset(small.get(kind, small["chest"]), PatientID=f"P{index}", ViewPosition=view)
        kinds[source.PatientID] = kind
        files.append(tmp_path / f"{index}.dcm")
        files[-1].write_bytes(as_bytes(source))
    shuffle = random.Random(0)
    files += shuffle.sample(files, INSTANCES // 10)
    shuffle.shuffle(files)
    shares = [files[first::ASSOCIATIONS] for first in range(ASSOCIATIONS)]

    def send(interruption=lambda: None):
        senders = [storescu(port, share, "--verbose") for share in shares if share]
        interruption()
        for share, sender in zip([share for share in shares if share], senders, strict=True):
            del share[: sender.communicate()[0].count("Store Response (Success)")]

    def cut_the_power_while_films_arrive():
        eventually(lambda: len(list(site.data_dir.glob("cases/*/*"))) >= INSTANCES // 3)
        site.kill()

    add_pacs(site, pacs, "store")
    send(cut_the_power_while_films_arrive)
    assert any(shares)
    site.start()
    send(lambda: (eventually(lambda: pacs.count() >= 4), pacs.stop()))
    assert not any(shares)
    eventually(lambda: "does not answer" in page(site, "/hospital/"))
    pacs.start()
    eventually(lambda: pacs.count() >= 2 * INSTANCES, 1800, step=1)
    site.kill()
    site.start()
    eventually(lambda: outbox_is_empty(site), 1800, step=1)

    cases = site.cases()
    assert Counter(case["patient_id"] for case in cases) == dict.fromkeys(kinds, 1)
    for case in cases:
        read = case["outcome"] in ("findings", "uncertain", "no_findings")
        assert read if kinds[case["patient_id"]] == "chest" else case["outcome"] == "not_analysed"
    held = {study["PatientMainDicomTags"]["PatientID"]: len(study["Series"]) for study in pacs.get("/studies?expand")}
    assert held == {name: 4 if kind == "chest" else 3 for name, kind in kinds.items()}
    assert pacs.count() == len(pacs.arrivals()) == sum(held.values())
