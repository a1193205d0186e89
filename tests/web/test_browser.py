"""A first day at the workstation, in Chromium."""

import re
import shutil

import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from benchmarks.server import PASSWORD, Server
from benchmarks.workstation import CHROMIUM_FLAGS
from lunglens.imaging import load
from tests.web.postgres import missing
from tests.web.test_reports import text_of

PATIENCE = 90_000


@pytest.fixture
def page():
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(
            executable_path=shutil.which("chromium") or missing("chromium"), args=CHROMIUM_FLAGS
        )
        page = chromium.new_context(viewport={"width": 1440, "height": 900}).new_page()
        page.set_default_timeout(PATIENCE)
        expect.set_options(timeout=PATIENCE)
        yield page


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def test_from_first_start_to_the_signed_pdf(page, tmp_path, new_database, chest_film, leg_film, films):
    faults, asked = [], []
    page.on("pageerror", lambda error: faults.append(error.message))
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("request", lambda request: asked.append(request.url))
    with Server(tmp_path / "site", database_url=new_database(), set_up=False) as server:
        page.goto(server.setup_link)
        for label, text in [
            ("Full name", "Dr Amina Yusuf"),
            ("Username", "amina"),
            ("Password", PASSWORD),
            ("Password confirmation", PASSWORD),
        ]:
            page.get_by_label(label, exact=True).fill(text)
        button(page, "Create the administrator").click()
        expect(page.get_by_text("Nothing to report")).to_be_visible()

        with page.expect_file_chooser() as chooser:
            button(page, "Add films").click()
        chooser.value.set_files(chest_film)
        expect(page.locator("#layer-name")).to_contain_text("heat map")
        expect(page.locator("#verdict")).to_contain_text("Flagged for")
        expect(page.locator("#verdict")).not_to_contain_text("severe")
        work_the_viewer(page)

        page.keyboard.press("2")
        page.get_by_label("SpO2").fill("86")
        page.get_by_label("Clinical notes").fill("<b>Cough</b> for 3 weeks. No fever.")
        button(page, "Save").click()
        expect(page.locator("#verdict")).to_contain_text("Severity: severe")
        expect(page.locator("#severity")).to_contain_text("No fever")

        page.get_by_role("tab", name="Chat").click()
        page.get_by_label("Question").fill("How ill is the patient?")
        page.keyboard.press("Enter")
        expect(page.locator(".bubble").last).to_contain_text("severe")

        page.get_by_role("tab", name="Report").click()
        button(page, "Edit").click()
        page.get_by_label("Conclusion").fill("Many lung masses. Admit today.")
        button(page, "Save the text").click()
        expect(page.get_by_text("Conclusion · edited")).to_be_visible()
        button(page, "Sign").click()
        expect(page.locator("#report-text .notice")).to_contain_text("Signed by Dr Amina Yusuf")
        pdf = text_of(page.request.get(server.url + page.get_by_role("link", name="PDF").get_attribute("href")).body())
        for words in ("Many lung masses. Admit today.", "Signed by Dr Amina Yusuf", "86%"):
            assert words in pdf
        button(page, "Print").click()
        expect(page.frame_locator("#printout").locator("body")).to_contain_text("Many lung masses")
        amend_and_retract(page)

        folder = tmp_path / "ward"
        folder.mkdir()
        shutil.copy(leg_film, folder / "IM1")
        (folder / "Thumbs.db").write_bytes(b"junk")
        Image.fromarray(load(films()).pixels).rotate(90).save(folder / "photo.jpg")
        page.get_by_role("link", name="Worklist").click()
        page.set_input_files("#folder", folder)
        expect(page.locator("#upload")).to_contain_text("2 images added")
        expect(page.locator("#rows")).to_contain_text("Not analysed")
        page.get_by_label("Search").fill("photo")
        expect(page.locator(".cases tbody tr")).to_have_count(1)
        page.get_by_role("link", name="ward/photo.jpg").click()
        page.get_by_role("link", name="Crop and turn").click()
        button(page, "Turn").click()
        button(page, "Read it again").click()
        expect(page.locator("#findings")).to_contain_text("cropped")

        page.goto(f"{server.url}/api/docs")
        expect(page.get_by_text("/api/batches")).to_be_visible()
    assert faults == []
    assert [url for url in asked if not url.startswith((server.url, "data:"))] == []


def work_the_viewer(page):
    stage = page.locator("#this-film .stage")
    page.keyboard.press("l")
    expect(page.locator("img[data-shown-by=lungs]")).to_be_visible()
    for _ in range(2):
        page.keyboard.press("+")
    expect(stage.locator(".film")).to_have_attribute("src", f"{page.url.partition('#')[0]}film.jpg?size=full")
    page.mouse.move(400, 400)
    page.mouse.down()
    page.mouse.move(450, 430)
    page.keyboard.down("Shift")
    page.mouse.move(400, 430)
    page.keyboard.up("Shift")
    page.mouse.up()
    assert "translate(50px, 30px) scale(1.69)" in stage.get_attribute("style")
    expect(page.get_by_label("Window")).to_have_value("205")
    page.keyboard.press("0")
    assert "scale(1)" in stage.get_attribute("style")
    page.keyboard.press("e")
    expect(page.locator("#layer-name")).to_have_text(re.compile("LIME$"))


def amend_and_retract(page):
    button(page, "Amend").click()
    expect(page.get_by_text("Being amended")).to_be_visible()
    page.get_by_role("tab", name="Findings").click()
    row = page.locator(".finding", has_text="Aspergillosis")
    row.locator("summary").click()
    row.get_by_role("button", name="Positive").click()
    expect(page.locator("#verdict")).to_contain_text("aspergillosis")
    page.get_by_role("tab", name="Report").click()
    button(page, "Edit").click()
    page.get_by_label("Conclusion").fill("Aspergillosis is likely.")
    button(page, "Save the text").click()
    button(page, "Sign the amendment").click()
    page.get_by_label("Why is the report amended?").fill("IgG came back")
    button(page, "Sign and issue").click()
    expect(page.get_by_role("link", name="Version 2")).to_be_visible()
    button(page, "Retract").click()
    page.get_by_label("Why is the report retracted?").fill("Wrong patient")
    button(page, "Issue the retraction").click()
    expect(page.get_by_text("The signed report was retracted")).to_be_visible()
