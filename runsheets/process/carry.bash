# Loaded before a block that reports its state. It must parse in bash 3.2, start no program, and
# print nothing, whatever options the block sets. $__runsheets_fd is the pipe back to runsheets.

# Write a snapshot of the shell, and leave $? as it was.
__runsheets_report() {
    builtin local __runsheets_status="$?"
    (
        builtin set +aeuvxET -B
        builtin trap - DEBUG ERR RETURN
        builtin local IFS=' '
        __runsheets_snapshot >&"$__runsheets_fd"
    )
    builtin return "$__runsheets_status"
}

# Every field ends in a NUL, the one byte that no value can hold. carry.py reads them.
__runsheets_snapshot() {
    builtin local __runsheets_name __runsheets_frame
    builtin printf 'cwd\0'
    builtin pwd
    # A map that is declared but empty is missing from the names below.
    builtin printf '\0maps\0'
    builtin declare -A
    builtin printf '\0'
    while builtin read -r; do
        [[ $REPLY == *' __runsheets_'* ]] && builtin continue
        builtin printf 'function\0%s\0' "$REPLY"
        builtin declare -f -- "${REPLY##* }"
        builtin printf '\0'
    done < <(builtin declare -F)

    # The first three frames are ours and the script's. Any more mean that a function called `exit`.
    builtin local -a __runsheets_frames
    __runsheets_frames=("${FUNCNAME[@]:3}")
    builtin shopt -u localvar_unset
    builtin eval builtin set -- '"${!'{{a..z},{A..Z},_}'@}"'
    for __runsheets_name; do
        case $__runsheets_name in __runsheets_* | BASH_*) builtin continue ;; esac
        __runsheets_variable "$__runsheets_name"
        # That function's locals still hide the globals. Unset them in turn: a name's last record wins.
        for __runsheets_frame in "${__runsheets_frames[@]}"; do
            builtin declare -g "$__runsheets_name"
            if builtin test -R "$__runsheets_name"; then
                builtin unset -n "$__runsheets_name"
            else
                builtin unset -v "$__runsheets_name"
            fi
            builtin declare -p "$__runsheets_name" >/dev/null || builtin break
            __runsheets_variable "$__runsheets_name"
        done
    done
    builtin printf 'end\0'
}

__runsheets_variable() {
    builtin printf 'variable\0%s\0' "$1"
    builtin declare -p "$1"
    builtin eval "builtin set -- \"\${!$1[@]}\" \"\${$1[@]}\""
    builtin printf '%s\0' '' "$#" "$@"
}

# The `&&` keeps a failed block's status from tripping `set -e` before the block's own trap has run.
__runsheets_hook='{ __runsheets_report && builtin :; } >/dev/null 2>&1'

# Before 4.4, a function's return puts back the ERR, DEBUG and RETURN traps that it did not inherit,
# even if it set others. There, such a trap always has one text, which runs what a variable holds.
__runsheets_restores_traps=
if ((BASH_VERSINFO[0] * 100 + BASH_VERSINFO[1] < 404)); then __runsheets_restores_traps=yes; fi

__runsheets_trap_by_variable() {
    builtin local __runsheets_name=__runsheets_on_err __runsheets_inherited_by=E
    case $__runsheets_signal in
    [Dd]*) __runsheets_name=__runsheets_on_debug __runsheets_inherited_by=T ;;
    [Rr]*) __runsheets_name=__runsheets_on_return __runsheets_inherited_by=T ;;
    esac
    if [[ $__runsheets_flags != *$__runsheets_inherited_by* && $__runsheets_text != *$__runsheets_name* ]]; then
        if [[ $__runsheets_text == - ]]; then __runsheets_text=; fi
        builtin set +a
        builtin eval "$__runsheets_name=\$__runsheets_text"
        if [[ $__runsheets_flags == *a* ]]; then builtin set -a; fi
        __runsheets_text="builtin eval \"\$$__runsheets_name\""
    fi
}

# A shell has one EXIT trap, so the block's own is set between two reports: the first in case it exits,
# the second for what it changes.
trap() {
    { builtin local __runsheets_flags="$-" __runsheets_status=0; builtin set +x; } >/dev/null 2>&1
    builtin local __runsheets_action=- __runsheets_signal __runsheets_text
    builtin local __runsheets_before="$__runsheets_hook"$'\n' __runsheets_after=$'\n\n'"$__runsheets_hook"

    if [[ $# == 0 || ($1 == -?* && ($1 != -- || $# == 1)) ]]; then
        if __runsheets_text=$(builtin trap "$@" 2>/dev/null) && [[ $__runsheets_text ]]; then
            __runsheets_text=$__runsheets_text$'\n'
            __runsheets_signal="trap -- '$__runsheets_hook' EXIT"$'\n'
            __runsheets_text=${__runsheets_text/"$__runsheets_signal"}
            __runsheets_text=${__runsheets_text/"$__runsheets_after"}
            builtin printf %s "${__runsheets_text/"$__runsheets_before"}"
        else
            builtin trap "$@" || __runsheets_status=$?
        fi
        builtin set --
    else
        if [[ $1 == -- ]]; then builtin shift; fi
        if [[ $# != 1 && ($1 == '' || $1 == *[!0-9]*) ]]; then
            __runsheets_action=$1
            builtin shift
        fi
    fi

    for __runsheets_signal; do
        __runsheets_text=$__runsheets_action
        case $__runsheets_signal in
        0 | [Ee][Xx][Ii][Tt] | [Ss][Ii][Gg][Ee][Xx][Ii][Tt])
            if [[ $BASH_SUBSHELL == 0 && ${BASHPID-$$} == "$$" ]]; then
                case $__runsheets_action in
                -) __runsheets_text=$__runsheets_hook ;;
                *) __runsheets_text=$__runsheets_before$__runsheets_action$__runsheets_after ;;
                esac
            fi
            ;;
        # As a function returns, bash puts back any of these three that it removed, but not one that it emptied.
        [Ee][Rr][Rr] | [Dd][Ee][Bb][Uu][Gg] | [Rr][Ee][Tt][Uu][Rr][Nn])
            if [[ $__runsheets_restores_traps ]]; then __runsheets_trap_by_variable; fi
            if [[ $__runsheets_action == - ]]; then
                __runsheets_text=
            elif [[ $__runsheets_signal == [Rr]* ]]; then
                # This function's own return would fire the trap, so let that return install it instead.
                builtin printf -v __runsheets_text '{ builtin trap -- %q RETURN; } 2>/dev/null' "$__runsheets_text"
            elif [[ $__runsheets_signal == [Dd]* ]]; then
                # Set last of all, or it would run for the rest of this function.
                builtin local __runsheets_debug="$__runsheets_text"
                builtin continue
            fi
            ;;
        esac
        builtin trap -- "$__runsheets_text" "$__runsheets_signal" || __runsheets_status=$?
    done

    {
        if [[ $__runsheets_flags == *x* ]]; then builtin set -x; fi
        if [[ ${__runsheets_debug+set} ]]; then builtin trap -- "$__runsheets_debug" DEBUG; fi
        builtin return "$__runsheets_status"
    } >/dev/null 2>&1
}

builtin trap -- "$__runsheets_hook" EXIT
