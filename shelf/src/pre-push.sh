#!/bin/sh
# Threadwright's pre-push guard. Git passes the tip that the remote advertised on the very connection that
# the push uses, and the remote applies the push only if its tip is still that one.

verdict() { echo "threadwright-guard: $*" >&2; }
refuse() { verdict "$@"; exit 1; }

if [ -z "$THREADWRIGHT_GUARD_URL" ] || [ "$2" != "$THREADWRIGHT_GUARD_URL" ]; then refuse destination "$2"; fi

while read -r _ sha ref tip; do
    if [ "$sha $ref" != "$THREADWRIGHT_GUARD_UPDATE" ]; then
        echo "It would have set $ref to $sha, which was not approved." >&2
        refuse update
    fi
    [ "$tip" = "$THREADWRIGHT_GUARD_TIP" ] || refuse tip "$tip"
done

if [ "${THREADWRIGHT_GUARD_HEAD+set}" ]; then
    listing=$(git ls-remote --symref -- "$THREADWRIGHT_GUARD_ALIAS" HEAD) || refuse unreachable
    head=
    while read -r kind target name; do
        if [ "$kind $name" = "ref: HEAD" ]; then head=${target#refs/heads/}; fi
    done <<LISTING
$listing
LISTING
    [ "$head" = "$THREADWRIGHT_GUARD_HEAD" ] || refuse head "$head"
fi

verdict passed
