probec_library(inspect
    SOURCES profiler.cpp readings.cpp snoop_plan.cpp snooper.cpp watch_plan.cpp watcher.cpp
    USES probec_tracer)
probec_bpf_object(profile bpf/profile.c)
probec_embed(probec_inspect profile_object profile=${profile})
target_sources(probec_inspect PRIVATE ${profile})
