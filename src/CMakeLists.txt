# In the order in which they use each other.
foreach(folder base model binary kernel compiler object probes prologue loader events
        script tracer syscalls inspect standalone cli)
    add_subdirectory(${folder})
endforeach()
