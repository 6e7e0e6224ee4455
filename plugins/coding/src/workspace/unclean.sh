# shellcheck shell=bash
# A fresh checkout need not be clean. Git calls a file changed if its attributes would now store it differently,
# as with a CRLF file that was committed before `eol=crlf`. Such a file stays out of a job that does not touch it.

has_attributes() { git ls-tree -r -z --name-only "$1" | grep -zE '(^|/)\.gitattributes$' >/dev/null; }

# Files that git calls changed, though each is just as it was checked out.
changed_by_conversion() {
    local path others='!ident !working-tree-encoding'
    {
        GIT_LITERAL_PATHSPECS=0 git diff -z --name-only --diff-filter=M --no-ext-diff --ignore-submodules -- . \
            ":(exclude,attr:!text !eol !crlf $others)" ":(exclude,attr:"{text=auto,-text}" $others)" || true
        # Comparing large files would be slow, and any that is no pointer would become one.
        GIT_LITERAL_PATHSPECS=0 git grep -z -L --cached '^oid sha256:' -- ':(attr:filter=lfs)' || true
    } 2>/dev/null | while IFS= read -rd '' path; do
        [[ -f $path && ! -L $path ]] || continue
        if is_as_stored "$path" || is_as_checked_out "$path"; then printf '%s\0' "$path"; fi
    done
}

is_as_stored() { git cat-file blob "${2-:0}:$1" 2>/dev/null | cmp -s - "./$1"; }
is_as_checked_out() { git cat-file --filters ":0:$1" 2>/dev/null | cmp -s - "./$1"; }

# The same by content alone, where the index may take a file for clean by its time.
unclean_files() {
    git ls-files -z | grep -zE '(^|/)\.gitattributes$' >/dev/null || return 0
    local index
    index=$(mktemp -d)/index
    git ls-files -z --stage | GIT_INDEX_FILE=$index git update-index -z --index-info
    GIT_INDEX_FILE=$index changed_by_conversion
    rm -r "${index%/*}"
}

pass_unclean_files() { unclean_files | pass_as_clean; }

# Has the index take the files on standard input for clean, until one is written to.
pass_as_clean() {
    local path paths
    mapfile -d '' -t paths
    ((${#paths[@]})) || return 0
    printf '%s\0' "${paths[@]}" | convert_nothing_in
    for path in "${paths[@]}"; do is_as_stored "$path" || printf '%s\0' "$path"; done | write_again
    # Git trusts a file's time only if the index was written in a later second.
    sleep 1.02
    git update-index -q --unmerged --refresh --force-write-index >/dev/null || true
    rm "$(git rev-parse --git-path info/attributes)"
}

# Turns conversion off for just the files on standard input, in place of whatever the attributes file held.
convert_nothing_in() {
    local file
    file=$(git rev-parse --git-path info/attributes)
    mkdir -p "${file%/*}"
    as_patterns | sed -e 's/["\\]/\\&/g' -e 's/.*/"&" -text !eol !crlf !ident !filter !working-tree-encoding/' >"$file"
}

# Checks out those of the files on standard input that the index has, without a conflict.
write_again() {
    local path
    while IFS= read -rd '' path; do
        git cat-file -e ":0:$path" 2>/dev/null || continue
        rm -f -- "$path"
        git checkout-index -u -- "$path"
    done
}
