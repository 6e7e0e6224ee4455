# shellcheck shell=bash
# Runs in the new home of a check, before setup. The download cache was filled by setup on another commit, and
# package managers also put there what they build or install from the checkout, as `mvn install` does. A check must
# not find that commit's copy of the project. So only what a tool downloaded, or files by its content, stays.
set -euo pipefail
shopt -s nullglob dotglob extglob

# keep FOLDER PATTERN removes the entries of FOLDER whose names do not match.
keep() {
    local entry
    for entry in "$1"/*; do
        # shellcheck disable=SC2053
        [[ ${entry##*/} == $2 ]] || rm -rf -- "$entry"
    done
}

# keep_sourced FILE PATTERN FOLDER... removes each folder whose FILE does not name a remote source.
keep_sourced() {
    local file=$1 pattern=$2 folder
    shift 2
    for folder; do
        # shellcheck disable=SC2086
        grep -qsE -- "$pattern" "$folder/"$file /dev/null || rm -rf -- "$folder"
    done
}

keep .bun/install/cache '*@*@@@*'
keep .cache/ccache '[0-9a-f]'
keep .cache/composer/files '+([a-z0-9_.-])'
find .cache/composer/files -mindepth 1 -maxdepth 2 ! -type d -delete 2>/dev/null || true
keep .cache/go-build '[0-9a-f][0-9a-f]'
keep .cache/node/corepack '@(v+([0-9])|lastKnownGood.json)'
keep .cache/pip '@(http|http-v+([0-9])|wheels)'
keep .cache/pip/wheels '[0-9a-f][0-9a-f]'
keep .cache/pnpm '@(metadata*|v+([0-9]))'
keep .cache/pypoetry/artifacts '[0-9a-f][0-9a-f]'
keep .cargo/git/db '*-+([0-9a-f])'
keep .cargo/registry/cache '*-+([0-9a-f])'
keep .cargo/registry/index '*-+([0-9a-f])'
keep .gradle/caches/build-cache-1 '+([0-9a-f])'
keep .gradle/caches/modules-2 '@(files|metadata|resources)-*'
keep .npm/_cacache '@(content|index)-v+([0-9])'
keep .yarn/berry/cache '*-npm-*.zip'

keep .cache/uv '@(archive|sdists|simple|wheels)-v+([0-9])'
for folder in .cache/uv/sdists-v*; do keep "$folder" '@(pypi|index)'; done

keep .local/share/pnpm/store 'v+([0-9])'
for folder in .local/share/pnpm/store/v*; do keep "$folder" '@(files|index|index.db)'; done

keep .cache/yarn 'v+([0-9])'
keep_sourced 'node_modules/?(@*/)*/.yarn-metadata.json' '"resolved": *"https?:' .cache/yarn/v*/*

keep .nuget/packages '+([a-z0-9_.-])'
find .nuget/packages -mindepth 1 -maxdepth 1 ! -type d -delete 2>/dev/null || true
keep_sourced .nupkg.metadata '"source": *"https?:' .nuget/packages/*/*

# A module's files are always below `@v`.
find go/pkg/mod/cache/download ! -type d ! -path '*/@v/*' ! -path '*/sumdb/*' -delete 2>/dev/null || true

# Maven notes where each file came from, as "NAME>REPOSITORY=". What it installed itself has no repository.
if [[ -d .m2/repository ]]; then
    declare -A downloaded
    while IFS= read -rd '' notes; do
        while IFS='>' read -r name source; do
            [[ $source == ?*=* ]] || continue
            downloaded[${notes%/*}/$name]=1
        done <"$notes"
        while IFS='>' read -r name source; do
            [[ $source != =* ]] || downloaded[${notes%/*}/$name]=
        done <"$notes"
    done < <(find .m2/repository -name _remote.repositories -type f -print0)
    while IFS= read -rd '' file; do
        [[ -n ${downloaded[${file%.@(sha1|md5)}]-} ]] || printf '%s\0' "$file"
    done < <(find .m2/repository ! -type d ! -name _remote.repositories -print0) | xargs -0r rm -f --
    find .m2/repository -name _remote.repositories -printf '%h\0' | while IFS= read -rd '' folder; do
        left=("$folder"/*)
        ((${#left[@]} > 1)) || rm -f -- "${left[@]}"
    done
    find .m2/repository -mindepth 1 -type d -empty -delete
fi
