file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_executable(tranche ${sources})
target_link_libraries(tranche PRIVATE report config ledger driver base)
set_target_properties(tranche PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
