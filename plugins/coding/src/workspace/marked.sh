# shellcheck shell=bash
# Folders that a tool has marked as its own with a file, whatever they are called. People keep sources there too.

# Each folder with a mark, as "KIND PATH". Of a `venv` or a `project`, only some parts are the tool's. A `cache` is all
# the tool's, since its name says so too. An `unsure` one stays out of commits, and the sources in it are named.
marked_folders() {
    local path marks='CACHEDIR\.TAG|pyvenv\.cfg|CMakeCache\.txt|build\.ninja|PG_VERSION'
    search \( -name .git -o -name node_modules \) -prune -o -regex ".*/.*/($marks)" -printf '%h\0' | sort -zu |
        while IFS= read -rd '' path; do
            if [[ -e $path/pyvenv.cfg ]]; then printf 'venv %s\0' "$path"
            elif has_own_manifest "$path" || has_tracked_files "$path"; then printf 'project %s\0' "$path"
            elif [[ ${path,,} =~ /(\.[^/]*|_?build[^/]*|[^/]*[-_]build[^/]*|out|target)$ ]]; then printf 'cache %s\0' "$path"
            elif has_mark_of_a_tool "$path"; then printf 'unsure %s\0' "$path"; fi
        done
}

# CMake writes a Makefile of its own.
has_own_manifest() { has_manifest "$1" || [[ -e $1/Makefile && ! -e $1/CMakeCache.txt ]]; }

# A build.ninja alone may be written by hand.
has_mark_of_a_tool() {
    [[ -e $1/CACHEDIR.TAG || -e $1/CMakeCache.txt || -e $1/PG_VERSION || -e $1/meson-private || -e $1/args.gn ]]
}

parts_of_venv() {
    local name
    for name in bin lib lib64 include share man etc/jupyter pyvenv.cfg CACHEDIR.TAG .lock; do
        has_tracked_files "$1/$name" || printf '%s\0' "$1/$name"
    done
    ! grep -qsx '\*' "$1/.gitignore" || printf '%s\0' "$1/.gitignore"
}

# What CMake writes when it is run among the sources.
parts_of_project() {
    [[ -e $1/CMakeCache.txt ]] || return 0
    find "$1" \( -name CMakeFiles -o -name CMakeCache.txt -o -name cmake_install.cmake -o -name CTestTestfile.cmake \) \
        -prune -print0 -o -type f \( -name Makefile -o -name build.ninja \) \
        -exec grep -lZ '^# CMAKE generated file' {} + 2>/dev/null || true
}

# marked_patterns [with_sources] prints ignore patterns for what tools made in marked folders. Sources whose maker is
# not known match only `with_sources`.
marked_patterns() {
    local record path pattern
    marked_folders | while IFS= read -rd '' record; do
        path=${record#* }
        pattern=$(printf '%s\0' "$path" | as_patterns)
        case ${record%% *}:${1-} in
        venv:*) parts_of_venv "$path" | as_patterns ;;
        project:*) parts_of_project "$path" | as_patterns ;;
        cache:* | unsure:with_sources) printf '%s\n' "$pattern/" ;;
        unsure:)
            printf '%s\n' "$pattern/**" "!$pattern/**/" \
                "!$pattern/**/*."{c,cc,cpp,cxx,cs,java,kt,swift,js,jsx,mjs,tsx,php,sh,py,rb,go,rs,ts,md,toml,yml,yaml,sql} \
                "$pattern/**/"{CMakeFiles,_deps,meson-private,'*.p','*_autogen'}/
            [[ ! -e $path/.rustc_info.json ]] || printf '%s\n' "$pattern/**/"{debug,release,doc,package}/
            ;;
        esac
    done
}
