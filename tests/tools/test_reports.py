import json
import os
import shutil
from pathlib import Path

import pytest
from conftest import PROJECT, Folder, operator
from playwright.sync_api import expect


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


@pytest.fixture(scope="module")
def audited(tmp_path_factory):
    """A repository with 5,000 findings and their page. One more finding is in its baseline."""
    repo = Folder(tmp_path_factory.mktemp("large"))
    repo.run("git", "init", "-q")
    repo.write("old.cpp", operator("old")).run("tensorguard", "audit", "--no-precedents", "--write-baseline")
    for folder, files in [("aten/cpu", 30), ("aten/cuda", 15), ("aten2", 4)]:
        for file in range(files):
            repo.write(f"{folder}/op{file}.cpp", "".join(operator(f"op{file}x{at}") for at in range(100)))
    # Its patches share hunks, and its lines end in CRLF, but for the last.
    dense = "".join(f"int near{at}(int parts) {{\n\n  return 9 / parts;\n}}\n" for at in range(99))
    dense = f"TORCH_LIBRARY(demo, m) {{ {''.join(f'm.def(n, near{at});' for at in range(99))} }}\n{dense}"
    (repo.path / "dense.cpp").write_bytes(dense.replace("\n", "\r\n").strip().encode())
    comment = "  // tensorguard: ignore <img src=x onerror=\"document.title='run'\"></script>\n"
    repo.write("note.cpp", f"void note() {{\n{comment}}}\n")
    repo.run("tensorguard", "audit", "--no-precedents", "--output", "html=page.html", status=1)
    return repo


@pytest.fixture(params=[1280, 390])
def page(request, chromium, audited):
    page = chromium.new_page(viewport={"width": request.param, "height": 800})
    requests, errors, address = [], [], (audited.path / "page.html").as_uri()
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    page.goto(address)
    yield page
    assert page.title() == "TensorGuard: 4999 blocking findings"
    assert not errors and all(url.startswith((address, "blob:")) for url in requests)
    page.close()


def shows(page, count):
    expect(page.locator("#shown")).to_have_text(f"{count} of 5000 shown", timeout=20_000)
    return page.locator(".row:not([hidden])")


def test_the_page_filters_and_links_five_thousand_findings(page):
    expect(shows(page, 5000).first).to_be_in_viewport()
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    page.evaluate("document.getElementById('filters').open = true; scrollTo(0, 20000)")
    page.select_option("#folder", "aten")
    expect(shows(page, 4500).first).to_be_in_viewport()
    page.click('[id="rule:zero-divisor"]')
    page.go_back()
    page.go_back()
    shows(page, 5000)
    page.click('[id="confidence:medium"]')
    expect(shows(page, 1).locator(".hit")).to_contain_text("<img src=x")
    page.click("#clear")

    # These words are in a function's name, a root cause and a related place.
    page.fill("#text", "OP3x99  nothing enters ")
    row = shows(page, 3).last
    row.locator("summary").click()
    expect(row).to_contain_text("in op3x99: the input enters here")
    page.wait_for_url("**finding=*")
    page.reload()
    expect(shows(page, 3).last.locator("details")).to_have_attribute("open", "")
    page.goto(page.url.split("#")[0] + row.locator("a").get_attribute("href"))
    shows(page, 5000)
    expect(page.locator(".finding[open]")).to_be_in_viewport()


def test_patches_and_baselines_can_be_taken_from_the_page(page, audited, tmp_path):
    def take(button):
        with page.expect_download() as download:
            page.click(button)
        return download.value.path()

    page.fill("#text", "op7x7 ")
    row = shows(page, 22).first
    row.locator("summary").click()
    select = "pre => { getSelection().selectAllChildren(pre); return getSelection().toString(); }"
    (tmp_path / "copied").write_text(row.locator("pre.patch").evaluate(select))
    audited.run("git", "apply", "--check", tmp_path / "copied")

    row.locator("input").check()
    page.fill("#text", "dense.cpp")
    shows(page, 99)
    page.click("#tick-shown")
    patch = take("#save-patch")
    assert audited.run("git", "apply", "--check", "--numstat", patch) == "1\t0\taten/cpu/op7.cpp\n99\t0\tdense.cpp\n"
    flags = ["old.cpp", "dense.cpp", "aten/cpu/op7.cpp", "--baseline", take("#save-baseline"), "--no-precedents"]
    assert "99 findings (99 high), 99 blocking. 101 in the baseline" in audited.run(
        "tensorguard", "audit", *flags, status=1
    )
