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

file(RELATIVE_PATH lib_to_include ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/meshla.pc.in meshla.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/meshla.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR DEB)
  set(CPACK_PACKAGE_CONTACT "The meshla project")
  set(CPACK_STRIP_FILES ON)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SECTION math)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  # What is started or loaded at run time, which the linker does not see.
  set(CPACK_DEBIAN_PACKAGE_DEPENDS "openmpi-bin, libopenmpi-dev, libscalapack-openmpi-dev")
  # Any BLAS satisfies ScaLAPACK, but with the plain one `meshla bench` would flatter meshla.
  set(CPACK_DEBIAN_PACKAGE_RECOMMENDS libopenblas0)
  include(CPack)
endif()
