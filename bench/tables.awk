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
    head("work", "probec", "peer", "ratio", "target")
    beside("resolve the example's function", value("one"), "perf", value("one.perf"), " ms", 20)
    beside("resolve `list_add new head`", value("inlined"), "perf", value("inlined.perf"), " ms", 6)
    beside("resolve `kmalloc size flags`", value("kmalloc"), "perf on one function", value("one.perf"), " ms", 1)
    beside("private memory, the example", value("one.kib") / 1024, "perf", value("one.perf.kib") / 1024, " MiB", 4)
    beside("private memory, `list_add`", value("inlined.kib") / 1024, "perf", value("inlined.perf.kib") / 1024, " MiB", 4)
    beside("compile the example", value("compile"), "clang", value("clang"), " ms", 1)
    beside("compile it with `vmlinux.h`", value("typed"), "clang without", value("clang"), " ms", 1)
    beside("compile and resolve a `PROBE` with `<linux/fs.h>`", value("headers"), "the limit,", 1000, " ms", 1)
}

function counted(    kernels, k, on, peer) {
    head("instructions", "probec", "peer", "ratio", "target")
    for (k = 1; k <= split("6.1 6.12", kernels, " "); k++) {
        on = kernels[k]
        peer = value("counted." on ".bpftrace.cpu")
        beside(on ": source to first event and exit", value("counted." on ".source.cpu"), "bpftrace", peer, " M", 3)
        beside(on ": resolved object to the same", value("counted." on ".object.cpu"), "bpftrace", peer, " M", 10)
        beside(on ": a rejected hit", added(on, "all"), "libbpf", added(on, "libbpf"), "", 0.91)
        beside(on ": a rejected hit", added(on, "all"), "bpftrace", added(on, "bpftrace"), "", 1)
        beside(on ": a rejected hit of a `PROBE`", added(on, "probe"), "with arguments", added(on, "all"), "", 0.83)
        beside(on ": a rejected hit, following a command", added(on, "command"), "libbpf, unfiltered,", added(on, "libbpf"), "", 0)
    }
}

function timed() {
    head("work", "probec", "peer", "ratio", "target")
    beside("source to first event and exit", value("timed.source"), "bpftrace", value("timed.bpftrace"), " ms", 0)
    beside("resolved object to the same", value("timed.object"), "bpftrace", value("timed.bpftrace"), " ms", 0)
    beside("events a second without loss", value("rate.probec"), "bpftrace", value("rate.bpftrace"), "", 3,
           value("rate.probec") / value("rate.bpftrace"))
    for (i = split("strace perf", peers, " "); i > 0; i--)
        beside("`trace`, added to a call; " exact(value("call.probec.seen")) " lines", traced("probec"),
               peers[i] ", " exact(value("call." peers[i] ".seen")) " lines,", traced(peers[i]), " µs", i == 1 ? 10 : 1)
}

function attach(    kernels, sizes, k, s, name) {
    head("kernel", "sites", "attach", "perf's", "to the prompt", "to a clean kernel", "perf's, to both")
    for (k = 1; k <= split("6.1 6.12", kernels, " "); k++)
        for (s = 1; s <= split("1 100 1000", sizes, " "); s++) {
            name = "attach." kernels[k] "." sizes[s]
            row(kernels[k], exact(value(name ".sites")), figure(value(name ".attach")), figure(value(name ".perf.attach")),
                figure(value(name ".prompt")), figure(value(name ".clean")), figure(value(name ".perf.prompt")))
        }
}

function grown(name, suffix, divisor) {
    return figure(value(name ".small" suffix) / divisor) " to " figure(value(name ".large" suffix) / divisor)
}

function growing(work, name) {
    row(work, exact(value(name ".small.size")) " to " exact(value(name ".large.size")), grown(name, "", 1), grown(name, ".kib", 1024))
}

function growth() {
    head("input", "size", "ms", "MiB")
    growing("`explain` of a script, by sections", "script")
    growing("`explain` of a spec, by sites", "sites")
    growing("`script`, by events", "recording")
}

FILENAME ~ /[.]txt$/ { result[$1] = $2; next }
/^[|]/ && is_ours { next }
{ print; is_ours = /^<!-- bench: / }
$0 == "<!-- bench: host -->" { host() }
$0 == "<!-- bench: counted -->" { counted() }
$0 == "<!-- bench: timed -->" { timed() }
$0 == "<!-- bench: attach -->" { attach() }
$0 == "<!-- bench: growth -->" { growth() }
