# Sourced by .ci/run, after minio.sh. Starts Azurite and fake-gcs-server on loopback, points
# the tests at them, and stops them when the shell exits. install.sh provides both.

free_port() { "$DELTAFS_TEST_PYTHON" -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])'; }
azurite_port=$(free_port) gcs_port=$(free_port)

wait "$gcstool_build"
"$gcstool" serve "$gcs_port" &
emulator_pids=($!)
"$prefix/azurite/node_modules/.bin/azurite-blob" --blobHost 127.0.0.1 --blobPort "$azurite_port" \
	--inMemoryPersistence --silent --disableTelemetry --skipApiVersionCheck >/dev/null &
emulator_pids+=($!)
trap 'kill "${emulator_pids[@]}" 2>/dev/null || true; rm -r "${gcstool%/*}"; stop_minio' EXIT
export DELTAFS_TEST_AZURITE=http://127.0.0.1:$azurite_port DELTAFS_TEST_GCS=http://127.0.0.1:$gcs_port

for port in "$azurite_port" "$gcs_port"; do
	timeout 60 bash -c "until (: </dev/tcp/127.0.0.1/$port) 2>/dev/null; do sleep 0.1; done" || { echo "no emulator started on port $port"; false; }
done
