probec_stage(loader USES probec_compiler probec_prologue)
probec_bpf_object(probec_loader bpf/runtime.c)
probec_bpf_object(probec_loader bpf/dispatch.c)
