/* libbpf's header, and what its later releases add, so that a script does not depend on the libbpf
 * that probec was built with. */
#include_next <bpf/bpf_helpers.h>

#ifndef bpf_ksym_exists
#define bpf_ksym_exists(symbol) (!!(symbol))
#endif

#ifndef __ulong
#define __ulong(name, value) enum { ___bpf_concat(probec_value_, __COUNTER__) = (value) } name
#endif

#ifndef __arg_ctx
#define __arg_ctx __attribute__((btf_decl_tag("arg:ctx")))
#define __arg_nonnull __attribute__((btf_decl_tag("arg:nonnull")))
#endif
