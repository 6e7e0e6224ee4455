# shellcheck shell=bash
# Steps on snapshots and their copies, in which no worker has been. They run with those of workspace.sh.

# check_out_for_all COMMIT [lfs] makes a checkout that is no job's.
check_out_for_all() {
    attach >/dev/null
    [[ -z ${2-} ]] || git lfs install --local --skip-repo >/dev/null
    checkout "$1"
    after_setup
    # Git reads each file again that is as new as the index, and would do so in every job.
    find . -path ./.git -prune -o -type f -newermt '2 seconds ago' -exec touch -d '2 seconds ago' {} +
}

# After a copy, every file looks changed to git, and a checkout would write them all again. With all refs in one file,
# a job can put its own in their place without running git.
settle() {
    bare update-index -q --refresh >/dev/null || true
    changed_by_conversion | pass_as_clean
    bare pack-refs --all
    rm -rf .git/logs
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
