# shellcheck shell=bash
# Git work on a workspace. It runs inside the sandbox only, as `bash -c "$(cat workspace.sh)" NAME STEP ARGS`.
# A worker can change what any of it does, so the host checks all that comes out.
#
# MIRROR   the mirror's objects           BRANCH   the job's own branch
# BASE     where the job starts, if anywhere       PRIVATE  paths that are never committed, one a line
# ASIDE    more such paths, which hold no secrets
set -euo pipefail
export GIT_LITERAL_PATHSPECS=1

secret=() aside=()
[[ -z $PRIVATE ]] || mapfile -t secret <<<"$PRIVATE"
[[ -z $ASIDE ]] || mapfile -t aside <<<"$ASIDE"
private=("${secret[@]}" "${aside[@]}")

# Outside .git, which a worker may delete. The two lists are of paths, each ended by a NUL.
setup_made=$HOME/.threadwright/setup-made
setup_changed=$HOME/.threadwright/setup-changed
setup_ended=$HOME/.threadwright/setup-ended

bare() { GIT_REFLOG_ACTION=host git -c core.hooksPath=/dev/null -c commit.gpgSign=false -c core.fsmonitor=false "$@"; }
head_commit() { git rev-parse -q --verify 'HEAD^{commit}' || true; }
is_rebasing() { [[ -d .git/rebase-merge || -d .git/rebase-apply ]]; }

exclude() {
    mkdir -p .git/info
    local path
    for path in "$@"; do
        grep -qsxF -- "/$path" .git/info/exclude || printf '\n/%s\n' "$path" >>.git/info/exclude
    done
}

# Makes .git usable. No other process is alive, so any lock is stale.
attach() {
    if [[ ! -r $MIRROR/pack ]]; then
        echo "The sandbox's user cannot read the mirror. In the bot's data folder, run: chmod -R go+rX shelf" >&2
        exit 1
    fi
    if [[ ! -d .git || -L .git ]] || ! git --git-dir=.git rev-parse --git-dir >/dev/null 2>&1; then
        [[ ! -e .git && ! -L .git ]] || mv .git "$(mktemp -d)/damaged.git"
        git init -q --template= --initial-branch="$BRANCH" .
        git config gc.auto 0
        git config maintenance.auto false
        exclude_what_setup_made
        echo new
    fi
    mkdir -p .git/objects/info .git/hooks .git/refs
    printf '%s\n' "$MIRROR" >.git/objects/info/alternates
    find .git -name '*.lock' -type f -delete
    exclude "${private[@]}"
}

