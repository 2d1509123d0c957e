# shellcheck shell=bash
# Completion for postern. Commands and flags come from its --help, and all else is a file.

_postern() {
    local word=${COMP_WORDS[COMP_CWORD]} program=${COMP_WORDS[0]/#\~/$HOME} choices=
    if [[ " ${COMP_WORDS[*]:0:COMP_CWORD} " == *" -- "* ]]; then
        return
    elif ((COMP_CWORD == 1)); then
        choices="$("$program" --help | sed -n '/^Commands:/,/^$/s/^  \([a-z]*\).*/\1/p') --help --version"
    elif [[ $word == -* ]]; then
        choices=$("$program" "${COMP_WORDS[1]}" --help 2>/dev/null | sed -n 's/^  \(--.*\)/\1/p' |
            sed 's/  .*//' | grep -o -- '--[a-z-]*')
    elif ((COMP_CWORD == 2)) && [[ ${COMP_WORDS[1]} =~ ^(exec|read|write|list|resume|reload|down|revoke)$ ]]; then
        choices=$("$program" ls 2>/dev/null | sed -n '2,$s/^\([A-Za-z0-9._-]*\) .*/\1/p')
    fi
    mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}

complete -o default -F _postern postern
