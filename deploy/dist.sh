#!/bin/sh
# dist.sh FOLDER OS/ARCH... builds the release's files. make dist runs it, from the checkout's root.
set -eu
mkdir -p "$1"
out=$(cd "$1" && pwd)
shift
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
rm -f "$out"/slipway_* "$out/checksums.txt"

build() { go build -ldflags "$LDFLAGS" -o "$@"; }

# Every server hands out the agents, whichever its own platform is.
common=$work/common
mkdir -p "$common/completions"
for arch in amd64 arm64; do
	GOOS=linux GOARCH=$arch build "$common/slipway-agent-linux-$arch" ./hosts/agent
done
cp LICENSE README.md "$common"
build "$work/slipway" ./starter
for shell in bash zsh fish; do
	"$work/slipway" completion $shell >"$common/completions/slipway.$shell"
done

for platform; do
	export GOOS="${platform%/*}" GOARCH="${platform#*/}"
	name=${VERSION#v}_${GOOS}_$GOARCH
	echo "Building for $platform"
	cp -R "$common" "$work/$name"
	build "$work/$name/slipway" ./starter
	build "$work/$name/slipway-worker" ./worker
	build "$work/$name/slipway-provider" ./hosts/provider
	go -C terraform build -ldflags "-s -w -X main.version=$VERSION" -o "$work/$name/terraform-provider-slipway" .
	(cd "$work/$name" && tar --owner=0 --group=0 -cf "$out/slipway_$name.tar" -- *)
	gzip -1 "$out/slipway_$name.tar"
done

cd "$out"
shasum -a 256 slipway_* >checksums.txt
cat checksums.txt
