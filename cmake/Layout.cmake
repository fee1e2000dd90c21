# Where the program and the agent are installed. Each finds the other by a relative path, so the
# prefix can be chosen late, or moved.
#
#   PROGRAM_TO_AGENT, AGENT_TO_PROGRAM   from the folder of one to that of the other

if(SKBUILD)
    # Not lib: `pip install --target` drops what a wheel has there.
    set(CMAKE_INSTALL_LIBDIR libexec/steptape)
endif()
include(GNUInstallDirs)

file(RELATIVE_PATH PROGRAM_TO_AGENT ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
file(RELATIVE_PATH AGENT_TO_PROGRAM ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_BINDIR})
