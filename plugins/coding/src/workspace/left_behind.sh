# shellcheck shell=bash
# Finds what a job wrote that its commits lack. It asks no ignore rule of the repository's or the worker's, and passes
# over only what tools make: see byproducts.ignore.

has_tracked_files() { git ls-files -z -- "$1" | grep -zvE '/\.(gitignore|gitkeep|keep)$' >/dev/null; }
search() { find . -regextype posix-extended -mindepth 1 "$@" 2>/dev/null || true; }

has_manifest() {
    local name
    for name in package.json Cargo.toml pyproject.toml setup.py go.mod CMakeLists.txt meson.build pom.xml \
        build.gradle{,.kts} Gemfile composer.json mix.exs pubspec.yaml; do
        [[ ! -e $1/$name ]] || return 0
    done
    return 1
}

is_project() { [[ $1 == . || -e $1/Makefile || -e $1/conf.py ]] || has_manifest "$1"; }

# Ignore patterns for the folders that builds fill. `build` is one at a project's top, but not in `src/build`.
output_patterns() {
    local path pattern names='node_modules|dist|build|out|output|target|obj|bin|coverage|site|vendor|deps|tmp|logs?|doc'
    search -name .git -prune -o -type d -regex ".*/($names)" -prune -print0 | while IFS= read -rd '' path; do
        if compgen -G "${path%/*}/*.??proj" >/dev/null; then :
        elif [[ $path == */@(bin|doc) ]] || ! is_project "${path%/*}"; then continue; fi
        ! has_tracked_files "$path" || continue
        pattern=$(printf '%s\0' "$path" | as_patterns)
        # People keep scripts and notes at the top of such a folder, and builds rarely do.
        printf '%s\n' "$pattern/*" "!$pattern/"{'*.'{sh,py,rb,go,rs,ts,md,toml,yml,yaml,sql,mk},Dockerfile}
    done
}

# Adds to each path on standard input something that changes with its content, as "SUM  PATH".
with_sums() {
    # shellcheck disable=SC2016 # the inner shell expands them
    sed -z 's,^,./,' | xargs -0r bash -c 'find "$@" -maxdepth 0 -type f -size -1024k -readable -exec md5sum -z {} + \
        -o -printf "%s-%T@  %p\0"' find 2>/dev/null || true
}

# Sums up what differs from HEAD in this repository and in those within it, with paths that start at `./`.
uncommitted() {
    local patterns list path
    patterns=$(mktemp)
    list=$(mktemp)
    {
        output_patterns
        marked_patterns
        # Packages are a by-product only at a project's top: elsewhere they may be a test's.
        printf '%s\n' "${CACHES/$'\n'node_modules\//}" "$BYPRODUCTS"
        # Among tests, these are what a test expects or starts from.
        printf '%s\n' '!**/'{'[Tt]est','[Tt]ests',__tests__,spec,testdata,'test[-_]data','*[Ff]ixture*','golden*'}'/**/*.'{out,db,sqlite,sqlite3}
    } >"$patterns"
    {
        git ls-files -z --others -X "$patterns"
        git diff-index -z --name-only --diff-filter=d --cached --ignore-submodules HEAD -- ||
            git ls-files -z
        git diff -z --name-only --diff-filter=d --no-ext-diff --ignore-submodules ||
            git diff-files -z --name-only --diff-filter=d --ignore-submodules
        links | sed -z -e 's/^[^ ]* //' -e 's,$,/,'
    } >"$list" 2>/dev/null
    if [[ -s $list ]]; then
        sed -z '\,/$,d' "$list" | with_sums
        sed -zn 's,/$,,p' "$list" | while IFS= read -rd '' path; do uncommitted_in "./$path"; done
    fi
    rm "$patterns" "$list"
}

