# The environment alone chooses the driver, so nothing here gets a path to one.
set(CMAKE_SKIP_BUILD_RPATH ON)
# Some libraries are linked only to be loaded. Given as a library, the flag comes after LDFLAGS.
link_libraries(-Wl,--no-as-needed ${CMAKE_DL_LIBS})

function(loader_driver folder result)
  add_library(loader_${folder} SHARED odd_driver.c)
  target_compile_definitions(loader_${folder} PRIVATE RESULT=${result})
  target_link_options(loader_${folder} PRIVATE LINKER:-Bsymbolic)
  set_target_properties(loader_${folder} PROPERTIES
    OUTPUT_NAME cuda SUFFIX .so.1 LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${folder})
endfunction()
loader_driver(odd 0)
loader_driver(stub 34)

function(loader_library name source)
  add_library(loader_${name} SHARED ${source})
  set_target_properties(loader_${name} PROPERTIES OUTPUT_NAME ${name} PREFIX "")
endfunction()

# probe_NAME and plugin_NAME.so, built from steps.c with the same options.
function(loader_pair name)
  cmake_parse_arguments(pair "" "" "COMPILE;LINK" ${ARGN})
  add_executable(loader_probe_${name} probe.c steps.c)
  set_target_properties(loader_probe_${name} PROPERTIES OUTPUT_NAME probe_${name} ENABLE_EXPORTS ON)
  loader_library(plugin_${name} steps.c)
  foreach(kind probe plugin)
    target_compile_definitions(loader_${kind}_${name} PRIVATE OWNER="${kind}")
    target_compile_options(loader_${kind}_${name} PRIVATE ${pair_COMPILE})
    target_link_libraries(loader_${kind}_${name} PRIVATE ${pair_LINK})
  endforeach()
endfunction()
loader_pair(plain)
loader_pair(unoptimised COMPILE -O0 -U_FORTIFY_SOURCE)
loader_pair(early COMPILE -DEARLY)
loader_pair(runpath LINK -Wl,--enable-new-dtags)
# As a property, because each generator wants the dollar sign of a flag escaped in its own way.
set_target_properties(loader_probe_runpath loader_plugin_runpath PROPERTIES
  SKIP_BUILD_RPATH OFF BUILD_RPATH "$ORIGIN/private")
loader_pair(lazy COMPILE -DLINKED LINK loader_stub -Wl,-z,lazy)
loader_pair(now COMPILE -DLINKED LINK loader_stub -Wl,-z,now,-z,relro)
loader_pair(noplt COMPILE -DLINKED -fno-plt LINK loader_stub -Wl,-z,relro)

add_library(loader_nvml_stub SHARED nvml_stub.c)
set_target_properties(loader_nvml_stub PROPERTIES
  OUTPUT_NAME nvidia-ml SUFFIX .so.1 LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/nvml_stub)
loader_pair(nvml_early COMPILE -DEARLY_NVML)
loader_pair(nvml_lazy COMPILE -DLINKED_NVML LINK loader_nvml_stub -Wl,-z,lazy)
loader_pair(nvml_now COMPILE -DLINKED_NVML LINK loader_nvml_stub -Wl,-z,now,-z,relro)
loader_pair(nvml_noplt COMPILE -DLINKED_NVML -fno-plt LINK loader_nvml_stub -Wl,-z,relro)

# As go-nvml is built: its references stay unresolved until the program opens NVML globally.
loader_library(plugin_nvml_unresolved steps.c)
target_compile_definitions(loader_plugin_nvml_unresolved PRIVATE OWNER="plugin" LINKED_NVML)
target_link_options(loader_plugin_nvml_unresolved PRIVATE LINKER:-z,lazy)

loader_library(hidden empty.c)
target_link_libraries(loader_hidden PRIVATE loader_plugin_lazy)
set_target_properties(loader_hidden PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/private)

# plugin_plain.so sees the driver only because the library that brought it in links the driver.
loader_library(parent empty.c)
target_link_libraries(loader_parent PRIVATE loader_plugin_plain loader_stub)

loader_library(neighbour neighbour.c)
loader_library(dlsym_neighbour dlsym_neighbour.c)
target_link_options(loader_dlsym_neighbour PRIVATE LINKER:--hash-style=sysv)
loader_library(shim shim.c)
