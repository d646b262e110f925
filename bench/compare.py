"""Time meanmap beside its peers. Arguments pick races by a part of their name.

A module whose races have all run rewrites its table in the manual, and the README's.
"""

import contextlib
import inspect
import sys
from pathlib import Path

from threadpoolctl import threadpool_info

import meanmap as mm

from .experiments.common import publish
from .headline import headline
from .races import MODULES

HEADER = "| Work | meanmap | Peer | Its time | Its time over ours |\n|---|---|---|---|---|"


def main(wanted):
    with contextlib.suppress(OSError, IndexError):
        print(
            "CPU             ",
            Path("/proc/cpuinfo").read_text().split("model name")[1].split("\n")[0].strip("\t :"),
        )
    mm.show_config()
    # OPENBLAS_CORETYPE can hold the peers to an older instruction set than ours.
    print("OpenBLAS kernels", *sorted({own.get("architecture", "") for own in threadpool_info()}))
    print(f"\n{HEADER}")
    for module in MODULES:
        races = {
            f"{module.__name__}.{name}": function
            for name, function in vars(module).items()
            if name.startswith("race_") and inspect.isgeneratorfunction(function)
        }
        picked = [race for name, race in races.items() if any(p in name for p in wanted or [""])]
        lines = [HEADER]
        for race in picked:
            for row in race():
                print(row, flush=True)
                lines.append(str(row))
        if len(picked) == len(races):
            publish(module.__name__.removeprefix("bench."), "\n".join(lines))
            publish("headline", headline())


if __name__ == "__main__":
    main(sys.argv[1:])
