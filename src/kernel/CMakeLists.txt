probec_library(kernel
    SOURCES btf.cpp headers.cpp processes.cpp running.cpp task_table.cpp tracefs.cpp version.cpp
    USES probec_binary PkgConfig::libbpf)
