"""Run the commands of docs/performance.md, and put their tables in the place of the page's.

The tables of a command are those that follow it, up to the next command. If a command fails, as
for lack of a tool, its tables stay as they are and the others still run.
"""

import argparse
import re
import shlex
import subprocess
import sys
from pathlib import Path

FOLDER = Path(__file__).parent
PAGE = FOLDER.parent / "docs/performance.md"
COMMAND = re.compile(r"(?m)^`python (\w+\.py[^`]*)`")
TABLE = re.compile(r"(?m)(?:^\|.*\n)+")


def with_tables(text, output):
    tables = TABLE.findall(output)
    n_places = len(TABLE.findall(text))
    if len(tables) != n_places:
        raise ValueError(f"{output}\nThe page has places for {n_places} tables, not {len(tables)}")
    return TABLE.sub(lambda _: tables.pop(0), text)


def output_of(command, data):
    words = shlex.split(command)
    if "DATA" in command:
        if data is None:
            raise ValueError("It needs --data")
        words = [word.replace("DATA", str(data.resolve())) for word in words]
    return subprocess.check_output([sys.executable, *words], cwd=FOLDER, encoding="utf-8")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("starts", nargs="*", help="run only the commands that start so, as bits.py")
    parser.add_argument("--data", type=Path, help="what DATA stands for in the commands")
    args = parser.parse_args()
    parts = COMMAND.split(PAGE.read_text(encoding="utf-8"))  # text, command, text and so on
    failed = []
    for k in range(1, len(parts), 2):
        if args.starts and not parts[k].startswith(tuple(args.starts)):
            continue
        print("Running", parts[k], file=sys.stderr)
        try:
            parts[k + 1] = with_tables(parts[k + 1], output_of(parts[k], args.data))
        except (ValueError, subprocess.CalledProcessError) as error:
            print(error, file=sys.stderr)
            failed.append(parts[k])
            continue
        pieces = (f"`python {part}`" if i % 2 else part for i, part in enumerate(parts))
        PAGE.write_text("".join(pieces), encoding="utf-8")
    if failed:
        sys.exit("These failed, and their tables are unchanged:\n" + "\n".join(failed))


if __name__ == "__main__":
    main()
