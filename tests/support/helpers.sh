# shellcheck shell=bash
# What cases are written with. A command's output goes to the files `out` and `err`.

fail() {
    echo "$*"
    exit 1
}

# Standard input becomes script.c, after an #include of <bpf.h>.
script() {
    { echo '#include <bpf.h>' && cat; } >script.c
}

exits() {
    local expected=$1 status=0
    shift
    timeout 240 "$@" >out 2>err || status=$?
    [ "$status" = "$expected" ] || fail "status $status, not $expected: $*"
}

succeeds() { exits 0 "$@"; }

# refuses TEXT COMMAND...: it fails with TEXT and a next step.
refuses() {
    exits 1 "${@:2}"
    says "$1"
    says 'note: '
}

says() { grep -qF -- "$1" err || fail "standard error lacks: $1"; }
never_says() { [[ -e err && $(<err) != *"$1"* ]] || fail "standard error has: $1"; }
prints() { grep -qF -- "$1" out || fail "standard output lacks: $1"; }
equal() { [ "$1" = "$2" ] || fail "got '$1', not '$2'"; }

# Exactly these events, without their time and task.
events() {
    [ -e out ] || fail 'nothing was run'
    diff <([ $# = 0 ] || printf '%s\n' "$@") <(sed -E 's|^ *-?[0-9]+\.[0-9]{3} [^ ]+/[0-9]+ ||' out) ||
        fail "other events than expected"
}

# json FILTER EXPECTED: the filter gets all lines as one array.
json() { equal "$(jq -cs "$1" out)" "$2"; }

# Retries a command for up to two minutes.
eventually() {
    local deadline=$((SECONDS + 120))
    until "$@"; do
        ((SECONDS < deadline)) || fail "never true: $*"
        sleep 0.2
    done
}

# Starts `probec run` in the background, and returns once its probes are live.
start_tracing() {
    : >err
    probec run "$@" >out 2>err &
    tracer=$!
    trap 'kill -9 "$tracer" 2>/dev/null || true' EXIT
    eventually is_tracing
}

is_tracing() {
    kill -0 "$tracer" || fail "probec has exited"
    grep -q 'tracing;' err
}

stop_tracing() {
    kill "-${1:-INT}" "$tracer"
    wait "$tracer"
}

# The line of a fixture that has TEXT.
line_of() { grep -nF -- "$2" "$ROOT/tests/fixtures/$1" | cut -d: -f1; }
