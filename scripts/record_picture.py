"""Records docs/demo.svg from a real run.

After `scripts/demo` has set up: `.venv/bin/python -m scripts.record_picture`.
"""

import io
import os
import pty
import subprocess
from contextlib import suppress

from rich.console import Console
from rich.text import Text

from scripts.demo import CLAWHERD, EXAMPLE, demo, wait_until_settled
from tests.lab.stores import Stores, ms

WIDTH = 104
TEMPLATE = """<svg xml:space="preserve" viewBox="0 0 {width} {height}" xmlns="http://www.w3.org/2000/svg"><style>
.{unique_id}-matrix {{ font: {char_height}px "DejaVu Sans Mono", Menlo, Consolas, monospace }} {styles}</style>
<defs><clipPath id="{unique_id}-clip-terminal"><rect width="{terminal_width}" height="{terminal_height}"/></clipPath>
{lines}</defs>{chrome}<g transform="translate({terminal_x}, {terminal_y})">{backgrounds}
<g class="{unique_id}-matrix">{matrix}</g></g></svg>
"""
screen = Console(record=True, width=WIDTH, file=io.StringIO())


def type_in(*arguments, remark):
    ours, theirs = pty.openpty()
    env = os.environ | {"COLUMNS": str(WIDTH), "TERM": "xterm"}
    subprocess.run([*CLAWHERD, *arguments], stdout=theirs, env=env, cwd=os.environ["CLAWHERD_STATE_DIR"])
    os.close(theirs)
    output = b""
    with suppress(OSError):
        while chunk := os.read(ours, 1 << 16):
            output += chunk
    screen.print(Text.assemble((f"$ clawherd {' '.join(arguments)}", "bold"), (f"  # {remark}", "dim")))
    screen.print(Text.from_ansi(output.decode().replace("\r", "")))


with demo() as config:
    Stores(config.parent, "2026.9.6").put_sessions("work", {"agent:work:main": {"updatedAt": ms()}})
    draft = config.with_name("draft.yml")
    draft.write_text(config.read_text().replace("memory: 64m", "memory: 128m"))
    type_in("plan", "draft.yml", remark="what would this edit do?")
    draft.rename(config)
    wait_until_settled()
    type_in("status", remark="a moment after saving it as config.yml")
EXAMPLE.with_name("demo.svg").write_text(screen.export_svg(title="", code_format=TEMPLATE, unique_id="t"))
