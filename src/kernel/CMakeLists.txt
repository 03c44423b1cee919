probec_library(kernel
    SOURCES btf.cpp btf_header.cpp build_tree.cpp distribution.cpp features.cpp headers.cpp
            processes.cpp running.cpp task_table.cpp tracefs.cpp version.cpp
    USES probec_binary PkgConfig::libbpf)
