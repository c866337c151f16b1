"""Measures envctl beside its peers, and prints Markdown tables. See docs/performance.md."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

from lab import Lab
from measure import measure
from report import describe_machine, format_row
from rows import GROUPS, ROWS
from shell import Failure

BUILD = Path(__file__).resolve().parent.parent / "build"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"of: {', '.join(ROWS)}")
    parser.add_argument("--envctl", type=Path, default=BUILD / "bin/envctl", metavar="PROGRAM")
    parser.add_argument(
        "--work",
        type=Path,
        default=BUILD / "bench",
        metavar="DIR",
        help="on the file system to measure; needs 14 GB, and keeps 4 GB of downloads",
    )
    parser.add_argument("--rounds", type=int, metavar="N", help="instead of each row's own number")
    arguments = parser.parse_args()
    for name in arguments.rows:
        if name not in ROWS:
            parser.error(f"there is no row `{name}`")
    if arguments.rounds is not None and arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    if not arguments.envctl.is_file():
        parser.error(f"there is no `{arguments.envctl}`; run scripts/build")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    with Lab(arguments.work.resolve(), arguments.envctl.resolve()) as lab:
        print(describe_machine(lab), flush=True)
        for group in GROUPS:
            for name, make_row in group.items():
                if arguments.rows and name not in arguments.rows:
                    continue
                row = make_row(lab)
                results = measure(lab, row, arguments.rounds or row.rounds)
                lab.server.require_no_strays()
                print(format_row(name, row, results), flush=True)
            lab.clear()


if __name__ == "__main__":
    try:
        main()
    except Failure as failure:
        sys.exit(f"bench/run: {failure}")
