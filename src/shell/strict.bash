# Bash reads this before a final check. It logs every status that is not 0, and leaves the statuses themselves alone:
# `pipefail` or `errexit` would change which commands run. The line above sets __caveman_log.

unset BASH_ENV
__caveman_command=
__caveman_shell=${BASHPID:-$BASH_SUBSHELL}
__caveman_head_is_stage=

# An EXIT trap that does nothing still sets off the DEBUG trap, which then sees the last command's statuses.
__caveman_at_exit='{ :; } 2>/dev/null'

# Runs before each command and at each exit, with the statuses of the command before.
__caveman_note() {
    local status=$1 stages=$2

    # A subshell inherits the DEBUG trap, but not the EXIT trap.
    if [[ $__caveman_shell != "${BASHPID:-$BASH_SUBSHELL}" ]]; then
        __caveman_shell=${BASHPID:-$BASH_SUBSHELL}
        if [[ ${FUNCNAME[1]-} == head ]]; then
            __caveman_head_is_stage=yes
        else
            trap "$__caveman_at_exit" EXIT
        fi
    fi

    # A sourced file, such as a virtual environment's, handles its own failures.
    case " ${FUNCNAME[*]} " in *" source "* | *" head "*) return 0 ;; esac

    if [[ "$status $stages" == *[1-9]* ]]; then
        printf '%s\t%s\t%s\0' "$status" "$stages" "$__caveman_command" >> "$__caveman_log"
    fi
    __caveman_command=$BASH_COMMAND
}

# At the end of a pipe, reads on after its lines, so that the writer reaches its own exit status. The bound is for
# writers that never end, such as `yes`.
head() {
    local status=0 word
    command head "$@" || status=$?
    for word in "$@"; do
        # With a file to read, the input is not its own: it may be a loop's.
        if [[ $word != -* && $word == *[!0-9]* ]]; then return "$status"; fi
    done
    if [[ -n $__caveman_head_is_stage && -p /dev/stdin ]]; then
        command head -c 67108864 > /dev/null
    fi
    return "$status"
}

printf 'watching\0' >> "$__caveman_log"
set -o functrace
# Without an inherited trap, a substitution of one command would become that command, and nothing would see it end.
set -o errtrace
trap "$__caveman_at_exit" ERR
trap "$__caveman_at_exit" EXIT
# Passing "$_" last keeps that variable as the line left it.
trap '{ __caveman_note "$?" "${PIPESTATUS[*]}" "$_"; } 2>/dev/null' DEBUG
