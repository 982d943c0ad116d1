"""What the studies share: results that are kept between runs, and means with their spread."""

import hashlib
import json
import os
import statistics
from pathlib import Path

RESULTS = Path(__file__).parent / ".results"


def digest(*key) -> str:
    return hashlib.sha256(json.dumps(key, sort_keys=True, default=str).encode()).hexdigest()[:16]


def kept(path: Path, measure) -> dict:
    """The figures in the file, measured first if there is none."""
    if not path.exists():
        partial = path.with_suffix(f".{os.getpid()}.partial")
        partial.write_text(json.dumps(measure()))
        partial.replace(path)
    return json.loads(path.read_text())


def mean_and_spread(values, digits=3) -> str:
    mean = statistics.mean(values)
    if max(values) > 1 or not any(values):
        return f"{mean:,.0f}" if mean >= 20 or not mean else f"{mean:.1f}"
    spread = f" ±{statistics.stdev(values):.{digits}f}" if len(set(values)) > 1 else ""
    return f"{mean:.{digits}f}{spread}".replace("0.", ".")


def print_row(*cells) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def print_head(*names) -> None:
    print_row(*names)
    print("|---" * len(names) + "|")
