set(man_page ${CMAKE_CURRENT_BINARY_DIR}/probec.1.gz)
add_custom_command(OUTPUT ${man_page} DEPENDS probec
                   COMMAND probec man-page | gzip -9n > ${man_page})
add_custom_target(probec_man_page ALL DEPENDS ${man_page})

install(FILES ${man_page} DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES probec.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME probec)
install(FILES _probec DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/vendor-completions)
install(FILES ../README.md TYPE DOC)
install(FILES ../LICENSE TYPE DOC RENAME copyright)
# The compiler's library has LLVM in it.
string(REGEX MATCH "^[0-9]+" llvm_major ${llvm_version})
file(REAL_PATH /usr/share/doc/llvm-${llvm_major}-dev/copyright llvm_copyright)
install(FILES ${llvm_copyright} TYPE DOC RENAME copyright.llvm OPTIONAL)
install(DIRECTORY ../docs ../examples TYPE DOC USE_SOURCE_PERMISSIONS)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The probec project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "read any variable at any line of a running kernel")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "probec finds lines, inlined calls and variables in DWARF, and reads them with BPF.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS libdebuginfod1) # it is opened on demand
set(CPACK_STRIP_FILES ON)
include(CPack)
