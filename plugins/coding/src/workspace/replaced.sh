# shellcheck shell=bash
# A checkout writes over whatever is in its way, ignored or not. What a job left behind there is copied first.

# Holds each copy as NUMBER/PATH. caches.ignore lists it too.
COPIES=.threadwright-kept

# copy_aside COMMIT... copies what was left behind where the index or one of these commits has a file. With two
# commits, those that only the first has count too, since a rebase checks out each.
copy_aside() {
    [[ -s $NOTES/left-behind ]] || return 0
    local path commit
    local -A tracked=()
    while IFS= read -rd '' path; do
        tracked[./$path]=yes
    done < <(
        git ls-files -z --stage | sed -z '/^160000/d; s/^[^\t]*\t//'
        for commit; do git ls-tree -rz "$commit" | sed -z '/^160000/d; s/^[^\t]*\t//'; done
        (($# < 2)) || git log -z --format= --name-only --no-renames --ignore-submodules "$1" "^$2" --
    )
    while IFS= read -rd '' path; do
        if is_in_the_way "$path" "$@"; then copy_once "${path%/}"; else printf '%s\0' "$path"; fi
    done <"$NOTES/left-behind" >"$NOTES/left-behind.new"
    mv "$NOTES/left-behind.new" "$NOTES/left-behind"
}

# is_in_the_way PATH COMMIT... reads its caller's `tracked`. A file may also replace a folder, or a folder a file.
is_in_the_way() {
    local place=./${1%/} commit
    [[ $1 != /* && $1 != "$COPIES"/* ]] && [[ -e $place || -L $place ]] || return 1
    while [[ $place != . ]]; do
        [[ -z ${tracked[$place]-} ]] || return 0
        place=${place%/*}
    done
    [[ $1 != */ ]] || return 1
    for commit in "${@:2}"; do ! git cat-file -e "$commit:$1" 2>/dev/null || return 0; done
    return 1
}

copy_once() {
    local number=1
    exclude "/$COPIES/"
    while [[ -e $COPIES/$number/$1 || -L $COPIES/$number/$1 ]]; do
        ! cmp -s "./$1" "$COPIES/$number/$1" || return 0
        ((++number))
    done
    local copy=$COPIES/$number/$1
    mkdir -p "${copy%/*}"
    cp -a "./$1" "$copy"
}

# Prints the copies, and removes each whose file turned out to be the same after all.
copies() {
    [[ -d $COPIES ]] || return 0
    local copy
    find "$COPIES" -mindepth 2 \( -name .git -prune -o ! -type d \) -print0 | while IFS= read -rd '' copy; do
        if [[ ! -L $copy ]] && cmp -s "$copy" "./${copy#*/*/}"; then rm -f "$copy"; else printf '%s\0' "$copy"; fi
    done
}