# Upstream's refs come on standard input, as "SHA NAME" lines.
refs() {
    if [[ -e .git/packed-refs || -n $(head_commit) ]]; then
        cat >/dev/null
    else
        cat >.git/packed-refs.new
        mv .git/packed-refs.new .git/packed-refs
    fi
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

# Puts the job's branch and files at a commit. Ignored files stay.
checkout() {
    ! is_rebasing || bare rebase --quit
    ((${#private[@]} == 0)) || git ls-files -z -- "${private[@]}" | xargs -0r git update-index --no-skip-worktree --
    bare checkout -q -f -B "$BRANCH" "$1"
    bare clean -qfd
}

# Tells the worker's tools where upstream's branch now stands.
upstream() {
    bare update-ref "refs/remotes/origin/$1" "$2"
    [[ $1 == "$BRANCH" ]] || bare update-ref "refs/heads/$1" "$2"
}

hide_private() {
    ((${#private[@]} == 0)) || git ls-files -z -- "${private[@]}" | xargs -0r git update-index --skip-worktree --
}

exclude_what_setup_made() {
    mkdir -p .git/info
    [[ ! -f $setup_made ]] ||
        sed -z -e '/\n/d' -e 's/[][*?\\ ]/\\&/g' -e 's|^|/|' "$setup_made" | tr '\0' '\n' >>.git/info/exclude
}

# What setup made or changed is the job's work only where it has changed again since.
stage_around_setup() {
    [[ -f $setup_ended ]] || return 0
    local path made tools=(-x node_modules -x .venv -x venv -x target -x __pycache__ -x '*.egg-info')
    mapfile -d '' -t made <"$setup_made"
    if ((${#made[@]})); then
        git ls-files -z --others --exclude-per-directory=.gitignore "${tools[@]}" -- "${made[@]}" |
            while IFS= read -rd '' path; do
                [[ ! $path -nt $setup_ended ]] || printf '%s\0' "$path"
            done | xargs -0r git add -f --
    fi
    while IFS= read -rd '' path; do
        [[ $path -nt $setup_ended ]] || printf '%s\0' "$path"
    done <"$setup_changed" | xargs -0r git reset -q --
}

# Notes what setup did to the workspace, and turns on the hooks that a repository carries.
after_setup() {
    mkdir -p "$(dirname "$setup_made")"
    git ls-files -z --others --exclude-standard --directory --no-empty-directory >"$setup_made"
    git diff -z --name-only --no-ext-diff >"$setup_changed"
    exclude_what_setup_made
    touch "$setup_ended"
    if [[ -d .githooks && -z $(ls .git/hooks) ]] && ! git config core.hooksPath >/dev/null; then
        git config core.hooksPath .githooks
    fi
}

# replay ONTO FROM TIP [REVERT_MESSAGE]. Exits with 3 if there are conflicts, and lists them.
replay() {
    local onto=$1 from=$2 tip=$3 nothing
    if [[ -n ${4-} ]]; then
        nothing=$(git mktree </dev/null)
        tip=$(bare commit-tree "${from:-$nothing}^{tree}" -p "$3" -m "$4")
        from=$3
    fi
    checkout "$tip"
    if bare rebase -q --no-autosquash --empty=drop --onto "$onto" "${from:---root}" >/dev/null 2>.git/replay.log; then
        return
    fi
    is_rebasing || { cat .git/replay.log >&2 && exit 1; }
    git diff --name-only --diff-filter=U
    exit 3
}

# merge ONTO OTHER NAME. Like a replay, it exits with 3 if there are conflicts.
merge() {
    bare update-ref "refs/remotes/origin/$3" "$2"
    checkout "$1"
    if bare merge -q --no-edit -m "Merge $3" "$2" >/dev/null 2>.git/replay.log; then
        return
    fi
    [[ -e .git/MERGE_HEAD ]] || { cat .git/replay.log >&2 && exit 1; }
    git diff --name-only --diff-filter=U
    exit 3
}

# Prints the commit that a replay or a merge ended at, if it did end, on top of both commits.
replayed() {
    ! is_rebasing && git merge-base --is-ancestor "$1" HEAD && git merge-base --is-ancestor "$2" HEAD && head_commit
}

# After .git was lost: takes the files as changes to a commit.
restore() { bare reset -q "$1"; }

# A merge counts only where it differs from both its parents.
own_changes_to() {
    git log -c --root --full-history --name-only --format= HEAD --not ${BASE:+"$BASE"} --remotes=origin -- "$@"
}

# Makes the worker's commits again without their changes to the paths aside. One that changed nothing else goes.
set_aside() {
    local own=(HEAD --not ${BASE:+"$BASE"} --remotes --glob=refs/threadwright/taken) index commit line parent tree
    [[ -n $(git log -c --root --full-history --name-only --format= "${own[@]}" -- "${aside[@]}") ]] || return 0
    local -A remade
    index=$(mktemp -d)/index
    while read -ra line; do
        commit=${line[0]}
        local parents=() like=
        for parent in "${line[@]:1}"; do
            [[ -n ${remade[$parent]-$parent} ]] || continue
            parents+=("${remade[$parent]-$parent}")
            # A merge keeps what it took from one side.
            if [[ -z $like ]] || git diff --quiet "$parent" "$commit" -- "${aside[@]}"; then like=${parents[-1]}; fi
        done
        like=${like:-$(git mktree </dev/null)}
        GIT_INDEX_FILE=$index git read-tree "$commit"
        GIT_INDEX_FILE=$index bare reset -q "$like" -- "${aside[@]}"
        tree=$(GIT_INDEX_FILE=$index git write-tree)
        if [[ $tree == $(git rev-parse "$commit^{tree}") && ${parents[*]} == "${line[*]:1}" ]]; then
            remade[$commit]=$commit
        elif ((${#line[@]} < 3)) && [[ $tree == $(git rev-parse "$like^{tree}") ]]; then
            remade[$commit]=${parents[0]-}
        else
            remade[$commit]=$(commit_like "$commit" "$tree" "${parents[@]/#/-p}")
        fi
    done < <(git rev-list --reverse --topo-order --parents "${own[@]}")
    # So that a branch which the worker merged does not pass for work left behind.
    commit=$(head_commit)
    bare update-ref "refs/threadwright/remade/$commit" "$commit"
    commit=${remade[$commit]}

    if [[ -n $commit ]]; then bare update-ref HEAD "$commit"; else bare update-ref -d HEAD; fi
}

# commit_like COMMIT TREE [-pPARENT]... takes COMMIT's author and message.
commit_like() {
    local author
    mapfile -t author < <(git log -1 --no-show-signature --format='%an%n%ae%n%aI' "$1")
    git cat-file commit "$1" | sed '1,/^$/d' |
        GIT_AUTHOR_NAME=${author[0]} GIT_AUTHOR_EMAIL=${author[1]} GIT_AUTHOR_DATE=${author[2]} bare commit-tree "${@:2}"
}

# Brings HEAD and the index to all that the job has made, and prints a word for each oddity.
gather() {
    local head own
    if is_rebasing || [[ -e .git/MERGE_HEAD || -e .git/CHERRY_PICK_HEAD || -e .git/REVERT_HEAD ]]; then
        echo unfinished
        ! is_rebasing || bare rebase --quit || bare am --quit
        bare merge --quit
        bare cherry-pick --quit
    fi
    head=$(head_commit)
    own=$(git rev-parse -q --verify "refs/heads/$BRANCH" || true)
    if [[ -n $own && $head != "$own" ]]; then
        # A worker that only went to look at upstream's or its own earlier commits left its work on the branch.
        if [[ -n $head && -z $(git rev-list -1 HEAD --not "$own" --remotes --tags) && -z $(git status --porcelain) ]]; then
            bare checkout -q "$BRANCH"
        elif [[ -z $head || -n $(git rev-list -1 "$own" --not "$head" --remotes) ]]; then
            bare update-ref "refs/heads/left-behind/$own" "$own"
        fi
        head=$(head_commit)
    fi
    if [[ -n $head ]]; then bare update-ref "refs/heads/$BRANCH" "$head"; else bare update-ref -d "refs/heads/$BRANCH"; fi
    git symbolic-ref HEAD "refs/heads/$BRANCH"

    if [[ -n $BASE ]] && ! git merge-base --is-ancestor "$BASE" HEAD 2>/dev/null; then
        echo base_rewritten
        bare update-ref HEAD "$BASE"
    elif ((${#secret[@]})) && [[ -n $head && -n $(own_changes_to "${secret[@]}") ]]; then
        echo private_files
        if [[ -n $BASE ]]; then bare update-ref HEAD "$BASE"; else bare update-ref -d HEAD; fi
    elif ((${#aside[@]})) && [[ -n $head ]]; then
        set_aside
    fi
    stage
}

stage() {
    git add -A --ignore-errors 2>/dev/null || echo not_added
    stage_around_setup 2>/dev/null || echo not_added
    if ((${#private[@]})); then
        bare reset -q -- "${private[@]}"
        hide_private
    fi
    git diff --cached --quiet --no-ext-diff || echo staged
}

commit() { git commit -q -m "$1"; }
commit_without_hooks() { bare commit -q --no-verify -m "$1"; }

# Commits that no branch holds: those left on a detached HEAD, and other work trees'.
unbranched() {
    git reflog --format=%gs 2>/dev/null | sed -nE 's/^checkout: moving from ([0-9a-f]{40}) to .*/\1/p' || true
    git worktree list --porcelain | sed -n '/^HEAD 0*$/!s/^HEAD //p'
}

# Writes the job's commits to a file and prints `bundled`, unless there are none.
bundle() {
    local head
    head=$(head_commit)
    if git rev-parse -q --verify refs/stash >/dev/null ||
        [[ -n $(unbranched | git rev-list -1 --ignore-missing --stdin --branches --not --remotes --tags --glob=refs/threadwright/remade ${head:+"$head"} ${BASE:+"$BASE"}) ]]; then
        echo strays
    fi
    [[ -n $head && $head != "$BASE" ]] || return 0
    bare update-ref refs/threadwright/job "$head"
    rm -rf "$1" "$1.lock"
    git bundle create -q "$1" refs/threadwright/job ${BASE:+"^$BASE"}
    bare update-ref "refs/remotes/saved/$head" "$head"
    echo bundled
}

"$@"
