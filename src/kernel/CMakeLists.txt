probec_library(kernel SOURCES btf.cpp running.cpp USES probec_binary PkgConfig::libbpf)
