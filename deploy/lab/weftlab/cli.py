"""The weft-lab command."""

from __future__ import annotations

import argparse
import dataclasses
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

from . import demo
from .cluster import Lab
from .fabric import Fabric
from .isolation import is_isolated, run_isolated

HERE = Path(__file__).resolve().parent.parent
STATE = Path("/run/weft-lab")
# Two cores can move about this much through the lab with room to spare.
TOTAL_MBITS = 3200

WELCOME = """\
The lab runs until you leave this shell. Its logs are in /run/weft-lab. Try:
  weft status
  weft-lab slow n3 40 --rail 1 && weft check
  weft-lab repair all"""


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="weft-lab", description="Weft on shaped links.")
    commands = parser.add_subparsers(dest="action", required=True)
    run = commands.add_parser("run", help="start a lab, and run a shell or a command in it")
    run.add_argument("command", nargs="*")
    for start in run, commands.add_parser("demo", help="start a lab, and show Weft at work"):
        start.add_argument("--nodes", type=int, default=8, choices=range(2, 251), metavar="N")
        start.add_argument("--rails", type=int, default=2, choices=range(1, 9), metavar="N")
        start.add_argument("--per-leaf", type=int, default=4, choices=range(1, 251), metavar="N")
        start.add_argument("--mbits", type=float, help="each NIC's rate; by default what fits")
        start.add_argument("--interval", default="4s")
        start.add_argument("--programs", type=Path, default=HERE.parent.parent / "build" / "bin")
    for action, what in ("slow", "lower the rate of"), ("cut", "black-hole"), ("repair", "restore"):
        fault = commands.add_parser(action, help=f"inside a lab: {what} links")
        fault.add_argument("target", help="a node (its NICs), a leaf (its uplinks), nics or all")
        if action == "slow":
            fault.add_argument("percent", type=lambda text: float(text.rstrip("%")))
        fault.add_argument("--rail", type=int, help="by default every rail")
    commands.add_parser("query", help="inside a lab: ask Prometheus").add_argument("promql")
    return parser


def _start(args: argparse.Namespace) -> int:
    if not (args.programs / "weftd").exists():
        raise ValueError(f"there is no weftd in {args.programs}; run make first")
    if not is_isolated():
        return run_isolated([sys.executable, *sys.argv])
    mbits = args.mbits or min(500, TOTAL_MBITS / (args.nodes * args.rails))
    lab = Lab(args.programs.resolve(), STATE, Fabric(args.nodes, args.rails, args.per_leaf, mbits))
    (STATE / "fabric.json").write_text(json.dumps(dataclasses.asdict(lab.fabric)))
    os.environ["PATH"] += f":{HERE}"
    lab.start_all(args.interval)
    if args.action == "demo":
        demo.show(lab)
        return 0
    if not args.command:
        print(WELCOME)
    signal.signal(signal.SIGINT, lambda *_: None)
    return subprocess.call(args.command or [os.environ.get("SHELL", "bash")], env=lab.environment)


def _act(args: argparse.Namespace) -> int:
    if not is_isolated():
        raise ValueError(f"'{args.action}' works inside a lab; start one with 'make lab'")
    fabric = Fabric(**json.loads((STATE / "fabric.json").read_text()))
    if args.action == "slow":
        fabric.slow(args.target, args.percent, args.rail)
    elif args.action == "cut":
        fabric.cut(args.target, args.rail)
    elif args.action == "repair":
        fabric.repair(args.target, args.rail)
    else:
        demo.print_series(args.promql)
    return 0


def main() -> int:
    args = _parser().parse_args()
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[attr-defined]
    try:
        return _start(args) if args.action in ("run", "demo") else _act(args)
    except (OSError, RuntimeError, ValueError, subprocess.CalledProcessError) as error:
        print(f"weft-lab: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
