"""counters.py FOLDER ROOT: gives snmpd's pass_persist a Counter64 for each file in FOLDER that is named by an OID below ROOT."""

import sys
from pathlib import Path

folder, root = Path(sys.argv[1]), sys.argv[2]


def order(oid):
    return [int(arc) for arc in oid.strip(".").split(".")]


def answer(verb, oid):
    names = sorted((file.name for file in folder.glob(root + ".*")), key=order)
    later = [name for name in names if order(name) > order(oid)] if verb == "getnext" else [name for name in names if name == oid]
    return f".{later[0]}\ncounter64\n{int((folder / later[0]).read_text())}" if later else "NONE"


for verb in iter(lambda: sys.stdin.readline().strip(), ""):
    print("PONG" if verb == "PING" else answer(verb, input().strip(".")), flush=True)
