#!/usr/bin/python3
"""How fast `weft show` reads a 100 MB log, beside `wc -w` on the same file."""

import os
import subprocess
import tempfile

from harness import PROGRAMS, report

SIZE = 100_000_000
INFO = "node-{0}:42:50 [{0}] NCCL INFO Channel 03/0 : {0}[{0}] -> 8[0] [send] via NET/IB/0/GDRDMA\n"
HALF = "  4478.80  239.74  449.51       0"


def one_run(info_lines: int) -> str:
    """A made-up run of 16 ranks and 31 sizes."""
    text = "# nThread 1 nGpus 1 minBytes 8 maxBytes 8589934592 step: 2(factor) iters: 20\n"
    for rank in range(16):
        text += f"#  Rank {rank} Group  0 Pid {rank} on node-{rank // 8} device  0 [0x00] GPU\n"
    text += "".join(INFO.format(line % 8) for line in range(info_lines))
    text += "#  size  count  type  redop  root" + "  time  algbw  busbw  #wrong" * 2 + "\n"
    for power in range(31):
        text += f"{8 << power:12}  {2 << power:12}     float     sum      -1{HALF}{HALF}\n"
    return text + "# Out of bounds values : 0 OK\n# Avg bus bandwidth    : 449.51\n"


def cost(command: list[str]) -> tuple[float, int]:
    """The least CPU seconds of three runs, and the peak memory in MB."""
    costs = []
    for _ in range(3):
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        if status != 0:
            raise RuntimeError(f"{command} failed")
        costs.append((usage.ru_utime + usage.ru_stime, usage.ru_maxrss // 1024))
    return min(costs)


def main() -> None:
    weft = str(PROGRAMS / "weft")
    for name, info_lines in ("NCCL_DEBUG=INFO", 500), ("rows only", 0):
        with tempfile.NamedTemporaryFile("w") as log:
            run = one_run(info_lines)
            log.writelines(run for _ in range(SIZE // len(run)))
            log.flush()
            counting, _ = cost(["wc", "-w", log.name])
            for words in ["show"], ["show", "--json"]:
                seconds, memory = cost([weft, *words, log.name])
                report(f"weft {' '.join(words)}, {name}",
                       f"{SIZE / seconds / 1e6:.0f} MB/s in {memory} MB",
                       f"{seconds / counting:.1f} times the time of wc -w")


if __name__ == "__main__":
    main()
