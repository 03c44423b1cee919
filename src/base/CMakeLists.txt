probec_library(base
    SOURCES error.cpp file.cpp interrupt.cpp output.cpp parallel.cpp reader.cpp report.cpp text.cpp trust.cpp
    USES fmt::fmt Threads::Threads)
