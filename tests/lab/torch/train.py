"""train.py FAULT RANK FOLDER: a short job on Gloo, in which one rank has a fault from its fifth step on."""

import os
import signal
import sys
import time
from datetime import timedelta
from pathlib import Path

import torch
from torch import distributed
from torch._C._distributed_c10d import _dump_fr_trace

STEPS = 12
GOOD_STEPS = 4


def write_dump(folder: Path) -> None:
    """NCCL's watchdog would do this. Gloo has none."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"trace_rank_{os.environ['RANK']}").write_bytes(_dump_fr_trace())


def step(fault: str, pair: distributed.ProcessGroup) -> None:
    values = torch.ones(4096)
    match fault:
        case "raise":
            raise KeyError("a batch has no targets")
        case "kill":
            os.kill(os.getpid(), signal.SIGKILL)
        case "hang":
            time.sleep(600)
        case "slow":
            time.sleep(0.8)
    distributed.all_reduce(values, group=pair)
    if fault == "mismatch":
        distributed.broadcast(values, src=0)
    else:
        distributed.all_reduce(values[:100] if fault == "size" else values)


def train(fault: str, faulty_rank: int) -> None:
    # Ranks start far apart on a small machine, so the short timeout comes after the first barrier.
    distributed.init_process_group("gloo", timeout=timedelta(minutes=3))
    pair, _ = distributed.new_subgroups(2)
    distributed.barrier()
    for group in None, pair:
        distributed.set_timeout(timedelta(seconds=6), group)
    for number in range(STEPS):
        is_faulty = distributed.get_rank() == faulty_rank and number >= GOOD_STEPS
        step(fault if is_faulty else "none", pair)


def main(fault: str, faulty_rank: str, folder: str) -> None:
    def stop(*_: object) -> None:
        write_dump(Path(folder))
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        signal.raise_signal(signal.SIGTERM)

    signal.signal(signal.SIGTERM, stop)
    try:
        train(fault, int(faulty_rank))
    finally:
        write_dump(Path(folder))
    distributed.destroy_process_group()


if __name__ == "__main__":
    main(*sys.argv[1:])
