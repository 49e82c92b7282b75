#!/usr/bin/env bash
# bundle.sh BUILD SYSROOT NAME: makes BUILD/NAME.tar.gz, a folder `bennu` that carries its libraries and their loader.
# Debian has several of them only as shared libraries, so the program cannot be static.
set -euo pipefail

build=$(realpath "$1") sysroot=$(realpath "$2") name=$3
here=$(dirname "$(realpath "$0")")
cached() { sed -n "s/^$1:[A-Z]*=//p" "$build/CMakeCache.txt"; }
readelf=$(cached CMAKE_READELF) strip=$(cached CMAKE_STRIP)

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
out=$stage/bennu
cmake --install "$build" --prefix "$out" --component layer --strip >/dev/null
mkdir -p "$out"/{libexec,lib/bennu,share/licences}
mv "$out/bin/bennu" "$out/libexec/"
"$strip" -o "$out/lib/bennu/kafka.so" "$build/lib/bennu/kafka.so"
install -m 755 "$here/launcher" "$out/bin/bennu"
install -m 755 "$here/postinst" "$out/libexec/postinst"
install -m 755 "$here/install-services" "$out/bin/"
install -D -m 644 -t "$out/share/services" "$here"/{bennu,bennu-core.service,bennu-layer.service}

# Debian keeps all libraries in the loader's folder.
interpreter=$("$readelf" -l "$out/libexec/bennu" | sed -n 's/.*interpreter: \(.*\)\]/\1/p')
loader=$(realpath "$sysroot/$interpreter")

# carry LIBRARY: with its package's licence.
carry() {
  local list package
  cp -L "$(dirname "$loader")/$1" "$out/lib/"
  list=$(grep -l -x "\.\?\(/usr\)\?/lib/[^/]*/$1" "$sysroot"/var/lib/dpkg/info/*.list | sed -n 1p)
  package=$(basename "$list" .list)
  cp -L "$sysroot/usr/share/doc/${package%:*}/copyright" "$out/share/licences/${package%:*}"
  carry_needs_of "$out/lib/$1"
}

carry_needs_of() {
  local library
  for library in $("$readelf" -d "$1" | sed -n 's/.*(NEEDED).*\[\(.*\)\]/\1/p'); do
    [[ -e $out/lib/$library ]] || carry "$library"
  done
}

carry_needs_of "$out/libexec/bennu"
carry_needs_of "$out/lib/bennu/kafka.so"
chmod 755 "$out/lib/$(basename "$loader")"
ln -s "$(basename "$loader")" "$out/lib/ld.so"
# For `upper` and `lower`. It is the same on all little-endian processors.
mkdir "$out/lib/locale"
cp -r /usr/lib/locale/C.utf8 "$out/lib/locale/"
cp -r /usr/share/common-licenses/. "$out/share/licences/"

tar -czf "$build/$name.tar.gz" -C "$stage" --owner=0 --group=0 bennu
echo "$build/$name.tar.gz"
