/* The source of object-v3.o. */
#include <bpf.h>

PROBE("BEGIN") {
    const u8 address[] = {192, 0, 2, 7};
    int sum = 0;
    for (int i = 0; i < 10; i++)
        sum += i;
    pr_info("sum %d, %pe, %pI4\n", sum, ERR_PTR(-EINVAL), address);
}
