include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/meshla)

install(TARGETS meshla EXPORT meshlaTargets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY src/include/ dist/include/ TYPE INCLUDE)
install(DIRECTORY configs DESTINATION ${CMAKE_INSTALL_DATADIR}/meshla)
install(DIRECTORY docs/ TYPE DOC)

install(EXPORT meshlaTargets NAMESPACE meshla:: DESTINATION ${package_dir})
write_basic_package_version_file(meshlaConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES cmake/meshlaConfig.cmake ${PROJECT_BINARY_DIR}/meshlaConfigVersion.cmake
        DESTINATION ${package_dir})
