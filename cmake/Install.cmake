# What `cmake --install` and pip install: the program, the agent, the header, and the files by which
# pkg-config and CMake find them.

include(CMakePackageConfigHelpers)

if(SKBUILD)
    set(package_folder ${CMAKE_INSTALL_DATADIR})
else()
    set(package_folder ${CMAKE_INSTALL_LIBDIR})
endif()

add_library(marks INTERFACE)
target_include_directories(marks INTERFACE $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(marks INTERFACE ${CMAKE_DL_LIBS})
set_target_properties(marks PROPERTIES EXPORT_NAME steptape)
set_target_properties(steptape PROPERTIES EXPORT_NAME cli)

install(TARGETS steptape agent marks EXPORT steptape)
install(FILES agent/include/steptape.h TYPE INCLUDE)

install(EXPORT steptape NAMESPACE steptape:: FILE steptapeConfig.cmake
        DESTINATION ${package_folder}/cmake/steptape)
write_basic_package_version_file(steptapeConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/steptapeConfigVersion.cmake
        DESTINATION ${package_folder}/cmake/steptape)

get_filename_component(pc_folder ${package_folder}/pkgconfig ABSOLUTE
                       BASE_DIR ${CMAKE_INSTALL_PREFIX})
file(RELATIVE_PATH PC_TO_HEADER ${pc_folder} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
file(RELATIVE_PATH PC_TO_AGENT ${pc_folder} ${CMAKE_INSTALL_FULL_LIBDIR}/libsteptape.so)
configure_file(cmake/steptape.pc.in steptape.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/steptape.pc DESTINATION ${package_folder}/pkgconfig)

if(STEPTAPE_CARRY_LIBRARIES)
    include(cmake/CarryLibraries.cmake)
else()
    # For libraries from a prefix that the loader does not search.
    set_target_properties(steptape PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
endif()
