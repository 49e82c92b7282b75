#!/usr/bin/env bash
# sysroot.sh ARCH FOLDER PACKAGE...: unpacks Debian's packages for another processor, with all that they depend on.
# It reads the system's apt sources, but has lists of its own: it needs no root, and installs nothing.
set -euo pipefail

arch=$1 sysroot=$(realpath -m "$2") packages=("${@:3}")
[[ $(cat "$sysroot/packages" 2>/dev/null) != "${packages[*]}" ]] || exit 0

apt=$(mktemp -d)
trap 'rm -rf "$apt"' EXIT
mkdir -p "$apt"/{lists,archives}/partial
touch "$apt/status"
cat >"$apt/conf" <<CONF
#clear APT::Architectures;
#clear APT::Update;
APT { Architecture "$arch"; Architectures "$arch"; Sandbox::User "$(id -un)"; };
Dir { State "$apt"; State::status "$apt/status"; Cache "$apt"; };
CONF
echo "dev: fetching the libraries for $arch into $sysroot" >&2
apt-get -c "$apt/conf" -qq update || echo "dev: not every source has lists for $arch; trying with the others" >&2
apt-get -c "$apt/conf" -qq install --download-only --no-install-recommends "${packages[@]}"

# As dpkg does, it notes each package's files: that is how a bundle finds a library's licence.
mkdir -p "$sysroot"/{usr/lib,var/lib/dpkg/info}
ln -sfn usr/lib "$sysroot/lib"
for deb in "$apt"/archives/*.deb; do
  dpkg-deb --fsys-tarfile "$deb" | tar -xv -C "$sysroot" --keep-directory-symlink --no-same-owner \
    >"$sysroot/var/lib/dpkg/info/$(dpkg-deb --field "$deb" Package).list"
done
# An absolute link would lead to this machine's own files.
find "$sysroot" -lname '/*' | while read -r link; do ln -sfnr "$sysroot$(readlink "$link")" "$link"; done
echo "${packages[*]}" >"$sysroot/packages"
