# Completion of tranche @VERSION@, for fish.
#
# $__tranche_COMMAND holds the kind of the command's operand, and then its flags that take a value.

function __tranche_tenants
    set -l program (string replace -r '^~' $HOME -- (commandline -opc)[1])
    $program complete-tenants 2>/dev/null
end

function __tranche_takes_command
    set -l words (commandline -opc)
    test (count $words) = 1 -o "$words[2..]" = help
end

# Prints what the word at the cursor is: a flag's value, or else the kind of operand that is still
# open. Then prints whether a flag may stand there, and the words of a CMD so far.
function __tranche_place
    set -l words (commandline -opc)
    set -l table __tranche_(string replace -a - _ -- "$words[2]")
    string match -qr '^\w+$' -- $table; and set -q $table; or return
    set table $$table
    set -l operand $table[1]
    set -l flags open
    set -e words[1..2]
    while set -q words[1]
        if test $flags = ended; or not string match -q -- '-*' $words[1]
            if test $operand = command
                printf '%s\n' command ended $words
                return
            end
            set operand none
        else if test $words[1] = --
            set flags ended
        else if contains -- $words[1] $table[2..]
            set -e words[1]
            set -q words[1]; or set operand value
        end
        set -e words[1]
    end
    printf '%s\n' $operand $flags
end

function __tranche_takes_flags
    set -l words (commandline -opc)
    set -l place (__tranche_place)
    test "$words[2]" = "$argv[1]" -a "$place[2]" != ended
end

function __tranche_operands
    set -l place (__tranche_place)
    set -l current (commandline -ct)
    test "$place[2]" = open; and string match -q -- '-*' $current; and return
    switch "$place[1]"
        case tenant
            __tranche_tenants
        case file directory
            __fish_complete_path $current
        case command
            complete -C (string join ' ' -- (string escape -- $place[3..]) "$current")
    end
end

complete -c tranche -f -a '(__tranche_operands)'
# @TABLE@
