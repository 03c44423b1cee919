probec_library(loader
    SOURCES attach.cpp bpf_object.cpp call_dispatch.cpp environment.cpp linker.cpp loader.cpp map.cpp
            multi.cpp perf_event.cpp pins.cpp programs.cpp ring.cpp runtime.cpp script_object.cpp
            teardown.cpp verifier.cpp
    USES probec_object probec_prologue)
probec_bpf_object(runtime bpf/runtime.c)
probec_embed(probec_loader runtime_object runtime=${runtime})
probec_bpf_object(dispatch bpf/dispatch.c)
probec_embed(probec_loader dispatch_object dispatch=${dispatch})
target_sources(probec_loader PRIVATE ${runtime} ${dispatch})
