"""dumps.py FOLDER RANKS ENTRIES CULPRIT: writes the pickles of an NCCL job in which one rank never came to a collective."""

import os
import pickle
import sys
from pathlib import Path

BEGAN_NS = 1_800_000_000 * 10**9
STEP_NS = 50 * 10**6
FRAMES = [
    {"name": f"forward_{depth}", "filename": f"/home/a/model/layer_{depth}.py", "line": 100 + depth} for depth in range(20)
]


def entry(number: int, is_completed: bool) -> dict[str, object]:
    created = BEGAN_NS + number * STEP_NS
    return {
        "record_id": number - 1,
        "pg_id": 0,
        "process_group": ("0", "default_pg"),
        "thread_name": "python",
        "thread_id": "140737",
        "collective_seq_id": number,
        "p2p_seq_id": 0,
        "op_id": number,
        "profiling_name": "nccl:all_reduce",
        "time_created_ns": created,
        "input_sizes": [[4096, 1024]],
        "input_dtypes": ["Float"],
        "output_sizes": [[4096, 1024]],
        "output_dtypes": ["Float"],
        "state": "completed" if is_completed else "scheduled",
        "time_discovered_started_ns": None,
        "time_discovered_completed_ns": created + STEP_NS // 2 if is_completed else None,
        "retired": True,
        "timeout_ms": 600_000,
        "is_p2p": False,
        "frames": list(FRAMES),
    }


def main(folder: Path, ranks: int, entries: int, culprit: int) -> None:
    folder.mkdir()
    config = {"0": {"name": "0", "desc": "default_pg", "ranks": str(list(range(ranks)))}}
    for name, count in ("waiting", entries), ("behind", entries - 1):
        records = [entry(number, number < entries) for number in range(1, count + 1)]
        dump = {"version": "2.10", "pg_config": config, "pg_status": {}, "entries": records}
        Path(name).write_bytes(pickle.dumps(dump, protocol=2))
    # Links keep the files in the page cache, so that the disk is not what is measured.
    for rank in range(ranks):
        os.link("behind" if rank == culprit else "waiting", folder / f"trace_rank_{rank}")
    for name in "waiting", "behind":
        Path(name).unlink()


if __name__ == "__main__":
    main(Path(sys.argv[1]), *map(int, sys.argv[2:]))
