# shellcheck shell=bash
# Recordings of each format version, in each layout, on a machine that did not make them.

SAMPLES=$ROOT/tests/samples

test_recordings_of_format_1_open_whole_for_any_user() {
    cp "$BUILD/probec" "$SAMPLES"/*-v1.rec .
    for name in run trace snoop watch; do
        succeeds setpriv --reuid=65534 ./probec script --json "$name-v1.rec"
        equal "$(cat err)" ''
        jq -se --slurpfile stored "$SAMPLES/$name-v1.json" '[., $stored] | (.[0] | length) == (.[1] | length) and (transpose | all(. as [$now, $before] | $now | contains($before)))' out
    done
    succeeds probec script --header run-v1.rec
    prints 'kernel: 6.1.0-59-cloud-amd64'
}

test_recording_prints_in_perf_scripts_layout() {
    succeeds probec script - <"$SAMPLES/run-v1.rec"
    grep -qE '^ +hostname +[0-9]+ \[00[01]\] +[0-9]+\.[0-9]{6}: __bpf_stdout__:$' out
    prints '      BPF output: 0000: 73 69 78 74 65 65 6e 20  sixteen '
    prints '      BPF string: "sixteen letters"'
    grep -qE '^chrt +[0-9]+ \[00[01]\] +[0-9.]+: perf_bpf_probe:do_sched_setscheduler: \(ffffffff[0-9a-f]{8}\) policy=1$' out
    grep -qE $'^\tffffffff[0-9a-f]{8} do_sched_setscheduler\\+0x0 \\(\\[kernel.kallsyms\\]\\)$' out
}

test_recording_becomes_a_trace_for_perfetto() {
    succeeds probec script --perfetto "$SAMPLES/trace-v1.rec"
    json '.[0].traceEvents | map(select(.name == "read" and .args.buf == "woken") | [.ph, .dur > 400000, .pid == .tid])' '[["X",true,true]]'
    # The start of the C library holds NULs, at which Perfetto would end the string.
    json '.[0].traceEvents | map(.args.buf // empty | select(test("ELF")) | explode | min >= 32)' '[true,true]'
    json '.[0].traceEvents | map(select(.name == "process_name").args.name) | unique' '["calls","true"]'
}

test_recording_that_is_cut_damaged_or_foreign_says_so() {
    head -c -30 "$SAMPLES/watch-v1.rec" >cut.rec
    succeeds probec script cut.rec
    says 'was cut short'
    equal "$(wc -l <out)" $(($(wc -l <"$SAMPLES/watch-v1.json") - 1))
    sed 's/TCP_LISTEN/TCP_LISTEM/' "$SAMPLES/watch-v1.rec" >damaged.rec
    refuses 'is damaged at byte' probec script damaged.rec
    printf 'PROBEC\r\n\011\0\0\0' >future.rec
    refuses 'format version 9' probec script future.rec
    echo PERFILE2 >perf.data
    refuses 'perf script' probec script perf.data
}

test_watch_page_is_drawn_by_chromium_and_needs_nothing_else() {
    probec script --html "$SAMPLES/watch-v1.rec" >page.html
    equal "$(grep -ciE '<script|src=|href=|url\(' page.html || true)" 0
    # The page allows no script, so another page measures it.
    cat >outer.html <<'HTML'
<iframe src="page.html" width="1000" height="800" onload="
    const all = (root, selector) => [...root.querySelectorAll(selector)];
    const box = element => element.getBoundingClientRect();
    document.body.textContent = 'RESULT' + JSON.stringify(all(contentDocument, 'section').map(section => ({
        states: all(section, '.timeline rect').filter(rect => rect.getAttribute('y') == 2).length,
        inside: all(section, 'rect, circle').every(mark => box(mark).width > 0 &&
            box(mark).right <= box(mark.ownerSVGElement).right + 1 && box(mark).left > box(mark.ownerSVGElement).left),
        rises: all(section, '.plot polyline').map(line => line.getBBox().height > 0)})))"></iframe>
HTML
    local options=(--headless --disable-gpu --disable-background-networking --disable-component-update --no-first-run)
    [ "$(id -u)" != 0 ] || options+=(--no-sandbox)
    succeeds chromium "${options[@]}" --allow-file-access-from-files "--user-data-dir=$PWD/profile" --dump-dom outer.html
    sed -i -n 's/.*RESULT\(\[.*\]\).*/\1/p' out
    json '.[0] | map([.states, .inside, .rises])' '[[3,true,[true]],[6,true,[false]],[5,true,[false]]]'
}
