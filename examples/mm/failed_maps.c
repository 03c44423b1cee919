/* Which mappings are refused, and with what error? */
#include <bpf.h>

PROBE("do_mmap%return") {
    if (IS_ERR_VALUE($retval))
        pr_info("%lu bytes of %pD: %pe\n", len, file, ERR_PTR($retval));
}
