# Links a library so that it needs only glibc 2.17, whatever the build host has.
#
# The library is linked against empty stand-ins for glibc, made from glibc-2.17.txt, so a symbol that
# is not listed is a link error. A .symver directive would not do: it picks a version but still names
# today's libc.so.6 as the home of pthread_create and dlerror, which an old loader rejects.

set(OLD_GLIBC_LIST ${CMAKE_CURRENT_LIST_DIR}/glibc-2.17.txt)

# Adds the rule that builds the stand-in for `soname` at `stub`.
function(add_glibc_stub soname stub)
  file(STRINGS ${OLD_GLIBC_LIST} rows REGEX "^${soname} ")
  set(assembly ".section .note.GNU-stack, \"\", @progbits\n")
  set(versions "")
  foreach(row IN LISTS rows)
    string(REPLACE " " ";" fields "${row}")
    list(GET fields 1 version)
    list(GET fields 2 name)
    if(row MATCHES " data$")
      string(APPEND assembly ".data\n.globl ${name}\n.type ${name}, @object\n"
                             ".size ${name}, 8\n${name}: .quad 0\n")
    else()
      string(APPEND assembly ".text\n.globl ${name}\n.type ${name}, @function\n${name}: ret\n")
    endif()
    list(APPEND versions ${version})
    string(APPEND names_${version} " ${name};")
  endforeach()

  list(REMOVE_DUPLICATES versions)
  set(script "")
  foreach(version IN LISTS versions)
    string(APPEND script "${version} {${names_${version}} };\n")
  endforeach()

  file(GENERATE OUTPUT ${stub}.s CONTENT "${assembly}")
  file(GENERATE OUTPUT ${stub}.map CONTENT "${script}")
  add_custom_command(
    OUTPUT ${stub}
    COMMAND ${CMAKE_C_COMPILER} -shared -nostdlib ${stub}.s -o ${stub}
            -Wl,-soname,${soname},--version-script=${stub}.map
    DEPENDS ${stub}.s ${stub}.map
    VERBATIM)
endfunction()

function(link_against_old_glibc target)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${OLD_GLIBC_LIST})
  foreach(soname libpthread.so.0 libdl.so.2 libc.so.6 ld-linux-x86-64.so.2)
    set(stub ${CMAKE_CURRENT_BINARY_DIR}/glibc-2.17/${soname}.stub)
    add_glibc_stub(${soname} ${stub})
    target_sources(${target} PRIVATE ${stub})
    list(APPEND stubs ${stub})
  endforeach()

  # Given as one list that depends on nothing, these come after the target's own archives.
  # libc_nonshared.a holds atexit and pthread_atfork, which are always linked statically.
  add_library(${target}_glibc INTERFACE)
  target_link_libraries(${target}_glibc INTERFACE
    -l:libc_nonshared.a -lgcc -Wl,--no-as-needed ${stubs})
  target_link_libraries(${target} PRIVATE ${target}_glibc)
  target_link_options(${target} PRIVATE -nodefaultlibs)
  set_target_properties(${target} PROPERTIES SKIP_BUILD_RPATH ON)
endfunction()
