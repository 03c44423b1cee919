probec_library(tracer
    SOURCES channels.cpp event_maker.cpp losses.cpp map_setup.cpp module_watch.cpp printer.cpp
            recording_file.cpp site_report.cpp summaries.cpp terms.cpp timeline.cpp tracer.cpp
            unused_files.cpp workload.cpp
    USES probec_events probec_loader probec_script)
