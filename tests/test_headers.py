from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_every_cpp_header_is_in_the_umbrella_and_in_the_manual():
    folder = ROOT / "cpp/include/meanmap"
    headers = {header.name for header in folder.iterdir()} - {"meanmap.hpp"}
    umbrella = (folder / "meanmap.hpp").read_text(encoding="utf-8")
    manual = (ROOT / "docs/cpp.md").read_text(encoding="utf-8")
    assert [name for name in headers if f'#include "meanmap/{name}"' not in umbrella] == []
    assert [name for name in headers if f"`{name}`" not in manual] == []
