"""`serve` in a real browser, with a real PyTorch and a real TensorFlow."""

import base64
import json
import os
import signal
import subprocess
import time
import urllib.request
import zipfile

import pytest
from conftest import PROGRAM
from playwright.sync_api import expect
from test_probe import NATIVE, SHUFFLE, TABLE

RUN_MS = 180_000
PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
MARKUP = "<img src=x onerror=\"document.title='run'\"></script> **bold** @someone"


class Server:
    def __init__(self, data, *arguments, **variables):
        self.command, self.variables = [PROGRAM, "serve", "--data", data, *arguments], os.environ | variables
        self.start(0)

    def start(self, port):
        self.process = subprocess.Popen(
            [*self.command, "--port", str(port)], stdout=subprocess.PIPE, env=self.variables
        )
        self.address = self.process.stdout.readline().decode().strip()
        deadline = time.monotonic() + 600
        while any(library["work"] for library in self.ask("libraries")):
            assert time.monotonic() < deadline
            time.sleep(0.2)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def ask(self, path, body=None):
        sent = body and json.dumps(body).encode()
        request = urllib.request.Request(f"{self.address}api/{path}", sent, {"content-type": "application/json"})
        return json.load(urllib.request.urlopen(request))

    def converse(self, *actions):
        view = self.ask("conversations", {"library": self.ask("libraries")[0]["id"]})
        for action in actions:
            action = {"do": "say", "text": action} if isinstance(action, str) else {"do": "pick", "cards": action}
            view = self.ask(f"conversations/{view['id']}", {"revision": view["revision"], **action})
        return view, self.ask(f"conversations/{view['id']}/report")


@pytest.fixture
def serve(tmp_path):
    servers = []
    yield (
        lambda *arguments, **variables: (
            servers.append(Server(tmp_path / "data", *arguments, **variables)) or servers[-1]
        )
    )
    for server in servers:
        server.kill()


@pytest.fixture(scope="module")
def pytorch(tmp_path_factory):
    source = tmp_path_factory.mktemp("source")
    (source / NATIVE).mkdir(parents=True)
    (source / NATIVE / "native_functions.yaml").write_text(TABLE)
    (source / NATIVE / "Shuffle.cpp").write_text("#include <ATen/ATen.h>\n" + SHUFFLE)
    explored = [f"--explore=torch.nn.functional.{name}" for name in ("pixel_shuffle", "channel_shuffle", "relu")]
    server = Server(
        tmp_path_factory.mktemp("data"), f"--library=PyTorch={source},{os.environ['TORCH_PYTHON']}", *explored
    )
    yield server
    server.kill()


@pytest.fixture
def browse(chromium):
    pages, requests, errors = [], [], []

    def open_page(server, width=1280, scheme="light"):
        permissions = ["clipboard-read", "clipboard-write"]
        page = chromium.new_page(viewport={"width": width, "height": 800}, color_scheme=scheme, permissions=permissions)
        page.on("request", lambda request: requests.append(request.url.startswith(server.address)))
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(server.address)
        pages.append(page)
        return page

    yield open_page
    assert not errors and all(requests) and all(page.title() != "run" for page in pages)
    for page in pages:
        page.close()


def last(page):
    return page.locator(".message").last


def say(page, text, reply):
    page.get_by_label("Your message").fill(text)
    page.keyboard.press("Enter")
    expect(last(page)).to_contain_text(reply, timeout=RUN_MS)


def press(page, name):
    """Reaches a button or a link by Tab alone."""
    target = page.get_by_role("button", name=name).or_(page.get_by_role("link", name=name)).first
    expect(target).to_be_enabled()
    for _ in range(200):
        if target.evaluate("it => it === document.activeElement"):
            return page.keyboard.press("Enter")
        page.keyboard.press("Tab")
    raise AssertionError(f"the keyboard does not reach {name}")


