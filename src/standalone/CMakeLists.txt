probec_library(standalone SOURCES standalone.cpp USES probec_events probec_script)
