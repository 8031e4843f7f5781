"""Measures the time and the peak memory of a new process, for `benchmarks.speed`. It requires Linux."""

import os
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

# A child's peak memory starts at its parent's, so a small intermediate process runs the command in its arguments.
_MEASUREMENT_SCRIPT = """
import resource, subprocess, sys, time
start_time = time.perf_counter()
exit_code = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL).returncode
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - start_time, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 2**20)
sys.exit(exit_code)
"""


class ProcessUsage(NamedTuple):
    """The wall-clock time, the CPU time and the peak resident memory of a process."""

    seconds: float
    cpu_seconds: float
    peak_gigabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s ({self.cpu_seconds:.1f} s of CPU), {self.peak_gigabytes:.1f} GB"


def measure_python_process(
    *arguments: str | Path, environment: Mapping[str, str] | None = None, working_directory: Path | None = None
) -> ProcessUsage:
    """Run Python with `arguments` and the additional variables in `environment`. Exit with its error if it fails."""
    process = subprocess.run(
        [sys.executable, "-c", _MEASUREMENT_SCRIPT, sys.executable, *arguments],
        env={**os.environ, **(environment or {})},
        cwd=working_directory,
        capture_output=True,
        text=True,
    )
    if process.returncode:
        sys.exit(process.stderr)
    return ProcessUsage(*map(float, process.stdout.split()))


def measure_command(
    *arguments: str | Path, environment: Mapping[str, str] | None = None, checkout: Path | None = None
) -> ProcessUsage:
    """Run `hf-lrc` with `arguments` in a new process, from the source directory `checkout` if it is given."""
    return measure_python_process("-m", "hf_lrc", *arguments, environment=environment, working_directory=checkout)