def script_of_report(page):
    page.get_by_role("button", name="Finish").click()
    page.get_by_role("link", name="See the report").click(timeout=RUN_MS)
    expect(page.locator("#verdict")).to_have_text("Reproduced")
    return page.locator("#parts > pre").first.inner_text()


def test_a_vague_sentence_ends_in_a_small_script_that_crashes_pytorch(browse, pytorch, repo):
    page = browse(pytorch)
    page.get_by_role("button", name="PyTorch").click()
    say(page, "my training job just died", "not in which operation")
    say(page, "it was rearranging pixels to upscale an image", "floating point exception")
    expect(last(page).locator(".marked").first).to_contain_text("upscale_factor")
    last(page).get_by_role("button").first.click()
    expect(last(page)).to_contain_text("What did you expect")
    say(page, "a normal error message", "What did you do first")
    say(page, "make a 16 by 6 by 6 float tensor", "torch.rand([16, 6, 6])")
    say(page, "add a batch dimension", "I read that as x = x.unsqueeze(0)")
    say(page, "unused = torch.linalg.inv(torch.eye(3))", "I have added that step")
    expect(page.locator("#recent .card").last).to_contain_text("3 × 3")
    last(page).get_by_label("Call").check()
    last(page).get_by_role("button", name="Add the ticked steps").click()
    expect(page.locator("#steps li")).to_have_count(4)

    script = script_of_report(page)
    assert "unused" not in script and "16" not in script and "pixel_shuffle(x, " in script
    repo.run(os.environ["TORCH_PYTHON"], "-c", script, status=-signal.SIGFPE)
    expect(page.locator("#parts")).to_contain_text("pixel_shuffle_cpu(const Tensor& input", timeout=RUN_MS)
    expect(page.locator("#parts")).to_contain_text("def test_pixel_shuffle_rejects_bad_upscale_factor")
    page.get_by_role("button", name="Copy as Markdown").click()
    expect(page.locator("#copied")).to_have_text("Copied.")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download").click()
    markdown = download.value.path().read_text()
    assert markdown == page.evaluate("navigator.clipboard.readText()")
    assert (
        script in markdown and "### Versions" in markdown and "torch: 2.6" in markdown and "+  TORCH_CHECK" in markdown
    )

    _, again = pytorch.converse("pixel_shuffle crashes", [0], "an error", [0, 1], "done")
    assert again["report"]["verdict"] == "Reproduced" and "duplicate of report" in again["markdown"]


def test_a_vague_sentence_ends_in_a_script_that_crashes_tensorflow(browse, serve, repo):
    python = os.environ["TENSORFLOW_PYTHON"]
    page = browse(serve(f"--library=TensorFlow=,{python}", "--explore=tf.image.draw_bounding_boxes"))
    page.get_by_role("button", name="TensorFlow").click()
    say(page, "python quit on me", "not in which operation")
    say(page, "when I draw boxes on my pictures", "DrawBoundingBoxes")
    last(page).get_by_role("button").first.click()
    expect(last(page)).to_contain_text("What did you expect")
    say(page, "the picture with a box on it", "What did you do first")
    say(page, "I loaded one picture, 48 by 64 by 3", "[48, 64, 3]")
    say(page, "call DrawBoundingBoxes on the picture", "also needs boxes")
    say(page, "the boxes are zeros of shape (1, 1, 4)", "The step that was waiting now follows it")
    repo.run(python, "-c", script_of_report(page), status=-signal.SIGABRT)


