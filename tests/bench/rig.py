"""Running, timing and mounting, for the benchmarks."""

import os
import shutil
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

TIMEOUT = 600


@dataclass
class Sample:
    seconds: float
    megabytes: float = 0.0


@dataclass
class Row:
    """One line of a report: a figure, the one that it is held against, and their allowed ratio."""

    work: str
    against: str
    ours: float
    theirs: float
    target: float | None
    goal: float | None = None
    unit: str = "s"


Job = Callable[[], Sample]


def timed(*command: str | Path) -> Sample:
    """Run a command that must succeed, with its output discarded."""
    start = time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return Sample(time.perf_counter() - start)


def shell(script: str) -> Sample:
    return timed("timeout", str(TIMEOUT), "bash", "-ec", script)


def output(*command: str | Path) -> str:
    return subprocess.run(command, check=True, text=True, stdout=subprocess.PIPE, timeout=TIMEOUT).stdout


def require_equal(ours: object, theirs: object) -> None:
    if ours != theirs:
        raise AssertionError(f"the outputs differ: {ours!r} and {theirs!r}")


@dataclass
class Mount:
    path: Path
    pid: int
    seconds_to_ready: float

    def megabytes(self, field: str = "VmHWM") -> float:
        """Return the daemon's peak resident memory, or another field of its status."""
        status = dict(line.split(":", 1) for line in Path(f"/proc/{self.pid}/status").read_text().splitlines())
        return int(status[field].split()[0]) * 1024 / 1e6

    def shell(self, script: str) -> Sample:
        return Sample(shell(f"cd {self.path}; {script}").seconds, self.megabytes())


@dataclass
class Rig:
    root: Path
    runs: int

    def scratch(self, name: str, copy_of: Path | None = None) -> Path:
        """Return a fresh directory. A copy shares its files, which a table never changes in place."""
        path = self.root / "scratch" / name
        shutil.rmtree(path, ignore_errors=True)
        if copy_of:
            shutil.copytree(copy_of, path, copy_function=os.link)
        else:
            path.mkdir(parents=True)
        os.sync()
        return path

    def deltafs(self, *args: str | Path) -> str:
        return output(self.root / "deltafs", *args, "--json", "--cache-dir", self.root / "scratch" / "cache")

    def time_deltafs(self, *args: str | Path) -> Sample:
        """Time a command. GNU time measures its memory, which would otherwise count this process's."""
        peak = self.scratch("peak") / "kilobytes"
        sample = timed("time", "-f", "%M", "-o", peak, self.root / "deltafs", *args, "--json")
        return Sample(sample.seconds, int(peak.read_text()) * 1024 / 1e6)

    def peer(self, env: str, job: str, *args: str | Path) -> tuple[Sample, str]:
        """Run a job of peer.py, and return its own timing and its answer."""
        script = Path(__file__).with_name("peer.py")
        seconds, _, answer = output(self.root / env / "bin" / "python", "-B", script, job, *args).partition(" ")
        return Sample(float(seconds)), answer.strip()

    @contextmanager
    def mount(self, source: Path | str, *flags: str) -> Iterator[Mount]:
        """Mount source with an empty cache."""
        dirs = ["--cache-dir", str(self.scratch("cache")), "--state-dir", str(self.scratch("state"))]
        with self.serve("mnt", str(self.root / "deltafs"), "mount", "--log-level=warn", *dirs, *flags, str(source)) as m:
            yield m

    @contextmanager
    def bindfs(self, source: Path) -> Iterator[Mount]:
        with self.serve("bindfs", "bindfs", "-f", "--no-allow-other", str(source)) as m:
            yield m

    @contextmanager
    def serve(self, name: str, *command: str) -> Iterator[Mount]:
        path = self.root / name
        path.mkdir(exist_ok=True)
        start = time.perf_counter()
        daemon = subprocess.Popen([*command, path])
        try:
            while not path.is_mount():
                if daemon.poll() is not None or time.perf_counter() > start + TIMEOUT:
                    raise RuntimeError(f"{command[0]} did not mount")
                time.sleep(0.001)
            yield Mount(path, daemon.pid, time.perf_counter() - start)
        finally:
            daemon.terminate()
            daemon.wait(TIMEOUT)

    def alternate(self, *jobs: Job, times: int = 1) -> list[Sample]:
        """Run the jobs in turn, and return the median time and the highest memory of each."""
        rounds = [[job() for job in jobs] for _ in range(self.runs * times)]
        return [
            Sample(statistics.median(s.seconds for s in samples), max(s.megabytes for s in samples))
            for samples in zip(*rounds, strict=True)
        ]
