# shellcheck shell=bash
# Steps that turn all that a job has made into commits, and the commits into a bundle.

# A merge counts only where it differs from both its parents.
own_changes_to() {
    git log -c --root --full-history --name-only --format= HEAD --not ${BASE:+"$BASE"} --remotes=origin -- "$@"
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
    elif ((${#SECRET_PATHS[@]})) && [[ -n $head && -n $(own_changes_to "${SECRET_PATHS[@]}") ]]; then
        echo private_files
        if [[ -n $BASE ]]; then bare update-ref HEAD "$BASE"; else bare update-ref -d HEAD; fi
    fi
    stage
}

stage() {
    [[ ! -e .git/info/attributes ]] || rm -r .git/info/attributes
    reveal_changes
    exclude_caches
    changed_by_conversion | pass_as_clean
    add_with_nested_repositories
    stage_around_setup 2>/dev/null || true
    if ((${#PRIVATE_PATHS[@]})); then
        bare reset -q -- "${PRIVATE_PATHS[@]}"
        hide_private
    fi
    git diff --cached --quiet --no-ext-diff --ignore-submodules=none || echo staged
}

# Clears the marks that make git overlook a change. What a sparse checkout left out was not deleted.
reveal_changes() {
    git ls-files -v | grep -v '^H ' >/dev/null || return 0
    local path is_sparse
    is_sparse=$(GIT_CONFIG_COUNT=0 git config --type=bool core.sparseCheckout || true)
    git ls-files -z -v | sed -zn 's/^[a-z] //p' | git update-index --no-assume-unchanged -z --stdin
    git ls-files -z -v | sed -zn 's/^S //p' | while IFS= read -rd '' path; do
        if [[ $is_sparse != true || -e $path || -L $path ]]; then printf '%s\0' "$path"; fi
    done | git update-index --no-skip-worktree -z --stdin
}

# Some caches are known by a file in them, whatever they are called. Packages that a repository carries are none.
exclude_caches() {
    local path
    marked_patterns with_sources | while IFS= read -r path; do exclude "$path"; done
    GIT_LITERAL_PATHSPECS=0 git ls-files -z -- ':(glob)**/node_modules/**' | sed -z 's,\(.*node_modules\)/.*,\1,' |
        uniq -z | as_patterns | while IFS= read -r path; do exclude "!$path/"; done
}

# Whatever cannot be added is named by `left_behind`. One file that a filter refuses stops all of `git add -A`.
add_all() {
    git add -A --ignore-errors 2>/dev/null || (($? == 1)) ||
        git ls-files -z --others --modified --exclude-standard | xargs -0rn1 git add -A -- 2>/dev/null || true
}

# What setup made or changed is the job's work only where it has changed again since.
stage_around_setup() {
    [[ -f $NOTES/setup-ended ]] || return 0
    local path made patterns
    mapfile -d '' -t made <"$NOTES/setup-made"
    if ((${#made[@]})); then
        patterns=$(mktemp)
        { printf '%s\n' "$CACHES" target/ && marked_patterns with_sources; } >"$patterns"
        git ls-files -z --others --exclude-per-directory=.gitignore -X "$patterns" -- "${made[@]}" |
            while IFS= read -rd '' path; do
                [[ $path == */ || ! $path -nt $NOTES/setup-ended ]] || printf '%s\0' "$path"
            done | xargs -0r git add -f --
    fi
    [[ -s $NOTES/setup-changed ]] || return 0
    while IFS= read -rd '' path; do
        [[ $path -nt $NOTES/setup-ended ]] || printf '%s\0' "$path"
    done <"$NOTES/setup-changed" | xargs -0r git reset -q --
}

commit() { git commit -q -m "$1"; }
commit_without_hooks() { bare commit -q --no-verify -m "$1"; }

# Commits that no branch holds: those left on a detached HEAD, other work trees', and those under a new tag.
# Upstream's tags are printed with a ^ before them.
unbranched() {
    git reflog --format=%gs 2>/dev/null | sed -nE 's/^checkout: moving from ([0-9a-f]{40}) to .*/\1/p' || true
    git worktree list --porcelain | sed -n '/^HEAD 0*$/!s/^HEAD //p'
    git for-each-ref --format='%(objectname)' refs/tags |
        GIT_OBJECT_DIRECTORY=$MIRROR/objects GIT_ALTERNATE_OBJECT_DIRECTORIES=$HELD \
            git cat-file --batch-check='^%(objectname)' | sed 's/ missing$//'
}

# Writes the job's commits to a file and prints `bundled`, unless there are none.
bundle() {
    local head
    head=$(head_commit)
    if git rev-parse -q --verify refs/stash >/dev/null ||
        [[ -n $(unbranched | git rev-list -1 --ignore-missing --stdin --branches --not --remotes ${head:+"$head"} ${BASE:+"$BASE"}) ]]; then
        echo strays
    fi
    [[ -n $head && $head != "$BASE" ]] || return 0
    bare update-ref refs/threadwright/job "$head"
    rm -rf "$1" "$1.lock"
    git bundle create -q "$1" refs/threadwright/job ${BASE:+"^$BASE"}
    bare update-ref "refs/remotes/saved/$head" "$head"
    echo bundled
}
