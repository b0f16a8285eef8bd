# Sourced by .ci/run. Installs the system tools and the peers, and points the tests at them.

as_root() { if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi; }

packages=(fuse3 bindfs rsync zsh fish man-db gcc libc6-dev openssh-client openssh-sftp-server)
if ! dpkg -s "${packages[@]}" >/dev/null 2>&1; then
	as_root apt-get update -qq
	as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${packages[@]}" >/dev/null
fi
# Without udev, the device lacks its usual mode, which the tests as an ordinary user need.
[ "$(stat -c %a /dev/fuse)" = 666 ] || as_root chmod 666 /dev/fuse

peers=(python=3.12 deltalake pyarrow python-duckdb polars openpyxl minio-server golangci-lint ruff mypy)
prefix=${DELTAFS_CI_PEERS:-/var/tmp/deltafs-ci-peers}
if [ "$(cat "$prefix/.installed" 2>/dev/null)" != "${peers[*]}" ]; then
	micromamba create -y -q -p "$prefix" -c conda-forge "${peers[@]}"
	echo "${peers[*]}" >"$prefix/.installed"
fi
export PATH=$PATH:$prefix/bin DELTAFS_TEST_PYTHON=$prefix/bin/python
