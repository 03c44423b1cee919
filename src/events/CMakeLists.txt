probec_library(events
    SOURCES decode.cpp folded_writer.cpp html_writer.cpp inspection_text.cpp json.cpp json_writer.cpp perf_script_writer.cpp
            perfetto_writer.cpp printk.cpp recording_reader.cpp recording_writer.cpp
            summary_text.cpp text_writer.cpp value.cpp
    USES probec_model PkgConfig::compression)
