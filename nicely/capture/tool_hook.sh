# nicely's hook around an agent's tool calls. It takes a snapshot of what a call may change.
# Its arguments are its own path, the harness, `before`, `after` or `stop`, and the launch if any.
# The harness's payload is on stdin. It is sourced in a subshell, which saves a process.
# It writes one file under edits/events, which nicely/capture/snapshots.py reads later.
#
# It runs outside the agent's sandbox. So it starts no program but git, by a fixed path, and it
# looks only at this clone's own worktrees, with hooks, filters and file monitors turned off.
[ -z "${ZSH_VERSION-}" ] || emulate sh
set +eu -f
state=${1%/*} harness=$2 event=$3 launch=$4
unset CDPATH GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE GIT_OBJECT_DIRECTORY GIT_COMMON_DIR
export GIT_OPTIONAL_LOCKS=0 GIT_NO_LAZY_FETCH=1 GIT_TRACE2_EVENT=0 LC_ALL=C NOTHING=
edits=$state/edits git=@GIT@
[ -x "$git" ] || git=$(command -pv git) || exit 0
newline='
'

# Sets $session, $parent, $call, $tool, $folder, $target, $command and $background. Cut at each
# quote, JSON gives a key, a colon and a value in turn. A quote in a string follows a backslash.
read_payload() {
    session= parent= call= tool= folder= target= command= background= key= name= more= parts=0
    # The shell reads a byte at a time, which is slow once a payload holds a tool's result.
    if [ "$event" = before ]; then
        payload=
        while read -r line || [ -n "$line" ]; do payload=$payload$line; done
    else
        payload=$("$git" stripspace)
    fi
    IFS='"'
    for word in $payload; do
        if [ -n "$more" ]; then
            [ $((parts += 1)) -gt 200 ] || command=$command\"$word # the rest would only be slow
            case $word in *\\) ;; *) more= ;; esac
        elif [ -n "$name" ]; then
            case $name in
            session_id | sessionId) : "${session:=$word}" ;;
            parentAgentId) : "${parent:=$word}" ;;
            tool_use_id) : "${call:=$word}" ;;
            tool_name | toolName) : "${tool:=$word}" ;;
            cwd) : "${folder:=$word}" ;;
            file_path | notebook_path | path) : "${target:=$word}" ;;
            command) [ -n "$command" ] || { command=$word && case $word in *\\) more=1 ;; esac } ;;
            mode) [ "$word" != async ] || background=1 ;;
            backgroundTaskId) background=1 ;;
            esac
            name=
        else
            case $word in
            : | ': ') name=$key ;;
            :true* | ': true'*) case $key in run_in_background | is_background | detach) background=1 ;; esac ;;
            *) key=$word ;;
            esac
        fi
    done
    IFS=$newline
    case $folder in "" | [!/]* | *\\*) folder=$PWD ;; esac
}

# Sets $worktrees to lines of NAME/TOP. The main one is named with a dot.
list_worktrees() {
    cd -P "$state/.." || exit 0
    common=$PWD
    case $common in */.git) top=${common%/.git} ;; *) top=@MAIN_WORKTREE@ ;; esac
    worktrees=${top:+./$top}
    set +f
    set -- "$common"/worktrees/*
    set -f
    for entry; do
        [ -f "$entry/gitdir" ] && read -r top <"$entry/gitdir" && cd "$entry" &&
            cd -P "${top%/.git}" && worktrees=$worktrees$newline${entry##*/}/$PWD
    done
}

# Sets $place to that absolute path with its folders' links resolved, and $holder to the innermost
# worktree around it. The folders need not exist yet.
locate() {
    around=${1%/*} rest=${1##*/} holder=
    until cd -P "$around/"; do rest=${around##*/}/$rest around=${around%/*}; done
    place=${PWD%/}/$rest top=
    for entry in $worktrees; do
        case $place in "${entry#*/}"/*) case ${entry#*/} in "$top"*) top=${entry#*/} holder=$entry ;; esac ;; esac
    done
}

enter() {
    case $1 in ./*) git_dir=$common ;; *) git_dir=$common/worktrees/${1%%/*} ;; esac
    cd "${1#*/}"
}

run() {
    "$git" --git-dir="$git_dir" --work-tree=. -c core.fsmonitor=false -c core.hooksPath=/dev/null "$@"
}

