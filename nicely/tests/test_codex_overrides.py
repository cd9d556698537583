"""A `-c` flag must reach Codex as the value that was meant. These tests start no harness."""

import subprocess
import sys
import tomllib

import pytest

from nicely.harnesses import codex_config

ODD_STRINGS = {
    "empty": "",
    "quotes": "\"a\" 'b' \"\"\" '''",
    "backslashes": "C:\\new\\u0041\\e\\",
    "control characters": "".join(map(chr, range(0x20))) + "\r\n",
    "DEL": "\x7f",
    "non-ASCII": "jöurnal 日本 \x85 \u2028 \U0001f600",
    "dots": "/<session-flags>/config.toml:session_start:0:0",
    "syntax": "a.b = [{c}], # d",
}


@pytest.mark.parametrize("text", ODD_STRINGS.values(), ids=ODD_STRINGS)
def test_an_odd_string_survives_as_a_value_and_as_a_key(text):
    table = {text: {text: text}, "list": [{text: [text]}, {}], "flag": False, "number": 0}
    for value in (text, [text], table, [table, table]):
        flag, override = codex_config.flags({"outer.inner": value})
        assert flag == "-c" and "\n" not in override
        assert tomllib.loads(override) == {"outer": {"inner": value}}


def test_empty_containers_are_written_out():
    assert codex_config.flags({"a": [], "b": {}}) == ["-c", "a=[]", "-c", "b={}"]


def test_loading_the_adapter_imports_no_toml_writer():
    code = "import sys, nicely.harnesses.descriptors.codex; print('tomlkit' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
