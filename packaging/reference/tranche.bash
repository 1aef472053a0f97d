# Completion of tranche @VERSION@, for bash with bash-completion.
# shellcheck shell=bash

declare -gA _tranche_table=(
    # @TABLE@
)

# Names are other people's text, so they never pass through compgen, which would expand them.
_tranche_tenants() {
    local name escaped
    while IFS= read -r name; do
        printf -v escaped %q "$name"
        if [[ $cur == [\'\"]* ]]; then
            [[ $name == "${cur:1}"* && $name != *[\'\"\`\$\\!]* ]] && COMPREPLY+=("$name")
        elif [[ $name == "$cur"* || $escaped == "$cur"* ]]; then
            COMPREPLY+=("$escaped")
        fi
    done < <("${words[0]/#\~/$HOME}" complete-tenants 2>/dev/null)
    __ltrim_colon_completions "$cur"
}

# _tranche_offer KIND [WORD...]
_tranche_offer() {
    case $1 in
    words) mapfile -t COMPREPLY < <(compgen -W "${*:2}" -- "$cur") ;;
    user) mapfile -t COMPREPLY < <(compgen -u -- "$cur") ;;
    file) _filedir ;;
    directory) _filedir -d ;;
    tenant) _tranche_tenants ;;
    esac
}

# Completes the command line that starts at words[$1]. COMP_WORDS is also split at '=' and ':'.
_tranche_hand_over() {
    local IFS='' offset=0 passed=''
    local before="${words[*]:0:$1}"
    while ((${#passed} < ${#before} && offset < COMP_CWORD)); do
        passed+=${COMP_WORDS[offset++]}
    done
    IFS=$' \t\n'
    _command_offset "$offset"
}

_tranche() {
    local cur prev words cword split
    _init_completion -s -n : || return
    local command=${words[1]} flags_ended='' i
    if ((cword == 1)) || [[ $cword == 2 && $command == help ]]; then
        [[ $cur == -* ]] && command='flags ' || command=commands
        _tranche_offer words "${_tranche_table[$command]}"
        return
    fi
    [[ " ${_tranche_table[commands]} " == *" $command "* ]] || return

    local operand=${_tranche_table["operand $command"]}
    for ((i = 2; i < cword; i++)); do
        if [[ $flags_ended || ${words[i]} != -* ]]; then
            [[ $operand == command ]] && break
            operand=none
        elif [[ ${words[i]} == -- ]]; then
            flags_ended=yes
        elif [[ ${_tranche_table["value $command ${words[i]}"]-} ]]; then
            ((i++))
        fi
    done

    if ((i > cword)) || [[ $i == "$cword" && ! $flags_ended && $split == true ]]; then
        local value=${_tranche_table["value $command $prev"]-none}
        _tranche_offer "${value%% *}" "${value#* }"
    elif [[ $i == "$cword" && ! $flags_ended && ($cur == -* || $operand == none) ]]; then
        _tranche_offer words "${_tranche_table["flags $command"]}"
    elif [[ $operand == command ]]; then
        _tranche_hand_over "$i"
    else
        _tranche_offer "$operand"
    fi
}

complete -F _tranche tranche
