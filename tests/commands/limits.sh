# shellcheck shell=bash
# Input at the limits works, and input past them is refused with little memory and processor time.

capped() { refuses "$1" prlimit --as=$((1 << 30)) --cpu=20 --stack=$((8 << 20)) probec "${@:2}"; }
repeated() { awk -v text="$1" -v count="$2" 'BEGIN { while (count-- > 0) printf text, count }'; }

test_scripts_past_the_limits_are_refused() {
    head -c $(((16 << 20) + 1)) /dev/zero | tr '\0' ' ' >large.c
    capped 'limit of 16 MiB' compile large.c -o out.o
    truncate -s 1T huge.o
    capped 'limit of 128 MiB' explain huge.o
    echo "int f(int x) { return $(repeated '(' 200) $(repeated '!' 500) x $(repeated ')' 200); }" >deep.c
    succeeds probec compile deep.c -o out.o
    echo "int f(int x) { return $(repeated '(' 100000) x $(repeated ')' 100000); }" >deeper.c
    exits 1 prlimit --as=$((1 << 30)) probec compile deeper.c -o out.o
    says 'bracket nesting level'
    echo "int f(int x) { return $(repeated '!' 1000000) x; }" >deeper.c
    capped 'ran out of stack' compile deeper.c -o out.o
    { seq 40 | awk '{ print "#define M" $1 " M" $1 - 1 " M" $1 - 1 }' && printf '#define M0\nM40\n'; } >wide.c
    capped '8,000,000 tokens' compile wide.c -o out.o
    echo "#define TWICE(x) x x"$'\n'"$(repeated 'TWICE(' 40) ; $(repeated ')' 40)" >doubling.c
    capped 'more memory than there is' compile doubling.c -o out.o
}

test_specs_past_the_limits_are_refused() {
    succeeds probec explain -x "$PROGRAM" "measure $(repeated 'a%d=n ' 128)"
    capped 128 explain -x "$PROGRAM" "measure $(repeated 'a%d=n ' 129)"
    capped 16384 explain -x "$PROGRAM" "measure $(repeated n 20000)"
    capped 32 explain -x "$PROGRAM" "measure $(repeated '*' 33)n"
    capped 200 explain -x "$PROGRAM" "measure $(repeated '(' 5000)n$(repeated ')' 5000)"
    capped 200 explain -x "$PROGRAM" "measure $(repeated '(' 60)n$(repeated '?:1)' 60)"
    capped 'too long' explain -x "$PROGRAM" "measure n$(repeated '%%n' 99)"
    capped 8 explain -x "$PROGRAM" -e measure --by "$(repeated 'n+%d,' 8)n"
    capped 200 explain -x "$PROGRAM" -e measure --if "$(repeated '(' 5000)n$(repeated ')' 5000)"
    capped '30000 bytes' explain -x "$PROGRAM" --string-size 4096 "measure $(repeated 'a%d=shape->name:string ' 8)"
    exits 2 probec explain -x "$PROGRAM" --string-size 4097 measure
    says 4096
    capped '20000 sites' explain -k "$KERNEL" '*'
}