def test_a_run_tells_an_error_and_a_pass_from_a_crash(pytorch):
    start = ["pixel_shuffle crashes", [0], "an error", "x = torch.ones(1, 4, 2, 2)"]
    view, refused = pytorch.converse(*start, "F.pixel_shuffle(x, 0)", "done")
    assert "positive upscale_factor" in refused["markdown"] and view["messages"][-1]["cards"][0]["tone"] == "valid"
    assert pytorch.converse(*start, "F.pixel_shuffle(x, 2)", "done")[1]["report"]["verdict"] == "Did not fail"
    guarded = 'if __name__ == "__main__":\n    F.pixel_shuffle(x.cuda(), 2**32)'
    view, other = pytorch.converse("relu crashes", [0], *start[2:], guarded, "done")
    assert (
        "pixel_shuffle: a floating point" in other["report"]["title"] and "on the CPU" in view["messages"][-1]["text"]
    )
    view, _ = pytorch.converse(*start, "y = torch.linalg.inv(torch.ones(2, 3))")
    assert view["offer"]["kind"] == "doubtful" and "square" in view["messages"][-1]["text"]


def test_steps_run_only_in_the_sandbox(pytorch, serve, tmp_path):
    steps = ["pixel_shuffle crashes", [0], "an error", f"open({str(tmp_path / 'escaped')!r}, 'w')", "done"]
    assert "FileNotFoundError" in pytorch.converse(*steps)[1]["markdown"]
    bare = serve(f"--library=torch=,{os.environ['TORCH_PYTHON']}", "--explore=pixel_shuffle", PATH=str(tmp_path))
    report = bare.converse(*steps)[1]
    assert report["report"]["verdict"] == "Not run" and "bubblewrap is not installed" in report["markdown"]
    assert bare.ask("libraries")[0]["model"]["failures"] == 0 and not (tmp_path / "escaped").exists()


@pytest.mark.parametrize(("width", "scheme", "background"), [(1280, "light", 246), (390, "dark", 15)])
def test_the_example_works_by_keyboard_and_survives_a_reload_going_back_and_a_kill(
    browse, serve, width, scheme, background
):
    server = serve()
    page = browse(server, width, scheme)
    assert page.evaluate("getComputedStyle(document.body).backgroundColor").startswith(f"rgb({background},")
    press(page, "PyTorch (example)")
    say(page, f"pixel shuffle crashed {MARKUP}", "floating point exception")
    press(page, "Yes, that is it")
    expect(last(page)).to_contain_text("What did you expect")
    say(page, "an error", "What did you do first")
    say(page, "make a 3 by 4 float tensor", "[3, 4]")
    say(page, "transpose it", "transpose")
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")

    press(page, "Move up step 2")
    expect(page.locator("#steps li").first).to_contain_text("nothing has made x")
    press(page, "Delete step 1")
    expect(page.locator("#steps li")).to_have_count(1)
    press(page, "Edit step 1")
    page.get_by_label("Step 1", exact=True).fill("5 by 7 ones")
    page.keyboard.press("Enter")
    expect(page.locator("#steps")).to_contain_text("x = torch.ones([5, 7])")

    page.get_by_label("Your message").fill("half a thought")
    press(page, "Preview")
    expect(page.locator("#parts blockquote").first).to_contain_text(MARKUP)
    page.go_back()
    server.kill()
    page.get_by_label("Your message").press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("does not answer")
    server.start(server.address.split(":")[-1].strip("/"))
    page.reload()
    expect(page.get_by_label("Your message")).to_have_value("half a thought")
    expect(page.locator(".reporter").first).to_contain_text(MARKUP)
    press(page, "Restart")
    expect(page.locator(".message")).to_have_count(1)
    page.go_back()
    press(page, "Finish")
    press(page, "See the report")
    expect(page.locator("#verdict")).to_have_text("Not run")
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    press(page, "Help")
    expect(page.get_by_role("dialog")).to_contain_text("Nothing is ever posted")


