"""Benchmarks on Azure and Google Cloud, each an emulator behind a proxy that delays requests, and what their libraries cost."""

import os
import socket
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import data
from remote import BUCKET, checksums, running
from rig import TIMEOUT, Rig, Row, Sample, output, require_equal, timed

# Azurite's account. Its key is public.
ACCOUNT = "devstoreaccount1"
KEY = "Eby8vdM02xNOcqFlqUwJPLlmEtlCDXJ1OUzFT50uSRZ6IFsuFq2UVErCz4I6tq/K1SZFPTOtr/KBHBeksoGMGw=="
MAX_BINARY_MEGABYTES = 60


@contextmanager
def emulator(*command: str | Path) -> Iterator[str]:
    """Run a server, whose last argument is to be its port, and yield its URL."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with running(*command, str(port)) as server:
        deadline = time.monotonic() + TIMEOUT
        while True:
            try:
                socket.create_connection(("127.0.0.1", port)).close()
                break
            except OSError:
                if server.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"{command[0]} did not start") from None
                time.sleep(0.1)
        yield f"http://127.0.0.1:{port}"
        server.terminate()
        server.communicate(timeout=TIMEOUT)  # Azurite prints as it stops


def cold_read(rig: Rig, cloud: str, url: str, tool: str, endpoint: str, variables: Callable[[str], dict[str, str]]) -> Row:
    """Copy the orders to an empty bucket, and read them through the proxy. The variables lead to an endpoint."""
    table = data.orders(rig) / "table"
    want = checksums(table)
    with mock.patch.dict(os.environ, variables(endpoint)):
        rig.deltafs("clone", table, url)

    def ours() -> Sample:
        with rig.mount(url) as m:
            sample = m.shell("cat latest/*.parquet")
            require_equal(checksums(m.path / "latest"), want)
        return sample

    def theirs() -> Sample:
        out = rig.scratch("out")
        seconds = float(output(rig.root / tool, "download", BUCKET, out))
        require_equal(checksums(out), want)
        return Sample(seconds)

    with running("env", f"AWS_ENDPOINT_URL={endpoint}", rig.root / "s3tool", "proxy", "30ms") as proxy:
        assert proxy.stdout
        if not (delayed := proxy.stdout.readline().strip()):
            raise RuntimeError("the proxy did not start")
        with mock.patch.dict(os.environ, variables(delayed)):
            mount, downloader = rig.alternate(ours, theirs)
    return Row(
        f"Cold read of the orders on {cloud}, 30 ms away", "the SDK's downloader", mount.seconds, downloader.seconds, 1.25, 1
    )


def azure_read(rig: Rig) -> Iterator[Row]:
    def variables(endpoint: str) -> dict[str, str]:
        return {"AZURE_STORAGE_CONNECTION_STRING": f"AccountName={ACCOUNT};AccountKey={KEY};BlobEndpoint={endpoint}/{ACCOUNT}"}

    flags = [
        "--inMemoryPersistence",
        "--silent",
        "--disableTelemetry",
        "--skipApiVersionCheck",
        "--blobHost",
        "127.0.0.1",
        "--blobPort",
    ]
    with emulator(rig.root / "azurite/node_modules/.bin/azurite-blob", *flags) as endpoint:
        with mock.patch.dict(os.environ, variables(endpoint)):
            output(rig.root / "azuretool", "create", BUCKET)
        yield cold_read(rig, "Azure", f"az://{BUCKET}", "azuretool", endpoint, variables)


def gcs_read(rig: Rig) -> Iterator[Row]:
    with emulator(rig.root / "gcstool", "serve") as endpoint:
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        create = urllib.request.Request(
            f"{endpoint}/storage/v1/b", f'{{"name":"{BUCKET}"}}'.encode(), {"Content-Type": "application/json"}
        )
        direct.open(create).close()
        yield cold_read(rig, "Google Cloud", f"gs://{BUCKET}", "gcstool", endpoint, lambda url: {"STORAGE_EMULATOR_HOST": url})


def binary(rig: Rig) -> Iterator[Row]:
    ours, first = rig.root / "deltafs", rig.root / "first-release/deltafs"
    yield Row("The binary, with its symbols", "the limit", ours.stat().st_size / 1e6, MAX_BINARY_MEGABYTES, 1, unit="MB")
    now, then = rig.alternate(lambda: timed(ours, "version"), lambda: timed(first, "version"), times=40)
    yield Row("`deltafs version`", "the first release", now.seconds, then.seconds, 1.5, 1)
