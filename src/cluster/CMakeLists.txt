find_program(PROTOC_C protoc-c)
if(NOT PROTOC_C)
  message(FATAL_ERROR "protoc-c is missing. On Debian or Ubuntu: apt-get install protobuf-c-compiler")
endif()

# The kubelet's messages. Outside src/, so that the linters pass over the generated headers.
set(generated ${PROJECT_BINARY_DIR}/generated)
set(proto ${CMAKE_CURRENT_SOURCE_DIR}/kubelet/kubelet.proto)
file(MAKE_DIRECTORY ${generated})
add_custom_command(
  OUTPUT ${generated}/kubelet.pb-c.c ${generated}/kubelet.pb-c.h
  COMMAND ${PROTOC_C} --c_out=${generated} -I${CMAKE_CURRENT_SOURCE_DIR}/kubelet ${proto}
  DEPENDS ${proto}
  VERBATIM)
add_library(kubelet_messages STATIC ${generated}/kubelet.pb-c.c)
target_include_directories(kubelet_messages SYSTEM PUBLIC ${generated})
tranche_link_static(kubelet_messages libprotobuf-c-dev protobuf-c/protobuf-c.h protobuf-c)

tranche_layer(cluster report config ledger driver base kubelet_messages)
tranche_link_static(cluster libnghttp2-dev nghttp2/nghttp2.h nghttp2)
tranche_link_static(cluster libprotobuf-c-dev protobuf-c/protobuf-c.h protobuf-c)
tranche_link_static(cluster libevent-dev event2/http.h event_core)
tranche_link_static(cluster libjansson-dev jansson.h jansson)
