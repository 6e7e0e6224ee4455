# shellcheck shell=bash
# Git work on a workspace. It runs inside the sandbox only, after the other scripts that steps.rs lists, which use
# its functions. A worker can change what any of it does, so the host checks all that comes out.
#
# MIRROR   the mirror's folder                  HELD     the objects that the host holds for this job, if any
# ORIGIN   upstream's URL, unless it is local   BRANCH   the job's own branch
# BASE     where the job starts, if anywhere    PRIVATE  paths that are never committed, one a line
# ASIDE    more such paths, without secrets     CACHES, BYPRODUCTS   the two .ignore files
set -euo pipefail

SECRET_PATHS=() PRIVATE_PATHS=()
[[ -z $PRIVATE ]] || mapfile -t SECRET_PATHS <<<"$PRIVATE"
[[ -z $ASIDE ]] || mapfile -t PRIVATE_PATHS <<<"$ASIDE"
PRIVATE_PATHS+=("${SECRET_PATHS[@]}")

# Outside .git, which a worker may delete. Each line of the lists there is ended by a NUL.
NOTES=$HOME/.threadwright

# Overrides each setting that makes git overlook or change a file, wherever a worker has put it.
use_plain_git() {
    export LC_ALL=C GIT_LITERAL_PATHSPECS=1 GIT_NO_REPLACE_OBJECTS=1
    local setting count=${GIT_CONFIG_COUNT:-0}
    for setting in core.{sparseCheckout,ignoreStat,ignoreCase,fsmonitor,untrackedCache,autocrlf,safecrlf}=false \
        core.{fileMode,symlinks,trustctime}=true core.checkStat=default core.attributesFile=/dev/null \
        submodule.recurse=false; do
        export "GIT_CONFIG_KEY_$count=${setting%=*}" "GIT_CONFIG_VALUE_$count=${setting#*=}"
        export GIT_CONFIG_COUNT=$((++count))
    done
}

bare() { GIT_REFLOG_ACTION=host git -c core.hooksPath=/dev/null -c commit.gpgSign=false "$@"; }
head_commit() { git rev-parse -q --verify 'HEAD^{commit}' || true; }
is_rebasing() { [[ -d .git/rebase-merge || -d .git/rebase-apply ]]; }

