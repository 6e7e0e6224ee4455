#!/usr/bin/env bash
# Usage: deploy/try-image.sh [--program PROGRAM] [--stand-in-base]
# Builds deploy/Dockerfile with buildah, and tries the image with podman, confined as compose.yaml confines it.
#   --program PROGRAM   Skips the build stage, and puts this threadwright in the image.
#   --stand-in-base     Builds on the image of stand-in-base.sh, where no image registry can be reached. Needs root.
set -euo pipefail
root=$(dirname "$(dirname "$(readlink -f "$0")")")
# shellcheck source=deploy/needs.sh
. "$root/deploy/needs.sh"

image=localhost/threadwright-trial
stand_in=localhost/threadwright-stand-in-base
usage="Usage: deploy/try-image.sh [--program PROGRAM] [--stand-in-base]"
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

options=()
has_stand_in=false
while (($#)); do
    case $1 in
    --program)
        [[ -f ${2-} && -x ${2-} ]] || fail "Name a built threadwright after --program."
        install -D "$2" "$scratch/usr/local/bin/threadwright"
        options+=(--build-context "build=$scratch")
        shift
        ;;
    --stand-in-base) has_stand_in=true ;;
    *) fail "$usage" ;;
    esac
    shift
done

need buildah:buildah podman:podman runc:runc
if $has_stand_in; then
    podman image exists "$stand_in" || "$root/deploy/stand-in-base.sh" "$stand_in"
    options+=(--pull-never --build-arg "RUNTIME_BASE=$stand_in" --build-arg MICROMAMBA_RELEASE=file:///stand-in)
fi
# Only Docker's format keeps the health check.
buildah build --isolation chroot --format docker --layers --tag "$image" --file "$root/deploy/Dockerfile" \
    "${options[@]}" "$root"

# inside ENTRYPOINT ARGUMENT... runs it with no network. `unmask=ALL` is podman's `systempaths=unconfined`.
inside() {
    # crun refuses a machine that has both versions of cgroups, and podman's own limits may exceed the caller's.
    podman --runtime runc run --rm --interactive --network none --no-healthcheck --cap-drop ALL \
        --ulimit "nofile=$(ulimit -Hn)" --ulimit nproc=4096 \
        --security-opt no-new-privileges --security-opt seccomp=unconfined \
        --security-opt apparmor=unconfined --security-opt unmask=ALL --entrypoint "$1" "$image" "${@:2}"
}

# expect NAME OUTPUT WORDS...
expect() {
    local words
    for words in "${@:3}"; do
        [[ $2 == *"$words"* ]] || fail "$1 did not say \"$words\". It said:"$'\n'"$2"
    done
    echo "$1: ok"
}

inside bash -s threadwright <"$root/deploy/smoke"

# `init` would need Discord, so the config is an empty one.
said=$(inside sh <<<"touch config.toml && threadwright doctor") || fail "doctor failed. It said:"$'\n'"$said"
expect doctor "$said" "ok    Sandbox" "micromamba is here" "ok    Pictures"

said=$(printf '%s\n' "repo_task demo/shop Fix the price" y | inside threadwright demo)
expect demo "$said" "failed before, passes now"

# The marker is computed, since the terminal repeats the command.
programs='rg --version && jq --version && cc --version && python --version && node --version'
picture='chromium --headless --no-sandbox --no-proxy-server --disable-background-networking --screenshot=/tmp/page.png'
job="$programs && $picture about:blank && test -s /tmp/page.png && expr 6 '*' 7 >answer-\$((6 * 7))"
said=$(printf '%s\n' "repo_run demo/shop $job" | inside threadwright demo)
expect "A job's programs" "$said" "A answer-42"
echo "The image is $image."
