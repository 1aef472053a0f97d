# CPack reads this for each package that it makes.
if(NOT CPACK_GENERATOR STREQUAL "DEB")
  return()
endif()

if(CMAKE_VERSION VERSION_LESS 3.19)
  message(FATAL_ERROR "The .deb takes CMake 3.19 or newer, and this is ${CMAKE_VERSION}")
endif()

set(debian ${CMAKE_CURRENT_LIST_DIR})
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_COMPRESSION_TYPE xz)
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA
  ${debian}/postinst ${debian}/prerm ${debian}/postrm ${debian}/triggers)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
"Tranche holds each unmodified CUDA program to the memory, GPU time and SMs that
it was given, and shows who used what. It needs no kernel module and no daemon.

This package has the program, the library that it preloads, and a service for
the Prometheus exporter, which is not enabled.")

# Whoever builds the package, named as for Debian's own tools.
execute_process(COMMAND id -un OUTPUT_VARIABLE name OUTPUT_STRIP_TRAILING_WHITESPACE)
set(address ${name}@localhost)
if(NOT "$ENV{DEBFULLNAME}" STREQUAL "")
  set(name "$ENV{DEBFULLNAME}")
endif()
if(NOT "$ENV{DEBEMAIL}" STREQUAL "")
  set(address "$ENV{DEBEMAIL}")
endif()
set(CPACK_DEBIAN_PACKAGE_MAINTAINER "${name} <${address}>")

set(CPACK_PRE_BUILD_SCRIPTS ${debian}/adapt.cmake)
