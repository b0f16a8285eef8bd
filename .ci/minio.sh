# Sourced by .ci/run. Starts MinIO on loopback, points the tests at it, and stops it when the shell exits.

minio_dir=$(mktemp -d)
minio_port=$("${DELTAFS_TEST_PYTHON:-python3}" -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])')
# internal/testkit has the same keys.
MINIO_ROOT_USER=deltafs-test MINIO_ROOT_PASSWORD=deltafs-test-secret MINIO_BROWSER=off MINIO_UPDATE=off \
	minio server --quiet --address "127.0.0.1:$minio_port" --certs-dir "$minio_dir/certs" "$minio_dir/data" >"$minio_dir/log" 2>&1 &
minio_pid=$!
stop_minio() {
	kill "$minio_pid" 2>/dev/null || true
	wait "$minio_pid" 2>/dev/null || true
	rm -rf "$minio_dir"
}
trap stop_minio EXIT
export DELTAFS_TEST_MINIO=http://127.0.0.1:$minio_port AWS_EC2_METADATA_DISABLED=true

"${DELTAFS_TEST_PYTHON:-python3}" - <<'PYTHON' || { cat "$minio_dir/log"; false; }
import os, sys, time, urllib.request

direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
for _ in range(600):
    try:
        direct.open(os.environ["DELTAFS_TEST_MINIO"] + "/minio/health/cluster", timeout=5)
        sys.exit()
    except OSError:
        time.sleep(0.1)
sys.exit("MinIO did not start")
PYTHON
