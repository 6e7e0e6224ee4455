# shellcheck shell=bash
# Steps around one run of a check, inside its sandbox. FOLDER holds the reporters, and what runs leave.

# Forgets the last run.
begin() {
    rm -rf "$FOLDER/own" "$FOLDER/found"
    mkdir -p "$FOLDER/own" "$FOLDER/found"
    touch "$FOLDER/began"
    # File times go in ticks, and what the run writes must be newer.
    sleep 0.01
}

# documents FIND_ARGUMENTS... prints each XML file that is found, and a NUL after it.
documents() {
    local file
    while IFS= read -rd '' file; do
        tr -d '\0' <"$file"
        printf '\0'
    done < <(find "$@" -type f -iname '*.xml' ! -empty -print0 2>/dev/null)
}

own() { documents "$FOLDER/own"; }

# What the reporters left, and what Maven and Gradle write by themselves.
found() {
    local manifest module folders=()
    while IFS= read -rd '' manifest; do
        module=./$(dirname "$manifest")
        folders+=("$module"/target/{surefire,failsafe}-reports "$module/build/test-results")
    done < <(git ls-files -z -- '*pom.xml' '*build.gradle' '*build.gradle.kts' | sort -zu)
    documents "$FOLDER/found"
    ((${#folders[@]} == 0)) || documents "${folders[@]}" -name 'TEST-*' -newer "$FOLDER/began"
}

# Removes what the run added to the checkout, but for caches that say they are. Fails if it changed a tracked file,
# as a formatter does.
undo() {
    local path
    while IFS= read -rd '' path; do
        [[ -e $path && ! $path -nt $FOLDER/began ]] || return 1
    done < <(git diff -z --name-only --no-ext-diff --ignore-submodules)
    # shellcheck disable=SC2016 # It is the inner shell's.
    find . -mindepth 1 \( -name .git -o -type d -newer "$FOLDER/began" -exec sh -c 'test -e "$0/CACHEDIR.TAG"' {} \; \) \
        -prune -o -newer "$FOLDER/began" -printf '%P\0' | sort -z |
        comm -z -23 - <(git ls-files -z --recurse-submodules | sort -z) | sort -zr | xargs -0r rm -df -- 2>/dev/null
    true
}

"$@"
