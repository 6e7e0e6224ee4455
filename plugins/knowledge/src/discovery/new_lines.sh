# shellcheck shell=bash
# Prints the lines of a workspace's discovery files that upstream does not have, each as FILE, a NUL, NUMBER:LINE.
# What cannot be read has a word in place of the number. It runs inside the sandbox, so what it prints is the worker's.
#
# Arguments: the folder, the most bytes to read of a file, and upstream's commits.
folder=$1 most=$2
shift 2
export LC_ALL=C
shopt -s nullglob

if [[ -L $folder || (-e $folder && -L ${folder%/*}) ]]; then
    printf '%s\0link:\n' "$folder"
    exit
fi
for file in "$folder"/*.jsonl; do
    name=${file##*/}
    name=${name//$'\n'/ }
    if [[ -L $file || ! -f $file || ! -r $file ]]; then
        printf '%s\0link:\n' "$name"
        continue
    fi
    (($(wc -c <"$file") <= most)) || printf '%s\0large:\n' "$name"
    head -c "$most" "$file" |
        grep -aHnZvxF --label="$name" -f <(for commit in "$@"; do git cat-file blob "$commit:$file" && echo; done)
done
