# Debian's cross compiler, with the libraries that tools/arm/root unpacks. tools/build uses this.

set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)
# As Ubuntu and Fedora build: return addresses are signed, which the hooks must cope with.
set(CMAKE_C_FLAGS_INIT -mbranch-protection=standard)

set(STEPTAPE_ARM_ROOT $ENV{STEPTAPE_ARM_ROOT} CACHE PATH "What tools/arm/root prints")
set(CMAKE_SYSROOT ${STEPTAPE_ARM_ROOT})
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(ENV{PKG_CONFIG_LIBDIR} ${CMAKE_SYSROOT}/usr/lib/aarch64-linux-gnu/pkgconfig)
set(ENV{PKG_CONFIG_SYSROOT_DIR} ${CMAKE_SYSROOT})