# Sets $holder and $files to the files that an edit tool names. Fails if they cannot be told for
# certain, or if one is ignored: a snapshot of the whole worktree is right in every case.
named_files() {
    set --
    if [ "$tool" = apply_patch ]; then
        IFS='*'
        for part in $payload; do
            case $part in " Add File: "* | " Update File: "* | " Delete File: "* | " Move to: "*)
                case $part in *\\n*) part=${part%%\\n*} ;; *) set -- && break ;; esac
                set -- "$@" "${part#*: }"
                ;;
            esac
        done
        IFS=$newline command=
    elif [ -n "$target" ] && [ -z "$command" ]; then
        set -- "$target"
    fi
    [ $# -gt 0 ] || return
    files= chosen=
    for file; do
        case $file in /*) ;; *) file=$folder/$file ;; esac
        locate "$file"
        case $place in *\\* | */../* | */./*) return 1 ;; esac
        [ ! -h "$place" ] || return
        [ -n "$holder" ] || continue
        case $place in "$top"/.git/*) continue ;; esac
        [ "${chosen:=$holder}" = "$holder" ] || return
        files=$files./${place#"$top"/}$newline
    done
    [ -n "$chosen" ] || return 0
    enter "$chosen" || return
    # A file that was not ignored before the call need not be checked again after it.
    [ "$event" = after ] && read -r checked <"$edits/checked" &&
        [ "$checked$newline" = "$chosen$files" ] && return 0
    run check-ignore --no-index $files >/dev/null
    [ $? = 1 ] && checked=$chosen$files || checked= folder=$PWD
    printf %s "$checked" >|"$edits/checked"
    [ -n "$checked" ]
}

# Prints what a file is, and adds it to $readable if its content is to be stored.
describe() {
    if [ -h "$1" ] || [ -z "${1##\"*}" ] || [ -e "$1/.git" ]; then kind=unread
    elif [ ! -f "$1" ]; then kind=absent
    elif [ $((count += 1)) -gt @MOST_FILES@ ]; then kind=unread
    elif [ -x "$1" ]; then kind=program
    else kind=file
    fi
    printf '%s %s\n' $kind "$1"
    [ -z "$last" ] || [ ! -f "$1" ] || [ "$last" -nt "$1" ] || printf 'written %s\n' "$1"
    case $kind in file | program) readable=$readable$1$newline ;; esac
}

# Stores the files in $readable, and prints the ID of each.
store() {
    failures=0
    # Git stops at a file that is over the limit or has just gone, and is then given the rest.
    set -- $readable
    while [ $# -gt 0 ] && [ $((failures += 1)) -le 20 ]; do
        ids=$(GIT_OBJECT_DIRECTORY=$edits/objects GIT_MMAP_LIMIT=@LARGEST_FILE@ exec "$git" \
            --git-dir="$git_dir" -c core.bigFileThreshold=1000g -c core.fsync=none \
            hash-object -w --no-filters -- "$@") || ids=$ids${newline}unread
        count=0
        for id in $ids; do count=$((count + 1)) && echo "id $id"; done
        shift $count
    done
    count=0 readable=
}

whole_snapshot() {
    enter "$1" || return
    printf 'worktree %s\n' "${1%%/*}"
    last=$edits/seen.${1%%/*}
    set --
    for key in $(run config --name-only --get-regexp '^filter\.'); do set -- "$@" "--config-env=$key=NOTHING"; done
    listed=$(run "$@" -c core.quotePath=false status --porcelain=v2 --branch --show-stash \
        --no-ahead-behind --no-renames --untracked-files=all --ignore-submodules=dirty) || return
    # A changed file's line has 72 characters of fields, then its ID in the index, then its path.
    eight=????????
    fields=$eight$eight$eight$eight$eight$eight$eight$eight$eight id=$eight$eight$eight$eight$eight?
    for line in $listed; do
        case $line in
        "# branch.oid "*) echo "head ${line##* }" ;;
        "# stash "*) printf 'stash %s\n' $(run rev-list -g -50 refs/stash) ;;
        "1 ."*) describe "${line#$fields$id}" ;;
        "1 D"*) printf 'staged %s\nabsent %s\n' "${line#$fields}" "${line#$fields$id}" ;; # maybe ignored
        "1 "*) printf 'staged %s\n' "${line#$fields}" && describe "${line#$fields$id}" ;;
        "u "*) file=${line#u * * * * * * * * * } && printf 'unmerged %s\n' "$file" && describe "$file" ;;
        "? "*/) ;; # another repository
        "? "*) describe "${line#? }" ;;
        esac
    done
    for file in rebase-merge/autostash rebase-apply/autostash MERGE_AUTOSTASH; do
        [ -f "$git_dir/$file" ] && read -r id <"$git_dir/$file" && echo "stash $id"
    done
    store
    echo >|"$last"
}

# A shell command may change the worktree that it runs in, and any other that it mentions.
whole_snapshots() {
    locate "$folder/"
    for entry in $worktrees; do
        case $entry in "$holder") ;; *)
            case $place in "${entry#*/}"/*) continue ;; esac
            name=${entry##*/}
            case "$command " in
            *"/$name"[!A-Za-z0-9_.-]* | *" $name/"* | *"cd $name"[\ \;\)]* | *"-C $name "*) ;;
            *) continue ;;
            esac
            ;;
        esac
        whole_snapshot "$entry"
    done
}

read_payload
[ -n "$launch" ] || [ -f "$state/hook" ] || exit 0 # the hooks have been uninstalled
# Copilot and Cursor run Claude Code's project hooks too. Claude Code names its session to its own.
[ "$harness" != claude ] || [ "$CLAUDE_CODE_SESSION_ID" = "$session" ] ||
    [ -z "$COPILOT_PROJECT_DIR$CURSOR_PROJECT_DIR" ] || exit 0
list_worktrees
number=$$ count=0 readable= last=
while [ -e "$edits/events/$number" ]; do number=$((number + 1)); done
umask 077
set -C
exec >"$edits/events/$number"
printf '%s\n' "event $event" "harness $harness" "session $session" "parent $parent" "launch $launch"
printf 'call %s\n' "$call"
if [ "$event" != stop ] && named_files; then
    if [ -n "$files" ]; then
        # If no `after` comes, only what the call proposed is credited to it.
        [ "$event" = after ] || printf 'proposal %s\n' "$payload"
        printf 'worktree %s\nnamed\n' "${chosen%%/*}"
        for file in $files; do describe "$file"; done
        store
    fi
else
    echo "background $background"
    case $event$command in before*git* | before*\&*) printf 'command %s\n' "$command" ;; esac
    whole_snapshots
fi
echo end
