# Compares strace's and probec's text for one and the same run. Every string, number and constant
# that strace shows for a call must be in probec's line, and every constant of probec's in strace's.

def digits($base): explode | reduce .[] as $c (0; . * $base + ($c | if . > 96 then . - 87 else . - 48 end));
def number: if startswith("0x") then .[2:] | digits(16) elif test("^0[0-7]") then digits(8) else tonumber end;

def parse:
    capture("^(?<name>\\w+)\\((?<arguments>.*)\\) += (?<result>\\S+( E[A-Z]+)?)")
    | (.arguments | gsub("\"(\\\\.|[^\"])*\"(\\.\\.\\.)?"; "")) as $rest
    | {name, result,
       strings: [.arguments | scan("\"(?:\\\\.|[^\"])*\"(?:\\.\\.\\.)?")],
       numbers: [$rest | scan("(?<![\\w.])-?(?:0x[0-9a-f]+|[0-9]+)(?![\\w.])") | number],
       constants: [$rest | scan("\\b[A-Z_][A-Z0-9_]+\\b")]};

def from_umask: .[map(.name) | index("umask"):];
def abbreviates($long): . as $short | $long | endswith($short);

# Where the two say the same in other words.
def theirs:
    gsub("inet_addr\\(\"(?<a>[^\"]+)\"\\)|inet_pton\\(AF_INET6, \"(?<b>[^\"]+)\""; "\(.a // .b)")
    | gsub("BPF_MAP_TYPE_ARRAY"; "2") | gsub("sin6_flowinfo=htonl\\(0\\)|sin6_scope_id=0|max_entries=0|stack=NULL|stack_size=0|msg_namelen=[0-9 =>]+|u32=77|AT_STATX_SYNC_AS_STAT|/\\*[^*]*\\*/"; "")
    | gsub("brk\\(NULL"; "brk(0") | gsub("mmap\\(NULL"; "mmap(0") | gsub("IPPROTO_IP\\b"; "IP");

# Newer kernels give bpf two more arguments than this strace knows.
def ours: sub(", uattr_common: [^)]*"; "");

($strace | split("\n") | map(select(test("^\\w+\\(")) | theirs | parse) | from_umask) as $expected
| ($probec | split("\n") | map(select(test(" calls/\($pid) ") and (endswith(" ...") | not))
                           | sub("^.*? calls/[0-9]+ (\\.\\.\\. \\[continued\\]: )?"; "") | ours | parse) | from_umask) as $got
| {different_calls: ($got | map(.name) | unique | length),
   same_order: (($expected | map(.name)) == ($got | map(.name))),
   faults: [[$expected, $got] | transpose[] | . as [$theirs, $ours]
            | {call: $theirs.name,
               results: (map(.result | sub("^0+(?=[0-7])"; "")) | unique),
               missing: (($theirs.strings - $ours.strings) + ($theirs.numbers - $ours.numbers)
                           + [$theirs.constants[] | select(. as $long | any($ours.constants[]; abbreviates($long)) | not)]),
                 extra: [$ours.constants[] | select(. as $short | any($theirs.constants[]; . as $long | $short | abbreviates($long)) | not)]}
            | select(.results[1] or .missing[0] or .extra[0])]}
