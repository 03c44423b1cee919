# Reads the results of bench/run, and copies a page with the table after each marker made afresh.

function value(name) {
    if (!(name in result)) {
        print "bench/run: there is no result '" name "'; run all parts" >"/dev/stderr"
        exit 1
    }
    return result[name]
}

# Three significant digits, with commas.
function figure(number,    text) {
    text = number >= 99.5 ? sprintf("%.0f", sprintf("%.3g", number)) : sprintf(number >= 9.95 ? "%.1f" : "%.2f", number)
    return exact(text)
}

function exact(text) {
    while (match(text, /^[0-9]+[0-9][0-9][0-9]/))
        text = substr(text, 1, RLENGTH - 3) "," substr(text, RLENGTH - 2)
    return text
}

function row(a, b, c, d, e, f, g, h,    line) {
    line = "| " a " | " b " | " c " | " d " | " e " | " f " | " g " | " h " |"
    sub(/( +\|)+$/, " |", line)
    print line
}

function head(a, b, c, d, e, f, g, h,    rule) {
    row(a, b, c, d, e, f, g, h)
    rule = "|---|---|---|" (d ? "---|" : "") (e ? "---|" : "") (f ? "---|" : "") (g ? "---|" : "") (h ? "---|" : "")
    print rule
}

# A ratio above 1 is in probec's favour.
function beside(work, ours, peer, theirs, unit, wanted, ratio) {
    if (!ratio)
        ratio = theirs / ours
    row(work, figure(ours) unit, peer " " figure(theirs) unit, figure(ratio),
        !wanted ? "none" : wanted (ratio >= wanted ? "" : ", **missed**"))
}

function added(series, name) { return value("hit." series "." name) - value("hit." series ".none") }
function traced(name) { return (value("call." name) - value("call.none")) / 1000 }

function host() {
    beside("resolve one function", value("one"), "perf", value("one.perf"), " ms", 60)
    beside("the same again", value("one.again"), "perf", value("one.perf"), " ms", 400)
    beside("another spec for that function", value("one.edited"), "perf", value("one.perf"), " ms", 0)
    beside("resolve `list_add new head`", value("inlined"), "perf", value("inlined.perf"), " ms", 20)
    beside("the same again", value("inlined.again"), "perf", value("inlined.perf"), " ms", 20)
    beside("resolve `kmalloc size flags`", value("kmalloc"), "perf on one function", value("one.perf"), " ms", 1)
    beside("a script of 100 sections", value("script.large"), "of 10,", value("script.small"), " ms", 0.5)
    beside("a misspelt function, with the index", value("typo"), "without,", value("typo.first"), " ms", 10)
    beside("private memory, one function", value("one.kib") / 1024, "perf", value("one.perf.kib") / 1024, " MiB", 4)
    beside("private memory, `list_add`", value("inlined.kib") / 1024, "perf", value("inlined.perf.kib") / 1024, " MiB", 4)
    beside("compile the example", value("compile"), "clang", value("clang"), " ms", 1)
    beside("compile it with `vmlinux.h`", value("typed"), "clang without", value("clang"), " ms", 1)
    beside("compile and resolve a `PROBE` with `<linux/fs.h>`", value("headers"), "the limit,", 1000, " ms", 1)
    beside("the same, with the headers precompiled", value("headers.again"), "without,", value("headers"), " ms", 0)
}

function started(on, work, name, wanted) {
    beside(on ": " work, value("counted." on "." name ".cpu"), "bpftrace", value("counted." on ".bpftrace.cpu"), " M", wanted)
}

function counted(on) {
    started(on, "source to first event and exit", "first", 10)
    started(on, "the same again", "source", 10)
    started(on, "`-e`, the second time", "spec", 40)
    started(on, "a resolved object", "object", 40)
    beside(on ": a rejected hit, by default", added(on, "all"), "bpftrace's fentry", added(on, "bpftrace"), "", 1)
    beside(on ": the same", added(on, "all"), "a kprobe by hand", added(on, "KPROBE"), "", 0.91)
    beside(on ": a rejected hit, by trampoline", added(on, "trampoline"), "bpftrace's fentry", added(on, "bpftrace"), "", 1)
    beside(on ": the same", added(on, "trampoline"), "fentry by hand", added(on, "FENTRY"), "", 0.91)
    beside(on ": a rejected hit of a `PROBE`", added(on, "probe"), "with arguments", added(on, "all"), "", 0.83)
    beside(on ": a rejected hit, when following a command", added(on, "command"), "30 more than all tasks',", added(on, "all") + 30, "", 1)
    beside(on ": another task's hit then", added(on, "other"), "the same,", added(on, "all") + 30, "", 0)
    beside(on ": a call's `$duration`, by trampoline", added(on, "duration"), "by hand", added(on, "DURATION"), "", 0.91)
    if (on == "newest")
        beside(on ": a rejected hit at a line", added(on, "line"), "SystemTap", added(on, "stap"), "", 1)
}

function timed(    peers, i) {
    beside("source to first event and exit", value("timed.first"), "bpftrace", value("timed.bpftrace"), " ms", 0)
    beside("a resolved object to the same", value("timed.object"), "bpftrace", value("timed.bpftrace"), " ms", 0)
    beside("a misspelt function, with the index", value("typo.guest"), "without,", value("typo.guest.first"), " ms", 10)
    beside("events a second without loss", value("rate.probec"), "bpftrace", value("rate.bpftrace"), "", 5,
           value("rate.probec") / value("rate.bpftrace"))
    for (i = split("strace perf", peers, " "); i > 0; i--)
        beside("`trace`, added to a call; " exact(value("call.probec.seen")) " lines", traced("probec"),
               peers[i] ", " exact(value("call." peers[i] ".seen")) " lines,", traced(peers[i]), " µs", i == 1 ? 10 : 1)
}

function attach(on,    name, sites) {
    name = "attach." on ".1000"
    sites = on ": " exact(value(name ".sites")) " sites"
    beside(on ": one site, attach", value("attach." on ".1.attach"), "perf", value("attach." on ".1.perf.attach"), " s", 0)
    beside(sites ", attach", value(name ".attach"), "perf", value(name ".perf.attach"), " s", 2)
    beside(sites ", to the prompt", value(name ".prompt"), "perf", value(name ".perf.prompt"), " s", 1)
    beside(sites ", to a clean kernel", value(name ".clean"), "perf", value(name ".perf.prompt"), " s", 1)
}

function group(title) { print "| **" title "** | | | | |" }

function speed() {
    head("work", "probec", "peer", "ratio", "target")
    group("On the host")
    host()
    group("In the guest, in instructions")
    counted("newest")
    counted("6.1")
    group("In the guest, timed")
    timed()
    attach("newest")
    attach("6.1")
}

function grown(name, suffix, divisor) {
    return figure(value(name ".small" suffix) / divisor) " to " figure(value(name ".large" suffix) / divisor)
}

function growing(work, name) {
    row(work, exact(value(name ".small.size")) " to " exact(value(name ".large.size")), grown(name, "", 1), grown(name, ".kib", 1024))
}

function growth() {
    head("input", "size", "ms", "MiB")
    growing("`explain` of a spec, by sites", "sites")
    growing("`script`, by events", "recording")
}

FILENAME ~ /[.]txt$/ { result[$1] = $2; next }
/^[|]/ && is_ours { next }
{ print; is_ours = /^<!-- bench: / }
$0 == "<!-- bench: speed -->" { speed() }
$0 == "<!-- bench: growth -->" { growth() }