def test_the_panel_adds_a_library_and_says_what_is_wrong(browse, serve, tmp_path):
    server = serve()
    server.converse("pixel shuffle crashed", [0], "an error", [0, 1], "done")
    page = browse(server, 390)
    page.get_by_role("link", name="Maintainer").click()
    expect(page.locator("#reports")).to_contain_text("Not run")
    (tmp_path / "icon.png").write_bytes(base64.b64decode(PIXEL))

    def add(files):
        with zipfile.ZipFile(tmp_path / "library.zip", "w", zipfile.ZIP_DEFLATED) as archive:
            for name, text in files.items():
                archive.writestr(name, text)
        page.get_by_label("Name").fill("Our <b>models</b>")
        page.get_by_label("Icon").set_input_files(tmp_path / "icon.png")
        page.get_by_label("ZIP").set_input_files(tmp_path / "library.zip")
        page.get_by_role("button", name="Add").click()

    add({"../outside.py": ""})
    expect(page.get_by_role("alert")).to_contain_text("points outside its folder")
    add({"execution.json": '{"version": 1}'})
    expect(page.locator("#libraries")).to_contain_text("missing field build")
    add({"train.py": "import torch\nx = torch.rand(2, 3)\ntorch.cumsum(x, 0)\n", "broken.py": "torch.(("})
    expect(page.locator("#libraries")).to_contain_text("broken.py was left out")
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    page.go_back()
    tile = page.get_by_role("button", name="Our <b>models</b>")
    expect(tile.locator("img")).to_have_js_property("naturalWidth", 1)
    tile.click()
    say(page, "the cumsum aborts", "torch.cumsum")


WORDS = [
    "a 2 by 3 by 4 tensor of ones|swap axes 0 and 2|flatten it|reshape it to 4 by 6|keep the last 2 rows|add a batch dimension",
    "random normal values, 2x5x5x3|move the channels to the front|cast it to float64|multiply it by 2|fill it with 7",
    "random integers between 0 and 9, shape (3, 1)|squeeze it|tile it 2 times|expand it to 4 by 6|transpose it|take row 1",
    "an int64 tensor with 1, 2, 3 and 4|reshape it into a column|drop the first row|a boolean mask of shape 2 by 0",
    "a 3 by 3 identity matrix|apply relu|a scalar tensor holding 0.5|a complex tensor of shape [2]|a 2 by 2 qint8 tensor",
]
CODE = {
    "torch": "x = torch.arange(12).view(3, -1)|x = x[..., :3]|x = x[None, 1:, -2]|y = torch.cat([x, x]).t().half()|y = y @ y.T"
    "|z = torch.randint(0, 5, (2, 3)).narrow(1, 0, 2).repeat(2, 1, 1)|z = torch.stack([z, z], -1).permute(3, 0, 1, 2) * 2",
    "tensorflow": "x = tf.reshape(tf.range(6), [2, -1])|x = tf.transpose(tf.expand_dims(x, -1))|y = tf.fill([2, 1], 0.5)"
    "|y = tf.Variable(np.zeros((3, 1)))|z = tf.constant(1, tf.int64, [2, 2])|z = tf.concat([z, z], 1)[:1]",
}


@pytest.mark.parametrize("module", CODE)
def test_the_shapes_and_dtypes_on_the_cards_are_those_of_the_real_library(serve, repo, module):
    python = os.environ[f"{module.upper()}_PYTHON"]
    # Without a sandbox nothing is run, so the cards show only what reading the steps tells.
    server = serve(
        f"--library={module}=,{python}", "--explore=" + {"torch": "cumsum", "tensorflow": "Cumsum"}[module], PATH=""
    )
    program = ["import numpy as np", "import torch" if module == "torch" else "import tensorflow as tf"]
    for steps in (each.split("|") for each in [*WORDS, CODE[module]]):
        for count in range(1, len(steps) + 1):
            view, _ = server.converse("cumsum crashed", [0], "an error", *steps[:count])
            assert len(view["steps"]) == count, view["messages"][-1]["text"]
            card = view["recent"][-1]
            name, shape, label = (card["values"][-1][key] for key in ("name", "shape", "label"))
            program += [card["code"], f"assert list(map(str, {name}.shape)) == {shape}, {card['code']!r}"]
            program += [
                f"assert getattr({name}.dtype, 'name', str({name}.dtype)[6:]) in {label.split()}, {card['code']!r}"
            ]
    repo.run(python, "-c", "\n".join(program))
