# What is installed, and where. The tarball, the .deb and the wheel all hold this one tree.

set(OLD_GLIBC_SYSROOT "" CACHE PATH "An older glibc to link the program against")
option(TRANCHE_DISTRIBUTE "Refuse to install without every linked library's licence" OFF)

function(refuse_to_install reason)
  install(CODE "message(FATAL_ERROR [[${reason}]])")
endfunction()

add_library(old_glibc OBJECT EXCLUDE_FROM_ALL old_glibc.c)
set(old ${OLD_GLIBC_SYSROOT}/usr/lib64)
set(program tranche)
if(OLD_GLIBC_SYSROOT AND NOT EXISTS ${old}/crt1.o)
  refuse_to_install("OLD_GLIBC_SYSROOT has no usr/lib64/crt1.o: ${OLD_GLIBC_SYSROOT}")
elseif(OLD_GLIBC_SYSROOT)
  # A second link of the objects that the tests ran, which leaves bin/tranche as it is.
  set(program tranche_old_glibc)
  add_executable(${program} $<TARGET_OBJECTS:tranche>)
  add_dependencies(${program} tranche)
  set_target_properties(${program} PROPERTIES OUTPUT_NAME tranche)
  get_target_property(libraries tranche LINK_LIBRARIES)
  target_link_libraries(${program} PRIVATE old_glibc ${libraries} -lpthread -ldl -lrt)
  target_link_options(${program} PRIVATE --sysroot=${OLD_GLIBC_SYSROOT} -B${old} -L${old})
endif()

# The program finds the library at ../lib, so neither folder follows GNUInstallDirs.
set(bin bin)
set(root .)
if(SKBUILD)
  set(bin ${SKBUILD_SCRIPTS_DIR})
  set(root ${SKBUILD_DATA_DIR})
endif()
set(doc ${root}/share/doc/tranche)
set(here ${CMAKE_CURRENT_BINARY_DIR})

# A tenant may start a program at any moment of an upgrade, and must find a whole library. CMake
# would remove the old file and then copy, so the new one is made aside and renamed over it.
function(install_by_rename target folder)
  install(TARGETS ${target} DESTINATION ${folder}/.tranche-new)
  install(CODE "
    get_filename_component(prefix \"\${CMAKE_INSTALL_PREFIX}/\" ABSOLUTE)
    get_filename_component(folder \"${folder}\" ABSOLUTE BASE_DIR \"\${prefix}\")
    set(folder \"\$ENV{DESTDIR}\${folder}\")
    set(name $<TARGET_FILE_NAME:${target}>)
    file(RENAME \"\${folder}/.tranche-new/\${name}\" \"\${folder}/\${name}\")
    file(REMOVE_RECURSE \"\${folder}/.tranche-new\")
    list(TRANSFORM CMAKE_INSTALL_MANIFEST_FILES REPLACE \"/[.]tranche-new/\" /)")
endfunction()

get_property(packages GLOBAL PROPERTY TRANCHE_STATIC_PACKAGES)
list(REMOVE_DUPLICATES packages)
foreach(package IN LISTS packages)
  string(REGEX REPLACE "^lib|-dev$" "" project ${package})
  find_file(${package}_NOTICE NAMES copyright LICENSE COPYING NO_DEFAULT_PATH
    PATHS /usr/share/doc/${package} /usr/share/licenses/lib${project}
          /usr/share/licenses/${project} /usr/share/licenses/${project}-base)
  list(APPEND notices ${package}=${${package}_NOTICE})
  if(EXISTS "${${package}_NOTICE}")
    list(APPEND notice_files ${${package}_NOTICE})
  elseif(TRANCHE_DISTRIBUTE)
    refuse_to_install("A package must hold the licence of ${package}. Name its file with \
CMAKE_FLAGS=-D${package}_NOTICE=FILE")
  endif()
endforeach()

find_package(Python3 3.9 COMPONENTS Interpreter)
set(reference ${here}/tranche.1 ${here}/tranche.bash ${here}/tranche.zsh ${here}/tranche.fish)
if(TRANCHE_SANITIZE)
  refuse_to_install("A build with a sanitizer is only for tests.")
elseif(NOT Python3_FOUND)
  refuse_to_install("The manual page takes Python 3.9 or newer. On Debian or Ubuntu: \
apt-get install python3")
else()
  file(GLOB generator CONFIGURE_DEPENDS reference/*.*)
  add_custom_command(
    OUTPUT ${reference}
    COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/reference/generate.py
            $<TARGET_FILE:tranche> ${here}
    DEPENDS tranche ${generator}
    VERBATIM)
  add_custom_command(
    OUTPUT NOTICES
    COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/notices.py NOTICES ${notices}
    DEPENDS notices.py tranche ${notice_files}
    VERBATIM)
  add_custom_target(installed ALL DEPENDS ${reference} NOTICES)
  add_dependencies(installed ${program} libtranche)
endif()

install_by_rename(libtranche ${root}/lib)
install_by_rename(${program} ${bin})
install(FILES ${here}/tranche.1 DESTINATION ${root}/share/man/man1)
install(FILES ${here}/tranche.bash DESTINATION ${root}/share/bash-completion/completions
        RENAME tranche)
install(FILES ${here}/tranche.zsh DESTINATION ${root}/share/zsh/site-functions RENAME _tranche)
install(FILES ${here}/tranche.fish DESTINATION ${root}/share/fish/vendor_completions.d)
install(FILES systemd/tranche-exporter.service DESTINATION ${root}/lib/systemd/system)
install(FILES systemd/tmpfiles.conf DESTINATION ${root}/lib/tmpfiles.d RENAME tranche.conf)
install(FILES ../LICENSE ../README.md ${here}/NOTICES DESTINATION ${doc})
install(DIRECTORY ../docs ../monitoring DESTINATION ${doc})
file(GLOB examples CONFIGURE_DEPENDS *.example)
install(FILES ${examples} DESTINATION ${doc}/examples)

set(CPACK_PACKAGE_DESCRIPTION_SUMMARY ${PROJECT_DESCRIPTION})
set(CPACK_PACKAGE_FILE_NAME tranche-${PROJECT_VERSION}-linux-x86_64)
set(CPACK_GENERATOR TGZ)
set(CPACK_SOURCE_GENERATOR "")
set(CPACK_STRIP_FILES ON)
set(CPACK_PROJECT_CONFIG_FILE ${CMAKE_CURRENT_SOURCE_DIR}/debian/package.cmake)
include(CPack)
