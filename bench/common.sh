# shellcheck shell=bash
# What the parts of bench/run share. Each writes lines of "NAME NUMBER" to $RESULTS.

export EXAMPLE=$PWD/examples/setscheduler.c

note() { echo "$1 $2" >>"${RESULTS:?}"; }

# race ROUNDS NAME=COMMAND...: the commands take turns. Notes the median milliseconds of each as
# NAME, and those of its CPU time as NAME.cpu.
race() {
    local rounds=$1 entry times
    shift
    times=$(mktemp -d)
    for ((round = 0; round <= rounds; round++)); do
        for entry; do
            hyperfine -N --style none --runs 1 --export-csv "$times/last" -n one "${entry#*=}"
            ((round == 0)) || tail -n 1 "$times/last" >>"$times/${entry%%=*}"
        done
    done
    for entry; do
        note "${entry%%=*}" "$(awk -F, '{ print $2 * 1000 }' "$times/${entry%%=*}" | median)"
        note "${entry%%=*}.cpu" "$(awk -F, '{ print ($5 + $6) * 1000 }' "$times/${entry%%=*}" | median)"
    done
    rm -r "$times"
}

median() { sort -g | awk '{ all[NR] = $1 } END { if (NR == 0) exit 1; print all[int((NR + 1) / 2)] }'; }
