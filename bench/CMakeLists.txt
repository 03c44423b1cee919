add_executable(probec_census census.cpp)
target_link_libraries(probec_census PRIVATE probec_loader probec_probes )
