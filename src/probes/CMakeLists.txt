probec_library(probes
    SOURCES
        spec/argument.cpp spec/condition.cpp spec/hook.cpp spec/point.cpp spec/spec.cpp
        value/abi.cpp value/access.cpp value/btf_types.cpp value/capture.cpp value/place.cpp
        value/type.cpp
        dwarf/byte_scan.cpp dwarf/debug_info.cpp dwarf/die.cpp dwarf/dwarf_types.cpp
        dwarf/expression.cpp dwarf/line_table.cpp dwarf/location_list.cpp dwarf/name_search.cpp
        dwarf/outline.cpp dwarf/unit.cpp
        image/debug_files.cpp image/debuginfod.cpp image/image.cpp image/kernel_tables.cpp
        image/module_files.cpp image/program_files.cpp image/sources.cpp
        sites/call_sites.cpp sites/describe.cpp sites/dwarf_scope.cpp sites/entry_spots.cpp
        sites/exits.cpp sites/slide.cpp sites/source_check.cpp sites/stores.cpp
        sites/find_spots.cpp sites/follow.cpp sites/frame.cpp sites/function.cpp sites/image_scope.cpp
        sites/line_spots.cpp sites/parameters.cpp sites/store_order.cpp sites/symbol_scope.cpp
        stack/symbolizer.cpp stack/unwind.cpp
        catalog.cpp hooks.cpp kernel_facts.cpp listing.cpp no_sites.cpp resolver.cpp stored.cpp
    USES probec_kernel PkgConfig::libdw ${CMAKE_DL_LIBS})
target_include_directories(probec_probes SYSTEM PRIVATE ${DEBUGINFOD_INCLUDE_DIR})
