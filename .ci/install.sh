# Sourced by .ci/run. Installs the system tools and the peers, and points the tests at them.

as_root() { if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi; }

prefix=${DELTAFS_CI_PEERS:-/var/tmp/deltafs-ci-peers}
# Compiling goes on while the downloads wait for the network.
gcstool=$(mktemp -d)/gcstool
CGO_ENABLED=0 GOGC=400 nice go -C tests/gcstool build -tags disable_grpc_modules -o "$gcstool" . &
gcstool_build=$!
go mod download &

packages=(fuse3 bindfs rsync zsh fish man-db gcc libc6-dev openssh-client openssh-sftp-server
	jq vim-tiny gnucobol3 samba smbclient libreoffice-calc-nogui)
if ! dpkg -s "${packages[@]}" >/dev/null 2>&1; then
	as_root apt-get update -qq
	# The tests start their own Samba, on loopback, so the package must not start one.
	as_root env DEBIAN_FRONTEND=noninteractive RUNLEVEL=1 SYSTEMD_OFFLINE=1 \
		apt-get install -y -qq --no-install-recommends "${packages[@]}" >/dev/null
fi
# Without udev, the device lacks its usual mode, which the tests as an ordinary user need.
[ "$(stat -c %a /dev/fuse)" = 666 ] || as_root chmod 666 /dev/fuse

peers=(python=3.12 deltalake pyarrow python-duckdb polars pandas openpyxl minio-server golangci-lint ruff mypy)
command -v npm >/dev/null || peers+=(nodejs=20)
if [ "$(cat "$prefix/.installed" 2>/dev/null)" != "${peers[*]}" ]; then
	micromamba create -y -q -p "$prefix" -c conda-forge "${peers[@]}"
	echo "${peers[*]}" >"$prefix/.installed"
fi
export PATH=$PATH:$prefix/bin DELTAFS_TEST_PYTHON=$prefix/bin/python

[ -x "$prefix/azurite/node_modules/.bin/azurite-blob" ] ||
	npm install --prefix "$prefix/azurite" --loglevel error --no-audit --no-fund --ignore-scripts azurite@3.35.0
