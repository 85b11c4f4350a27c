"""`make bench`: time whole ansible-playbook processes on the lab, ours and the baseline taking turns."""

import argparse

from tests.lab import sandbox

from .measure import HEADER
from .rows import SIZES

ROWS = {row.__name__: row for row in SIZES}

parser = argparse.ArgumentParser(
    "make bench ARGS=",
    formatter_class=argparse.RawDescriptionHelpFormatter,
    epilog="\n".join(f"{name:<12}{row.__doc__}" for name, row in ROWS.items()),
)
parser.add_argument("rows", nargs="*", default=ROWS, metavar="ROW[:NODES,...]", help="default: all, at full size")
parser.add_argument("--rounds", type=int, default=3, help="a time is the median of this many runs (default: 3)")
arguments = parser.parse_args()
wanted = [text.partition(":") for text in arguments.rows]
if unknown := [name for name, _, _ in wanted if name not in ROWS]:
    parser.error(f"there is no row {unknown[0]}; there are {', '.join(ROWS)}")
print(f"Lab: {sandbox.title()}.\n{HEADER}", flush=True)
for name, _, sizes in wanted:
    for size in map(int, sizes.split(",")) if sizes else SIZES[ROWS[name]]:
        ROWS[name](size, arguments.rounds)
