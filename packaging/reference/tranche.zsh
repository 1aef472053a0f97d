#compdef tranche
# Completion of tranche @VERSION@, for zsh.

_tranche_tenants() {
    local -a names expl
    names=(${(f)"$($program complete-tenants 2>/dev/null)"})
    _wanted tenants expl tenant compadd -a names
}

_tranche_commands() {
    local -a subcommands=(
        # @COMMANDS@
    )
    _describe -t commands command subcommands
}

_tranche_hand_over() {
    [[ $CURRENT != 1 || $PREFIX != -* ]] && _normal
}

_tranche() {
    local program=${${(Q)words[1]}/#\~/$HOME} curcontext=$curcontext
    local -a specs=(
        # @FLAGS@
        '1:command:_tranche_commands'
    )
    if ((CURRENT > 2)); then
        shift words
        ((CURRENT--))
        curcontext=${curcontext%:*:*}:tranche-$words[1]:
        case $words[1] in
        # @CASES@
        help) specs=('1:command:_tranche_commands') ;;
        *) return 1 ;;
        esac
    fi
    _arguments -S : $specs
}

_tranche "$@"
