probec_library(kernel
    SOURCES btf.cpp processes.cpp running.cpp version.cpp
    USES probec_binary PkgConfig::libbpf)
