# shellcheck shell=bash
# The cases in fixtures/module/probec_rust.rs, for a kernel that was built with Rust.

test_rust_modules_function_and_method_are_probed_by_their_paths() {
    local rust=${MODULE%/*}/probec_rust.ko
    succeeds probec run -m "$rust" -e 'deposit=Account::deposit self->balance amount' \
        -e 'interest=probec_rust::ledger::interest account->balance percent years' \
        -e "interest=ledger::interest%return \$retval" -- sh -c "insmod $rust && rmmod probec_rust"
    events 'deposit(balance: 400, amount: 600)' 'interest(balance: 1000, percent: 5, years: -3)' \
        'interest__return(retval: -150)'
}