uncommitted_in() {
    local record commit=
    if ! git --git-dir="$1/.git" rev-parse --git-dir &>/dev/null; then
        # A submodule that is not checked out.
        find "$1" -mindepth 1 ! -type d -printf '%s-%T@  %p\0' 2>/dev/null || true
        return 0
    fi
    is_work_tree_of_ours "$1" || commit=$(newest_unpublished "$1" --all)
    [[ -z $commit ]] || printf '%s  %s/\0' "$commit" "$1"
    (
        cd "$1" || exit
        reveal_changes || true
        uncommitted
        git ls-files -z --deleted | sed -z 's,^,deleted  ./,'
    ) | while IFS= read -rd '' record; do
        printf '%s  %s/%s\0' "${record%%  *}" "$1" "${record#*  ./}"
    done
}

uncommitted_everywhere() {
    local path
    {
        uncommitted
        out_of_reach | sed -z 's/^/-  /'
        [[ ! -d .git/worktrees ]] || git worktree list --porcelain | sed -n '1!s/^worktree //p' | while IFS= read -r path; do
            [[ $path == "$(pwd -P)"/* || ! -d $path ]] || uncommitted_in "$path"
        done
    } | sort -zu
}

# Where setup runs again after a worker, what the worker left behind stays the worker's.
note_what_setup_left() {
    local record path
    local -A named=()
    [[ ! -f $NOTES/left-behind ]] || while IFS= read -rd '' path; do named[./$path]=yes; done <"$NOTES/left-behind"
    uncommitted_everywhere | while IFS= read -rd '' record; do
        [[ -n ${named[${record#*  }]-} ]] || printf '%s\0' "$record"
    done >"$NOTES/setup-left"
}

# Folders that git cannot read or name, and the other branches and stashes of a repository that was committed as files.
out_of_reach() {
    local path
    search -path ./.git -prune -o \( -name .git -o -type d ! \( -readable -executable \) \) -prune -print0 \
        -o -type d \( -name node_modules -o -name target -o -name .venv \) -prune | while IFS= read -rd '' path; do
        if [[ $path != */.git ]]; then
            printf '%s/\0' "$path"
        elif ! git --git-dir="$path" rev-parse --git-dir &>/dev/null; then
            GIT_LITERAL_PATHSPECS=0 git check-ignore -q "${path%/*}" 2>/dev/null || printf '%s\0' "$path"
        elif has_tracked_files "${path%/*}/" && [[ -n $(newest_unpublished "${path%/*}" --all ^HEAD) ]]; then
            printf '%s/\0' "${path%/*}"
        fi
    done
}

# Files that git stored with other bytes, such as line endings, and would not check out as they were written.
converted() {
    local about path index paths=() stored=() written
    while IFS= read -rd '' about && IFS= read -rd '' path; do
        [[ ${about:8:3} == 100 && -f $path && ! -L $path && -r $path ]] || continue
        paths+=("$path") stored+=("${about:56:40}")
    done < <(git diff-index -z --cached --diff-filter=AMT "${BASE:-$(git mktree </dev/null)}" --)
    ((${#paths[@]})) || return 0
    mapfile -t written < <(printf '%s\0' "${paths[@]}" | xargs -0 git hash-object --no-filters --)
    for index in "${!paths[@]}"; do
        path=${paths[index]}
        [[ ${written[index]} == "${stored[index]}" ]] || is_as_checked_out "$path" || is_as_stored "$path" "$BASE" ||
            printf '%s\0' "$path"
    done
}

# Whether a file is a program, or what a compiler made of a source beside it or in `src`.
is_compiled() {
    local start='' stem=${1%.*} source sources=()
    [[ ! -f $1 || -L $1 ]] || read -rN4 start <"$1" || true
    [[ $start != $'\x7fELF' ]] || return 0
    case $1 in
    *.js | *.[cm]js) sources=("$stem".{ts,tsx,mts,cts,jsx,coffee}) ;;
    *.d.ts | *.d.[cm]ts) sources=("${stem%.d}".{js,mjs,cjs,ts}) ;;
    *.css) sources=("$stem".{scss,sass,less}) ;;
    *.c | *.cpp | *.h) sources=("$stem".{pyx,y,l}) ;;
    esac
    if [[ $1 =~ ^(.*)/(lib|es|esm|cjs)/(.*)\.[cm]?js$ && -e ${BASH_REMATCH[1]}/package.json ]]; then
        sources+=("${BASH_REMATCH[1]}/src/${BASH_REMATCH[3]}".{ts,tsx,mts,cts,js,jsx})
    fi
    for source in "${sources[@]}" "$1.in"; do [[ ! -f $source ]] || return 0; done
    return 1
}