# Turns paths on standard input into patterns for an ignore file, each of which matches that path alone.
as_patterns() {
    local path special
    while IFS= read -rd '' path; do
        path=${path//\\/\\\\}
        for special in '[' '*' '?' ' '; do path=${path//"$special"/\\$special}; done
        path=${path//[$'\n\r']/?}
        printf '/%s\n' "${path#./}"
    done
}

# Adds a pattern to what git ignores here.
exclude() { grep -qsxF -- "$1" .git/info/exclude || printf '\n%s\n' "$1" >>.git/info/exclude; }

# Makes .git usable. No other process is alive, so any lock is stale.
attach() {
    if [[ ! -r $MIRROR/objects/pack ]]; then
        echo "The sandbox's user cannot read the mirror. In the bot's data folder, run: chmod -R go+rX shelf" >&2
        exit 1
    fi
    if [[ ! -d .git || -L .git ]] || ! git --git-dir=.git rev-parse --git-dir >/dev/null 2>&1; then
        [[ ! -e .git && ! -L .git ]] || mv .git "$(mktemp -d)/damaged.git"
        create_repository "$BRANCH"
        exclude_what_setup_made
        echo new
    fi
    mkdir -p .git/info .git/hooks .git/refs
    borrow_from "$MIRROR" "$ORIGIN"
    find .git -name '*.lock' -type f -delete
    grep -qsxF -- "${CACHES%%$'\n'*}" .git/info/exclude || printf '\n%s\n' "$CACHES" >>.git/info/exclude
    local path
    for path in "${PRIVATE_PATHS[@]}"; do exclude "/$path"; done
}

create_repository() {
    git init -q --template= --initial-branch="$1" .
    printf '[gc]\n\tauto = 0\n[maintenance]\n\tauto = false\n' >>.git/config
}

# borrow_from MIRROR URL reads objects from a mirror, and makes it the remote `origin` under upstream's URL.
borrow_from() {
    local view=$1/origin.git url=${2:-$1/origin.git}
    mkdir -p .git/objects/info
    printf '%s\n' "$1/objects" ${HELD:+"$HELD"} >.git/objects/info/alternates
    ! grep -qF -- "[url \"$view\"]" .git/config || return 0
    url=${url//\\/\\\\}
    url=${url//\"/\\\"}
    # The mirror belongs to another user, and `git submodule` takes a folder for a remote only if told to.
    cat >>.git/config <<CONFIG
[remote "origin"]
    url = "$url"
    fetch = +refs/heads/*:refs/remotes/origin/*
    uploadpack = "git -c safe.directory='*' upload-pack"
    receivepack = "echo 'Nothing is pushed from here: the host ships your commits.' >&2; false"
[url "$view"]
    insteadOf = "$url"
[protocol "file"]
    allow = always
CONFIG
}

# refs DEFAULT_BRANCH. Upstream's refs come on standard input, as "SHA NAME" lines.
refs() {
    if [[ -e .git/packed-refs || -n $(head_commit) ]]; then
        cat >/dev/null
    else
        cat >.git/packed-refs.new
        mv .git/packed-refs.new .git/packed-refs
    fi
    [[ -z $1 ]] || git symbolic-ref refs/remotes/origin/HEAD "refs/remotes/origin/$1"
}

# A folder of LFS objects is copied in, and the filter is set up.
lfs() {
    git lfs install --local --skip-repo >/dev/null
    mkdir -p .git/lfs/objects
    cp -Rn --no-preserve=mode "$1/." .git/lfs/objects/ || true
}

take() {
    bare fetch -q --no-tags --no-write-fetch-head "$1" "+refs/threadwright/job:refs/threadwright/taken/$2"
    rm -f "$1"
}

# Puts the job's branch and files at a commit.
checkout() {
    switch_to "$1"
    pass_unclean_files
}

# Ignored files stay, and so do those that the last save named as left behind, or else their copies.
switch_to() {
    copy_aside "$1"
    ! is_rebasing || bare rebase --quit
    mark_private --no-skip-worktree
    bare checkout -q -f -B "$BRANCH" "$1"
    git ls-files -z --others --exclude-standard | sort -z |
        comm -z -23 - <(sort -z "$NOTES/left-behind" 2>/dev/null) | xargs -0r git clean -qf --
}

# Tells the worker's tools where upstream's branch now stands.
upstream() {
    bare update-ref "refs/remotes/origin/$1" "$2"
    [[ $1 == "$BRANCH" ]] || bare update-ref "refs/heads/$1" "$2"
}

mark_private() {
    ((${#PRIVATE_PATHS[@]} == 0)) || git ls-files -z -- "${PRIVATE_PATHS[@]}" | git update-index "$1" -z --stdin
}

hide_private() { mark_private --skip-worktree; }

exclude_what_setup_made() {
    mkdir -p .git/info
    [[ ! -f $NOTES/setup-made ]] || as_patterns <"$NOTES/setup-made" >>.git/info/exclude
}

# Notes what setup did to the workspace, and turns on the hooks that a repository carries.
after_setup() {
    mkdir -p "$NOTES"
    git ls-files -z --others --exclude-standard --directory --no-empty-directory >"$NOTES/setup-made"
    git diff -z --name-only --no-ext-diff --ignore-submodules >"$NOTES/setup-changed"
    note_what_setup_left
    exclude_what_setup_made
    touch "$NOTES/setup-ended"
    if [[ -d .githooks && -z $(ls .git/hooks) ]] && ! git config core.hooksPath >/dev/null; then
        git config core.hooksPath .githooks
    fi
}

# replay ONTO FROM TIP [REVERT_MESSAGE]. Exits with 3 if there are conflicts, and lists them.
replay() {
    local onto=$1 from=$2 tip=$3 nothing shared
    if [[ -n ${4-} ]]; then
        nothing=$(git mktree </dev/null)
        tip=$(bare commit-tree "${from:-$nothing}^{tree}" -p "$3" -m "$4")
        from=$3
    fi
    # What the worker pulled from upstream is no part of the job.
    shared=$(git merge-base "$onto" "$tip" || true)
    if [[ -n $from && -n $shared ]] && git merge-base --is-ancestor "$from" "$shared"; then from=$shared; fi
    combine "$tip" "$onto" rebase -q --no-autosquash --empty=drop --onto "$onto" "${from:---root}"
}

# merge ONTO OTHER NAME. Like a replay, it exits with 3 if there are conflicts.
merge() {
    bare update-ref "refs/remotes/origin/$3" "$2"
    combine "$1" "$2" merge -q --no-edit -m "Merge $3" "$2"
}

# combine START OTHER GIT_ARGUMENTS... runs a rebase or a merge from START, which checks out OTHER's files on its way.
combine() {
    local start=$1 other=$2 unclean status=0
    unclean=$(mktemp)
    copy_aside "$start" "$other"
    if has_attributes "$other"; then
        switch_to "$other"
        unclean_files >"$unclean"
    fi
    switch_to "$start"
    unclean_files >>"$unclean"
    convert_nothing_in <"$unclean"
    write_again <"$unclean"
    bare "${@:3}" >/dev/null 2>.git/replay.log || status=$?
    rm .git/info/attributes
    write_again <"$unclean"
    pass_unclean_files
    ((status)) || return 0
    is_rebasing || [[ -e .git/MERGE_HEAD ]] || { cat .git/replay.log >&2 && exit 1; }
    git diff --name-only --diff-filter=U
    exit 3
}

# Prints the commit that a replay or a merge ended at, if it did end, on top of both commits.
replayed() {
    ! is_rebasing && git merge-base --is-ancestor "$1" HEAD && git merge-base --is-ancestor "$2" HEAD && head_commit
}

# After .git was lost: takes the files as changes to a commit.
restore() { bare reset -q "$1"; }

# The repository's hooks find git as the worker had it.
[[ $1 == commit ]] || use_plain_git
"$@"
