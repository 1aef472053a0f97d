# Static, so that the program can be copied to a GPU host that has nothing installed.
find_path(JANSSON_INCLUDE_DIR jansson.h)
find_library(JANSSON_ARCHIVE libjansson.a)
if(NOT JANSSON_INCLUDE_DIR OR NOT JANSSON_ARCHIVE)
  message(FATAL_ERROR "jansson's header or static library is missing. "
                      "On Debian or Ubuntu: apt-get install libjansson-dev")
endif()

tranche_layer(report ledger driver base)
target_include_directories(report PRIVATE ${JANSSON_INCLUDE_DIR})
target_link_libraries(report PRIVATE ${JANSSON_ARCHIVE} ${CMAKE_DL_LIBS})
