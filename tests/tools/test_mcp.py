"""`tensorguard mcp`, through the official Python client, which also checks each result against its schema."""

import asyncio
import json
import os

from conftest import GUARD, PROGRAM, operator

from mcp import ClientSession, StdioServerParameters, stdio_client

DIVISION = '  return self.numel() / parts;\n}\n\nTORCH_LIBRARY_FRAGMENT(demo, m) {\n  m.def("first"'


def converse(repo, dialogue, *flags):
    """Runs `dialogue` with a function that calls a tool, and gives its result or the text of its error."""

    async def run():
        server = StdioServerParameters(
            command=str(PROGRAM), args=["mcp", "--repo", str(repo.path), *flags], env=dict(os.environ)
        )
        async with stdio_client(server) as streams, ClientSession(*streams) as session:
            await session.initialize()

            async def call(tool, **arguments):
                result = await session.call_tool(tool, arguments)
                return result.content[0].text if result.is_error else result.structured_content

            await dialogue(call, [tool.name for tool in (await session.list_tools()).tools])

    asyncio.run(run())


def test_a_client_finds_a_bug_and_has_its_own_claim_and_patch_judged(repo):
    async def dialogue(call, tools):
        assert tools == ["scan", "audit", "explain", "judge", "precedents", "verify_patch"]
        assert (await call("audit"))["total"] == 0
        repo.write("op.cpp", operator("first") + operator("second", GUARD))
        [finding] = (await call("scan"))["findings"]
        assert (finding["rule"], finding["line"], finding["fix"]["checked"]) == ("zero-divisor", 2, True)

        assert (await call("judge", path="op.cpp", function="first", condition="parts != 0"))["verdict"] == "open"
        enforced = await call("judge", path=str(repo.path / "op.cpp"), function="second", condition="parts != 0")
        assert enforced["by"] == {"path": "op.cpp", "line": 10}

        for purpose in [{"fingerprint": finding["fingerprint"]}, {"line": 2, "condition": "parts != 0"}]:
            results = [
                await call(
                    "verify_patch",
                    path="op.cpp",
                    old_text=DIVISION,
                    new_text=f"  TORCH_CHECK({test});\n{DIVISION}",
                    **purpose,
                )
                for test in ["parts != 0", "parts > 0", "parts >= 0"]
            ]
            assert [each["patch"] and each["patch"]["checked"] for each in results] == [True, False, None]
            assert "parts = 0" in results[2]["reason"]
        assert "zero" in (await call("explain", name="zero-divisor"))["text"]
        assert "stride" in (await call("precedents", query="a stride of zero divides"))["precedents"][0]["diff"]
        assert repo.run("git", "status", "--short") == " M op.cpp\n"

    converse(repo, dialogue)


def test_bad_arguments_get_clear_errors_and_nothing_outside_is_read(repo, tmp_path):
    (tmp_path / "secret.cpp").write_text(operator("secret"))
    (repo.path / "link.cpp").symlink_to(tmp_path / "secret.cpp")
    (repo.path / "above").symlink_to(tmp_path)

    async def dialogue(call, _tools):
        for path in ["../secret.cpp", str(tmp_path / "secret.cpp"), "link.cpp", "above/secret.cpp", "above"]:
            assert "outside the repository" in await call("audit", paths=[path])
            assert "outside the repository" in await call("judge", path=path, function="secret", condition="parts")
        diff = "--- a/link.cpp\n+++ b/link.cpp\n@@ -2,1 +2,2 @@\n+  trace();\n   return self.numel() / parts;\n"
        assert "secret" not in str(await call("scan", diff=diff)) + str(await call("scan")) + str(await call("audit"))
        assert "no file or folder" in await call("audit", paths=["gone.cpp"])
        assert "unknown field `path`" in await call("audit", path="op.cpp")
        assert "zero-divisor" in await call("audit", rules=["zero-divsor"])
        assert "nowhere" in await call("scan", revision="nowhere")
        assert "occurs 2 times" in await call(
            "verify_patch", path="op.cpp", old_text="numel", new_text="", fingerprint="0"
        )
        assert (await call("audit", paths=["op.cpp"]))["complete"]

    converse(repo, dialogue)


def test_the_pages_of_an_audit_add_up_to_the_command_lines(repo):
    repo.write("many.cpp", "".join(operator(f"op{at}") for at in range(45)))
    report = repo.run("tensorguard", "audit", "--no-precedents", "--ungrouped", "--format", "json", status=1)

    async def dialogue(call, _tools):
        pages = [await call("audit")]
        while pages[-1]["next_offset"]:
            pages.append(await call("audit", offset=pages[-1]["next_offset"]))
        assert [len(page["findings"]) for page in pages] == [20, 20, 5]
        found = [finding["fingerprint"] for page in pages for finding in page["findings"]]
        assert found == [finding["fingerprint"] for finding in json.loads(report)["findings"]]

    converse(repo, dialogue)


def test_with_a_python_an_operator_can_be_probed(repo):
    async def dialogue(call, _tools):
        result = await call("probe", operator="torch.nn.functional.pixel_shuffle", seconds=60)
        assert result["reached"] == 1 and "signal" in [failure["outcome"] for failure in result["failures"]]

    converse(repo, dialogue, "--python", os.environ["TORCH_PYTHON"])
