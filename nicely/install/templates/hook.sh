# Written by `nicely hooks install`; `nicely hooks uninstall` removes it.
# Run as: sh THIS_FILE EVENT [ARGS]. It always succeeds, and leaves git's input to other hooks.
journal=${0%/*}/journals/hooks.journal
marks="$PWD@MARKS@"

note() { printf '\nnicely %s\n' "$*" >>"$journal"; }

# Sets $folder and $head. A loose ref is read without starting git, which is most of the cost.
look() {
    folder=${GIT_DIR:-.git}
    { read -r _ head <"$folder/HEAD" && [ -n "$head" ] && read -r head <"${0%/*}/../$head"; } 2>/dev/null &&
        case $head in *[!0-9a-f]* | "") false ;; esac && return
    folder=$(git rev-parse --git-dir) && head=$(git rev-parse -q --verify HEAD) || exit 0
}

case $1 in
start)
    journal=${0%/*}/journals/hooks.starts
    note start "$2" "$(while read -r line || [ -n "$line" ]; do printf %s "$line"; done)"
    ;;
prepare-commit-msg)
    look
    # By the time post-commit runs, another session may have committed on top.
    note onto "$head" "$marks"
    # And git has forgotten what was squashed or picked.
    for file in "$folder/SQUASH_MSG" "$folder/CHERRY_PICK_HEAD"; do
        [ ! -f "$file" ] || while IFS= read -r line; do
            case ${line#commit } in "" | *[!0-9a-f]*) ;; *) note staged "${line#commit }" "$head" ;; esac
        done <"$file"
    done
    ;;
post-commit)
    look
    note commit "$head" "$marks"
    ;;
post-applypatch)
    look
    note applied "$head" "$marks"
    ;;
post-merge)
    # A squash and a fast-forward run this hook too, and make no commit.
    last=$(git log -g -1 --no-show-signature --format='%H %gs' HEAD --)
    case "$2 $last" in
    "0 "*": Merge made by "* | "0 "*": In-index merge") note commit "${last%% *}" "$marks" ;;
    esac
    ;;
post-rewrite)
    # These files are what git puts on stdin after a rebase. For an amend the reflog serves.
    [ "$2" = rebase ] || exit 0
    look
    for file in "$folder/rebase-merge/rewritten-list" "$folder/rebase-apply/rewritten"; do
        [ ! -f "$file" ] || while read -r old new _; do note rewrote "$old" "$new"; done <"$file"
    done
    ;;
pre-push)
    [ -z "$NICELY_PUSHING" ] || exit 0
    python=@PYTHON@ remote=$2
    if [ -x "$python" ]; then set -- "$python" -P -m nicely; else set -- nicely; fi
    "$@" sync --remote "$remote" </dev/null >&2 ||
        echo "nicely: the receipts were not published. Run: nicely sync" >&2
    ;;
esac
exit 0
