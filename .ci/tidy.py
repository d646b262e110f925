"""Run clang-tidy once on each C++ file of a build, which may compile it several times."""

import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

build = Path(sys.argv[1])
entries = json.loads((build / "compile_commands.json").read_text())
# The last entry of a file has the widest instruction set.
commands = {entry["file"]: entry for entry in entries if "cmake_pch" not in entry["file"]}
for entry in commands.values():  # Clang cannot read GCC's precompiled header
    entry["command"] = re.sub(r"-include \S+cmake_pch\S+", "", entry["command"])
database = build / "tidy"
database.mkdir(exist_ok=True)
(database / "compile_commands.json").write_text(json.dumps(list(commands.values())))

# Clang has no omp.h of its own here, and cannot parse one attribute in GCC's.
compiler = entries[0]["command"].split()[0]
headers = subprocess.check_output([compiler, "-print-file-name=include"], text=True).strip()
extra = [f"-idirafter{headers}", "-D__malloc__(f)=__malloc__", "-w"]


def tidy(file):
    command = ["clang-tidy", "--quiet", "-p", database, *(f"--extra-arg={e}" for e in extra), file]
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode != 0:
        print(result.stdout, result.stderr, flush=True)
    return result.returncode


with ThreadPoolExecutor(os.cpu_count()) as pool:
    sys.exit(any(list(pool.map(tidy, commands))))
