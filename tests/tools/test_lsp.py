"""`tensorguard lsp`, in a real editor and under `bench/editing.py`."""

import json
import shutil
import sys

from conftest import GUARD, PROJECT, operator


def test_neovim_shows_diagnostics_and_applies_the_actions_to_an_unsaved_buffer(repo, tmp_path):
    rank = '  TORCH_CHECK(self.dim() == 2, "a matrix 🙂");\n'
    saved = operator("first", rank + GUARD) + operator("second")
    repo.write("op.cpp", saved)
    script = PROJECT / "tests/tools/editor/session.lua"
    repo.run("nvim", "--headless", "--clean", "-n", "op.cpp", "-c", f"luafile {script}", SEEN=tmp_path / "seen")
    seen = json.loads((tmp_path / "seen").read_text())

    assert "problem" not in seen, seen
    assert [(line, rule) for line, rule, _ in seen["opened"]] == [(12, "zero-divisor")]
    assert "self.dim() == 2" in seen["hover"] and "parts" not in seen["hover"]
    assert [line for line, *_ in seen["edited"]] == [3, 11]
    text = "\n".join(seen["text"])
    assert "TORCH_CHECK(parts != 0" in text and "  // tensorguard: ignore[zero-divisor]" in text
    assert (repo.path / "op.cpp").read_text() == saved


def test_after_many_edits_the_server_agrees_with_an_audit(repo):
    shutil.copytree(PROJECT / "tests/released/2a5ea1f/project/aten", repo.path / "aten")
    command = [sys.executable, PROJECT / "bench/editing.py", repo.path, "aten/uses.cpp", "--edits", "40"]
    result = json.loads(repo.run(*command))
    assert result["agrees_with_audit"] and result["diagnostics"] > 10
