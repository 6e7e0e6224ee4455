# shellcheck shell=bash
# Steps on snapshots and their copies, in which no worker has been. They run with those of workspace.sh.

# stock COMMIT [lfs] makes a checkout that is no job's yet.
stock() {
    attach >/dev/null
    [[ -z ${2-} ]] || git lfs install --local --skip-repo >/dev/null
    checkout "$1"
    after_setup
    disown_at "$1"
}

# After a copy, every file looks changed to git, and a checkout would write them all again.
settle() {
    bare update-index -q --refresh >/dev/null || true
    changed_by_conversion | pass_as_clean
    disown_at "$1"
}

disown_at() {
    rm -rf .git/refs .git/logs .git/packed-refs
    mkdir -p .git/refs/heads .git/refs/tags
    echo "$1" >.git/HEAD
}

# advance FROM TO writes only the files that differ. It fails if setup changed or made one of them.
advance() {
    bare read-tree -m -u "$1" "$2"
    pass_unclean_files
}

# Lets git see again what setup made.
forget_setup() {
    : >.git/info/exclude
    attach
}

# Leaves the tracked files, with their times, and the build folders of cargo, which checks all that it reuses.
# The checkout that must follow undoes what setup changed.
undo_setup() {
    local path kept=()
    while IFS= read -rd '' path; do
        [[ $path != 160000* ]] || rm -rf -- "${path#*$'\t'}"
    done < <(git ls-files -z --stage | grep -z ^160000)
    while IFS= read -rd '' path; do
        [[ $path == */ && $path != *[][*?\\]* && -f $path.rustc_info.json ]] || continue
        kept+=(-e "/$path")
        # Cargo links these anew, but would leave a program whose source is gone.
        find "./$path" -name .fingerprint -prune -printf '%h\0' | while IFS= read -rd '' profile; do
            find "$profile" -maxdepth 1 ! -type d -delete
            rm -rf "$profile/examples"
        done
    done < <(git ls-files -z --others --directory)
    bare clean -qffdx "${kept[@]}"

    mv .git/index "$HOME/index"
    rm -rf .git "$HOME/.threadwright"
    attach
    mv "$HOME/index" .git/index
}
