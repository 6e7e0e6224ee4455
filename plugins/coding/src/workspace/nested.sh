# shellcheck shell=bash
# Repositories within the workspace: submodules, and those that a worker made.

# In a submodule, the commit at which the host last put it.
PLACED=refs/threadwright/placed

# The index's links to other repositories, as "SHA PATH".
links() { git ls-files -z --stage | sed -zn 's/^160000 \([0-9a-f]*\) 0\t/\1 /p'; }
commit_in() { [[ ! -e $1/.git ]] || git --git-dir="$1/.git" rev-parse -q --verify "$2^{commit}" 2>/dev/null || true; }
is_work_tree_of_ours() { [[ -f $1/.git && $(git -C "$1" rev-parse --git-common-dir 2>/dev/null) -ef .git ]]; }
is_declared() { git config -z -f .gitmodules --get-regexp '^submodule\..*\.path$' | sed -z 's/^[^\n]*\n//' | grep -zxF -- "$1"; }

# newest_unpublished FOLDER REVISION... prints a commit of that repository which only this sandbox has, if there is one.
newest_unpublished() {
    local published=()
    if [[ -n $(commit_in "$1" "$PLACED") ]]; then
        published=(--remotes --alternate-refs "$PLACED")
    elif [[ $(git -C "$1" config remote.origin.url) =~ ^[^/]+: && ${BASH_REMATCH[0]} != file: ]]; then
        published=(--remotes --tags)
    fi
    git -C "$1" rev-list -1 --ignore-missing "${@:2}" --not "${published[@]}" -- 2>/dev/null || true
}

# place_submodule PARENT PATH NAME URL MIRROR DEFAULT_BRANCH [lfs] checks out what PARENT links to. Its refs come on
# standard input. What a worker has changed or committed in the submodule stays as it is.
place_submodule() {
    local commit upstream_refs is_new=
    upstream_refs=$(cat)
    [[ -e $1/.git ]] || return 0
    cd "$1" || return
    commit=$(git ls-files --stage -- "$2" | sed -n 's/^160000 \([0-9a-f]*\) 0\t.*/\1/p')
    [[ -n $commit ]] || return 0
    git config "submodule.$3.url" "${4:-$5/origin.git}"
    mkdir -p "./$2"
    cd "./$2" || return
    [[ -e .git ]] || { create_repository main && is_new=yes; }
    [[ ! -d .git ]] || borrow_from "$5" "$4"
    # One that came with a snapshot has older refs, and none but upstream's.
    if [[ -d .git ]] && ! grep -qs " $PLACED" .git/packed-refs; then
        printf '%s' "${upstream_refs:+$upstream_refs$'\n'}" >.git/packed-refs
        [[ -z $6 ]] || git symbolic-ref refs/remotes/origin/HEAD "refs/remotes/origin/$6"
    fi
    [[ -z ${7-} ]] || git lfs install --local --skip-repo >/dev/null
    if [[ $(head_commit) != "$commit" ]]; then
        [[ -z $(newest_unpublished . HEAD) ]] || return 0
        if ! bare checkout -q --detach "$commit"; then
            [[ -z $is_new ]] || rm -rf .git
            return 0
        fi
    fi
    bare update-ref "$PLACED" "$commit"
    pass_unclean_files
}

# Git looks into a folder that holds a repository only once the index has a file there.
treat_as_files() {
    git update-index --force-remove -- "$1"
    git update-index --add --replace --cacheinfo "100644,$(git hash-object -w /dev/null),$1/.threadwright-placeholder"
}

# Stages all files, those of nested repositories too. A link stays only if its commit can be had outside the sandbox.
add_with_nested_repositories() {
    local entry path is_settled=
    local -A staged=() opened=()
    while IFS= read -rd '' entry; do staged[${entry#* }]=${entry%% *}; done < <(links)
    until [[ -n $is_settled ]]; do
        is_settled=yes
        add_all
        # Those without a commit, which git refused.
        while IFS= read -rd '' path; do
            [[ -z ${opened[$path]-} ]] || continue
            opened[$path]=yes is_settled=
            treat_as_files "$path" 2>/dev/null || true
        done < <(git ls-files -z --others --exclude-standard | sed -zn 's,/$,,p')
        while IFS= read -rd '' entry; do
            path=${entry#* }
            if ! settle_link "$path" "${entry%% *}" "${staged[$path]-}" && [[ -z ${opened[$path]-} ]]; then
                opened[$path]=yes is_settled=
                treat_as_files "$path"
            fi
        done < <(links)
    done
    for path in "${!opened[@]}"; do git update-index --force-remove -- "$path/.threadwright-placeholder"; done
}

# settle_link PATH NOW STAGED decides what a link becomes, given what `git add` made of it and what the worker had
# staged. It fails if the folder is to be committed as files.
settle_link() {
    local path=$1 placed at_base candidate candidates=("$2" "$3")
    placed=$(commit_in "$path" "$PLACED")
    at_base=$([[ -z $BASE ]] || git ls-tree "$BASE" -- "$path" | sed -n 's/^160000 commit \([0-9a-f]*\)\t.*/\1/p')
    if [[ -z $at_base ]] && ! is_declared "$path" &>/dev/null; then
        [[ -n $(ls -A "./$path" 2>/dev/null) ]] || return 0
        # A second checkout of the project, and a submodule that has been removed, are not new files.
        [[ -n $placed ]] || is_work_tree_of_ours "$path" || return 1
        git update-index --force-remove -- "$path"
        return 0
    fi
    # A submodule that was never moved must not undo a link that was, as by a merge.
    [[ $2 != "$placed" ]] || candidates=("$3" "$2")
    for candidate in "${candidates[@]}" "$at_base" "$placed"; do
        [[ -n $candidate ]] || continue
        if [[ $candidate == "$at_base" || -z $(commit_in "$path" "$candidate") ||
            -z $(newest_unpublished "$path" "$candidate") ]]; then
            [[ $candidate == "$2" ]] || git update-index --cacheinfo "160000,$candidate,$path"
            return 0
        fi
    done
    return 1
}
