tranche_layer(report ledger driver base)
tranche_link_static(report libjansson-dev jansson.h jansson)
target_link_libraries(report PRIVATE m Threads::Threads ${CMAKE_DL_LIBS})

# Only the demangler is taken from the C++ runtime.
execute_process(COMMAND ${CMAKE_C_COMPILER} -print-file-name=libsupc++.a
                OUTPUT_VARIABLE cxx_runtime OUTPUT_STRIP_TRAILING_WHITESPACE)
if(NOT IS_ABSOLUTE "${cxx_runtime}")
  message(FATAL_ERROR "libsupc++.a is missing. On Debian or Ubuntu: apt-get install g++")
endif()
target_link_libraries(report PRIVATE ${cxx_runtime})

file(GLOB page_parts CONFIGURE_DEPENDS plot/page/*.html plot/page/*.css plot/page/*.js)
add_custom_command(
  OUTPUT page_template.c
  COMMAND ${CMAKE_COMMAND} -DOUTPUT=page_template.c -P ${CMAKE_CURRENT_SOURCE_DIR}/plot/page/embed.cmake
  DEPENDS plot/page/embed.cmake ${page_parts})
target_sources(report PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/page_template.c)
