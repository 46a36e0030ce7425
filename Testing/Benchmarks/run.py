"""Run benchmarks by name, or all of them, and print their figures. Leave the machine otherwise idle."""

import argparse
import importlib
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path[1:1] = [str(HERE.parent / "Python"), str(HERE.parents[1])]

if __name__ == "__main__":
    known = sorted(path.stem.removeprefix("bench_") for path in HERE.glob("bench_*.py"))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(known))
    for name in parser.parse_args().names or known:
        print(f"\n== {name}", flush=True)
        module, *choices = name.split(":")
        for label, figure in importlib.import_module(f"bench_{module}").measure(*choices):
            print(f"{label:66} {figure}", flush=True)
