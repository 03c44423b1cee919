# shellcheck shell=bash
# Completion for bash. probec itself knows the candidates.

_probec() {
    local line=${COMP_LINE:0:COMP_POINT} words
    # bash also splits words at ':' and '=', which specs have in them.
    read -ra words <<<"$line"
    [[ $line != *[[:space:]] ]] || words+=('')
    local whole=${words[-1]#[\'\"]}
    local before=${whole%"$2"}
    mapfile -t COMPREPLY < <("$1" complete "${words[@]:1}" 2>/dev/null)
    COMPREPLY=("${COMPREPLY[@]#"$before"}")
}

complete -o default -F _probec probec
