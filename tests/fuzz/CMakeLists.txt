# These need clang, and are built only by scripts/fuzz.sh. Other builds know them for the linter.
file(GLOB support CONFIGURE_DEPENDS support/*.c ${PROJECT_SOURCE_DIR}/src/cluster/grpc/*.c
     ${PROJECT_SOURCE_DIR}/src/cluster/slurm/gres*.c ${PROJECT_SOURCE_DIR}/src/cluster/slurm/words.c)
add_library(fuzz_support STATIC EXCLUDE_FROM_ALL ${support})
target_include_directories(fuzz_support PUBLIC support)
target_link_libraries(fuzz_support PUBLIC report config kubelet_messages nghttp2 event_core)

add_custom_target(fuzzers)
file(GLOB sources CONFIGURE_DEPENDS targets/*.c)
foreach(source IN LISTS sources)
  get_filename_component(name ${source} NAME_WE)
  add_executable(fuzz_${name} EXCLUDE_FROM_ALL ${source})
  target_link_libraries(fuzz_${name} PRIVATE fuzz_support)
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  add_dependencies(fuzzers fuzz_${name})
endforeach()

target_link_options(fuzz_counters PRIVATE -Wl,--wrap=catalogue_nearest)
target_link_options(fuzz_ledger PRIVATE -Wl,--wrap=nvml_list_cards_in_use,--wrap=ledger_visit_removed)
