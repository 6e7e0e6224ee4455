# shellcheck shell=bash
# Steps around one run of a check, inside its sandbox. FOLDER holds the reporters, and what runs leave.

# Forgets the last run.
begin() {
    rm -rf "$FOLDER/own" "$FOLDER/found"
    mkdir -p "$FOLDER/own" "$FOLDER/found"
    touch "$FOLDER/began"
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

# Succeeds unless the run changed a tracked file, as a formatter does.
left_files_alone() {
    local path
    while IFS= read -rd '' path; do
        [[ $FOLDER/began -nt $path && -e $path ]] || return 1
    done < <(git diff -z --name-only --no-ext-diff --ignore-submodules)
}

"$@"
