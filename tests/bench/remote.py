"""Benchmarks on S3: MinIO on loopback, behind a proxy that delays each request."""

import os
import socket
import subprocess
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import data
from rig import TIMEOUT, Rig, Row, Sample, output, require_equal

BUCKET = "orders"
KEY, SECRET = "deltafs-bench", "deltafs-bench-secret"
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@contextmanager
def running(*command: str | Path) -> Iterator[subprocess.Popen[str]]:
    with subprocess.Popen(command, text=True, stdout=subprocess.PIPE) as process:
        try:
            yield process
        finally:
            process.terminate()


def await_minio(server: subprocess.Popen[str], endpoint: str) -> None:
    deadline = time.monotonic() + TIMEOUT
    while server.poll() is None and time.monotonic() < deadline:
        try:
            with DIRECT.open(f"{endpoint}/minio/health/cluster"):
                return
        except OSError:
            time.sleep(0.1)
    raise RuntimeError("MinIO did not start")


@contextmanager
def delayed_bucket(rig: Rig, table: Path) -> Iterator[None]:
    """Put the table in BUCKET, and point the AWS variables at it through the proxy."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    variables = {name: value for name, value in os.environ.items() if not name.startswith("AWS_")} | {
        "MINIO_ROOT_USER": KEY,
        "MINIO_ROOT_PASSWORD": SECRET,
        "MINIO_BROWSER": "off",
        "MINIO_UPDATE": "off",
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_REGION": "us-east-1",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_ENDPOINT_URL": f"http://{address}",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    home, tool = rig.scratch("minio"), rig.root / "s3tool"
    flags: list[str | Path] = ["--quiet", "--address", address, "--certs-dir", home / "certs", home / "data"]
    with mock.patch.dict(os.environ, variables, clear=True), running(rig.root / "minio/bin/minio", "server", *flags) as server:
        await_minio(server, f"http://{address}")
        output(tool, "upload", BUCKET, table)
        with running(tool, "proxy", "30ms") as proxy:
            assert proxy.stdout
            if not (endpoint := proxy.stdout.readline().strip()):
                raise RuntimeError("the proxy did not start")
            os.environ["AWS_ENDPOINT_URL"] = endpoint
            yield


def fetched_bytes() -> int:
    """Return how much was asked of the delayed bucket since the last call."""
    with DIRECT.open(os.environ["AWS_ENDPOINT_URL"] + "/_fetched") as answer:
        return int(answer.read())


def checksums(directory: Path) -> list[str]:
    return sorted(output("bash", "-ec", f"for f in {directory}/*.parquet; do cksum < $f; done").splitlines())


def s3_read(rig: Rig) -> Iterator[Row]:
    table = data.orders(rig) / "table"
    want = checksums(table)

    def ours() -> Sample:
        with rig.mount(f"s3://{BUCKET}") as m:
            sample = m.shell("cat latest/*.parquet")
            require_equal(checksums(m.path / "latest"), want)
        return sample

    def theirs() -> Sample:
        out = rig.scratch("out")
        seconds = float(output(rig.root / "s3tool", "download", BUCKET, out))
        require_equal(checksums(out), want)
        return Sample(seconds)

    with delayed_bucket(rig, table):
        mount, downloader = rig.alternate(ours, theirs)
    yield Row("Cold read of the orders on S3, 30 ms away", "the SDK's downloader", mount.seconds, downloader.seconds, 1 / 0.8, 1)
