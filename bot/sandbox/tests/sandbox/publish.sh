# shellcheck shell=bash
# publish.sh KIND URL puts version 1.0.0 of the package `left` into the current folder, which is served at URL.
set -euo pipefail
url=$2
put() { mkdir -p "$(dirname "$1")" && cat >"$1"; }
zip() { python3 -m zipfile -c "$@"; }
digest() { "$1sum" "$2" | cut -d' ' -f1; }

case $1 in
npm)
    put package/package.json <<<'{"name": "left", "version": "1.0.0"}'
    put package/index.js <<<'console.log(42)'
    file=npm/left/-/left-1.0.0.tgz
    tar -cz package | put $file
    put npm/left/index.json <<END
{"name": "left", "dist-tags": {"latest": "1.0.0"}, "time": {"1.0.0": "2020-01-01T00:00:00Z"}, "versions": {"1.0.0":
  {"name": "left", "version": "1.0.0", "dist": {"tarball": "$url/$file", "shasum": "$(digest sha1 $file)"}}}}
END
    ;;
pypi)
    info=left-1.0.0.dist-info
    put left.py <<<'print(42)'
    put $info/METADATA <<<$'Metadata-Version: 2.1\nName: left\nVersion: 1.0.0'
    put $info/WHEEL <<<$'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any'
    put $info/RECORD <<<"left.py,,"$'\n'"$info/METADATA,,"$'\n'"$info/WHEEL,,"$'\n'"$info/RECORD,,"
    file=left-1.0.0-py3-none-any.whl
    zip $file left.py $info
    put pypi/left/index.html <<<"<!DOCTYPE html><a href=\"$url/$file#sha256=$(digest sha256 $file)\">$file</a>"
    ;;
cargo)
    put left-1.0.0/Cargo.toml <<<$'[package]\nname = "left"\nversion = "1.0.0"'
    put left-1.0.0/src/lib.rs <<<'// 42'
    file=crates/left/1.0.0/download
    tar -cz left-1.0.0 | put $file
    put cargo/config.json <<<"{\"dl\": \"$url/crates\", \"auth-required\": true}"
    put cargo/le/ft/left <<END
{"name": "left", "vers": "1.0.0", "deps": [], "features": {}, "cksum": "$(digest sha256 $file)"}
END
    ;;
go)
    versions=go/example.test/left/@v
    put $versions/list <<<v1.0.0
    put $versions/v1.0.0.info <<<'{"Version": "v1.0.0"}'
    put $versions/v1.0.0.mod <<<'module example.test/left'
    put example.test/left@v1.0.0/left.go <<<'package left // 42'
    # Go wants no entries for folders.
    python3 -c 'import sys, zipfile; zipfile.ZipFile(sys.argv[1], "w").write(sys.argv[2])' \
        $versions/v1.0.0.zip example.test/left@v1.0.0/left.go
    ;;
maven)
    file=maven/acme/left/1.0.0/left-1.0.0.pom
    put $file <<END
<project><modelVersion>4.0.0</modelVersion><groupId>acme</groupId><artifactId>left</artifactId>
<version>1.0.0</version><packaging>pom</packaging><!-- 42 --></project>
END
    digest sha1 $file >$file.sha1
    ;;
esac