is_private() {
    local path
    for path in "${PRIVATE_PATHS[@]}"; do [[ $1 != "${path%/}" && $1 != "${path%/}"/* ]] || return 0; done
    return 1
}

# Of the paths on standard input, those that exist in the workspace, and the files that they match as globs.
existing() {
    local path match IFS=
    while read -rd '' path; do
        [[ ! -e $path ]] || printf '%s\0' "$path"
        for match in $path; do [[ ! -f $match ]] || printf '%s\0' "$match"; done
    done | xargs -0r realpath -zeq --relative-base=. -- | sed -z '\,^\(/\|\.git/\|\.$\),d' | sort -zu || true
}

# Of the paths on standard input, the files that the index lacks. A folder was copied or moved there whole, unless
# something was written into it.
untracked_among() {
    local path paths files=() folders=()
    mapfile -d '' -t paths < <(existing)
    for path in "${paths[@]}"; do
        if [[ ! -d $path ]]; then files+=("$path")
        elif [[ " ${paths[*]}" != *" $path/"* ]]; then folders+=("$path"); fi
    done
    ((${#files[@]} == 0)) || printf '%s\0' "${files[@]}" | xargs -0 git ls-files -z --others -- 2>/dev/null || true
    ((${#folders[@]})) || return 0
    local patterns
    patterns=$(mktemp)
    { marked_patterns && printf '%s\n' "$CACHES" "$BYPRODUCTS"; } >"$patterns"
    printf '%s\0' "${folders[@]}" | xargs -0 git ls-files -z --others -X "$patterns" -- 2>/dev/null || true
    rm "$patterns"
}

# Of the "SUM  PATH" records on standard input, the paths that are not as setup left them.
changed_since_setup() { sort -zu | comm -z -13 "$NOTES/setup-left" - | sed -z 's/^[^ ]*  //'; }

reason_for() {
    local folder=$1
    [[ $folder == /* ]] || folder=./$folder
    until folder=${folder%/*} && [[ -z $folder || -e $folder/.git ]]; do :; done
    if [[ $1 == "$COPIES"/* ]]; then echo replaced
    elif [[ $1 == */ && -e $1/.git ]]; then echo commits
    elif GIT_LITERAL_PATHSPECS=0 git check-ignore -q -- "./$1" 2>/dev/null; then echo ignored
    elif git cat-file -e ":0:$1" 2>/dev/null && git diff --quiet -- "$1" 2>/dev/null; then echo converted
    elif [[ $folder != . ]] || git ls-files --stage -- "${1%%/*}" | grep ^160000 >/dev/null; then echo nested
    else echo refused; fi
}

# left_behind MOST prints how many paths are, and then "REASON PATH" for the first few, each ended by a NUL.
# On standard input come the files that the worker is known to have written itself, which are never by-products.
left_behind() {
    local path paths
    mkdir -p "$NOTES"
    touch -a "$NOTES/setup-left"
    {
        untracked_among | with_sums | changed_since_setup
        copies
        uncommitted_everywhere | changed_since_setup |
            while IFS= read -rd '' path; do is_compiled "$path" 2>/dev/null || printf '%s\0' "$path"; done
        converted
    } | sed -z 's,^\./,,' | sort -zu | while IFS= read -rd '' path; do
        is_private "$path" || printf '%s\0' "$path"
    done >"$NOTES/left-behind"
    mapfile -d '' -t paths <"$NOTES/left-behind"
    printf '%s\0' "${#paths[@]}"
    for path in "${paths[@]:0:$1}"; do printf '%s %s\0' "$(reason_for "$path")" "${path:0:500}"; done
}
