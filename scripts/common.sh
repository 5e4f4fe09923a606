# Sourced by the project's scripts.
# shellcheck shell=bash disable=SC2034
CHECKOUT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
CACHE=${JISR_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/jisr}

note() {
    printf '%s\n' "$*" >&2
}

die() {
    note "$*"
    exit 1
}

# Prints the entries of package lists, without comments and blank lines.
list_entries() {
    sed -E 's/#.*//; s/[[:space:]]//g; /^$/d' "$@"
}
