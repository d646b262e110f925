"""Print one table of meanmap beside its peers. Arguments pick races by a part of their name."""

import contextlib
import inspect
import sys
from pathlib import Path

import meanmap as mm

from .races import MODULES


def main(wanted):
    with contextlib.suppress(OSError, IndexError):
        print(
            "CPU             ",
            Path("/proc/cpuinfo").read_text().split("model name")[1].split("\n")[0].strip("\t :"),
        )
    mm.show_config()
    print("\n| Work | meanmap | Peer | Its time | Its time over ours |\n|---|---|---|---|---|")
    for module in MODULES:
        for name, function in vars(module).items():
            full_name = f"{module.__name__}.{name}"
            is_race = name.startswith("race_") and inspect.isgeneratorfunction(function)
            if is_race and (not wanted or any(part in full_name for part in wanted)):
                for row in function():
                    print(row, flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
