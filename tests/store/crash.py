"""Run a night, and copy the output folder before and after each change to it: what a kill there would leave."""

import shutil
import sys
from pathlib import Path

from calibrant.cli import main

output, copies, arguments = Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:]
taken, is_copying = 0, False


def copy_output(event, details):
    global taken, is_copying
    is_write = event in ("os.rename", "os.remove", "os.mkdir") or (event == "open" and "w" in str(details[1]))
    if is_write and not is_copying and str(details[0]).startswith(str(output)):
        is_copying = True
        copy = shutil.copytree(output, copies / str(taken))
        if event == "os.rename":  # killed while the draft was half written
            draft = copy / Path(details[0]).relative_to(output)
            draft.write_bytes(draft.read_bytes()[: draft.stat().st_size // 2])
        taken, is_copying = taken + 1, False


sys.addaudithook(copy_output)
sys.exit(main(arguments))
