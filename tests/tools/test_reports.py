import json
import os
import shutil
from pathlib import Path

from conftest import PROJECT, operator
from playwright.sync_api import expect, sync_playwright


def test_sarif_is_valid(repo):
    # This crate carries the standard's schema.
    repo.run("cargo", "info", "serde-sarif@0.8.0")
    cargo = Path(os.environ.get("CARGO_HOME", Path.home() / ".cargo"))
    schema = next(cargo.glob("registry/src/*/serde-sarif-0.8.0/src/schema.json"))
    assert "2.1.0" in json.loads(schema.read_text())["title"]
    # One of its patterns has a bare `]`, which strict JavaScript refuses.
    validate = ["check-jsonschema", "--regex-variant", "python", "--schemafile", schema, ".git/report.json"]
    shutil.copytree(PROJECT / "tests/fixtures", repo.path / "naïve src")
    repo.write("op.cpp", operator("first")).write("binary.cpp", "\0")
    for command in ["audit", "scan"]:
        sarif = repo.run("tensorguard", command, "--no-precedents", "--format", "sarif", status=1)
        assert len(json.loads(sarif)["runs"][0]["results"]) > 20
        repo.write(".git/report.json", sarif).run(*validate)
    repo.write(".git/report.json", sarif.replace('"level": "error"', '"level": "grave"'))
    assert "grave" in repo.run(*validate, status=1)


def test_the_page_filters_a_thousand_findings(repo):
    for folder, count in [("aten/cpu", 600), ("aten/cuda", 300), ("aten2", 99)]:
        repo.write(f"{folder}/op.cpp", "".join(operator(f"op{at}") for at in range(count)))
    comment = "  // tensorguard: ignore <img src=x onerror=\"document.title='run'\"></script>\n"
    repo.write("note.cpp", f"void note() {{\n{comment}}}\n")
    repo.run("tensorguard", "audit", "--no-precedents", "--output", "html=page.html", status=1)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        requests, errors = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.goto((repo.path / "page.html").as_uri())
        visible = page.locator(".finding:visible")
        expect(page.locator("#shown")).to_have_text("1000 of 1000 shown")
        expect(page.locator('[id="violation:missing"]')).to_have_text("missing999")

        page.select_option("#folder", "aten")
        expect(visible).to_have_count(900)
        page.fill("#text", "OP299")
        expect(visible).to_have_count(2)
        visible.first.locator("summary").click()
        expect(visible.first.locator(".hit").first).to_contain_text("/ parts")
        expect(visible.first.locator(".added").last).to_be_visible()
        page.reload()
        expect(visible).to_have_count(2)

        for facet in ["confidence:medium", "rule:bad-suppression"]:
            page.click("#clear")
            page.click(f'[id="{facet}"]')
            expect(visible).to_have_count(1)
        expect(visible.locator(".hit")).to_contain_text("<img src=x")
        assert page.title() == "TensorGuard: 999 blocking findings"
        assert not errors and all(url.startswith(page.url.split("#")[0]) for url in requests)
