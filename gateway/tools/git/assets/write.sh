#!/bin/sh
# git_write on the target: ACTION VALUE... The files "take" and "drop" in $TMPDIR list paths, each ended by a NUL.
set -eu
export GIT_LITERAL_PATHSPECS=1 GIT_TERMINAL_PROMPT=0 GIT_ALLOW_PROTOCOL=file:git:http:https:ssh

# Maintenance would go on in the background, and remove objects that an undo needs.
git() {
    command git --no-pager -c core.hooksPath=/dev/null -c core.fsmonitor= -c gc.auto=0 -c maintenance.auto=false \
        -c submodule.recurse=false -c advice.detachedHead=false -c log.showSignature=false "$@"
}

# Git's complaints can quote a URL with its token.
finish() {
    sed 's,://[^/ ]*@,://,g' "$TMPDIR/complaints" >&3
}
trap finish EXIT
exec 3>&2 2>"$TMPDIR/complaints"

say_head() {
    git log -1 --no-color --no-patch --format="$1 %h %s" 2>/dev/null || :
}

stage() {
    git update-index --force-remove -z --stdin <"$TMPDIR/drop" &&
        git update-index --add --remove --replace -z --stdin <"$TMPDIR/take"
}

# From an index of its own, so that nothing else that is staged comes along.
commit() {
    git -c user.useConfigOnly=true var GIT_COMMITTER_IDENT >/dev/null 2>&1 ||
        export GIT_AUTHOR_NAME=Jisr GIT_COMMITTER_NAME=Jisr EMAIL=jisr@localhost
    (
        export GIT_INDEX_FILE="$TMPDIR/index"
        if git rev-parse --quiet --verify HEAD >/dev/null; then
            # The copy spares git from reading every file again. It keeps the index's time, by which git knows
            # the files that may have changed within that same second.
            if [ -f "$GIT_DIR/index" ]; then
                cat "$GIT_DIR/index" >"$GIT_INDEX_FILE"
                touch -r "$GIT_DIR/index" "$GIT_INDEX_FILE"
            fi
            git read-tree --reset HEAD
        fi
        stage
        git -c commit.verbose=false commit --no-status --untracked-files=no --file=-
    )
    stage
}

# An ignored file, such as the site's .env, is never overwritten by a tracked one.
pull() {
    say_head Was
    git fetch --no-recurse-submodules -- "$1" "$2"
    git -c merge.autoStash=false merge --quiet --ff-only --no-squash --no-overwrite-ignore FETCH_HEAD
    say_head Now
}

switch() {
    say_head Was
    git checkout --no-overwrite-ignore "$1" --
    say_head Now
}

create() {
    git checkout -b "$1" --
}

restore() {
    git checkout --pathspec-from-file="$TMPDIR/take" --pathspec-file-nul "$1"
}

push() {
    git push --no-force --no-follow-tags --recurse-submodules=no -- "$1" "refs/heads/$2:refs/heads/$3"
}

"$@"
