probec_library(base
    SOURCES error.cpp file.cpp output.cpp reader.cpp report.cpp text.cpp trust.cpp
    USES fmt::fmt)
