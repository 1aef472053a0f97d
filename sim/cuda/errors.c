#include "base/units.h"
#include "cuda/call.h"
#include "machine/clients.h"

#define ROW(code, description)   \
    {                            \
        code, #code, description \
    }

#define MPS_ROW(code, description)             \
    {                                          \
        code, "CUDA_ERROR_" #code, description \
    }

static const struct {
    CUresult code;
    const char *name, *description;
} ERRORS[] = {
    ROW(CUDA_SUCCESS, "the call succeeded"),
    ROW(CUDA_ERROR_INVALID_VALUE, "invalid argument"),
    ROW(CUDA_ERROR_OUT_OF_MEMORY, "out of memory"),
    ROW(CUDA_ERROR_NOT_INITIALIZED, "the driver is not initialised"),
    ROW(CUDA_ERROR_DEINITIALIZED, "the driver is shutting down"),
    ROW(CUDA_ERROR_NO_DEVICE, "no device is visible"),
    ROW(CUDA_ERROR_INVALID_DEVICE, "no such device"),
    ROW(CUDA_ERROR_INVALID_IMAGE, "the module image is not valid"),
    ROW(CUDA_ERROR_INVALID_CONTEXT, "no valid context"),
    ROW(CUDA_ERROR_NO_BINARY_FOR_GPU, "the image has no code for this card"),
    ROW(CUDA_ERROR_UNSUPPORTED_LIMIT, "the card has no such limit"),
    ROW(CUDA_ERROR_CONTEXT_ALREADY_IN_USE, "another thread has the context current"),
    ROW(CUDA_ERROR_INVALID_PTX, "the PTX is not valid"),
    ROW(CUDA_ERROR_FILE_NOT_FOUND, "the file cannot be opened"),
    ROW(CUDA_ERROR_SHARED_OBJECT_SYMBOL_NOT_FOUND, "a symbol is missing"),
    ROW(CUDA_ERROR_OPERATING_SYSTEM, "a system call failed"),
    ROW(CUDA_ERROR_INVALID_HANDLE, "no such handle"),
    ROW(CUDA_ERROR_ILLEGAL_STATE, "not allowed in this state"),
    ROW(CUDA_ERROR_NOT_FOUND, "no such name"),
    ROW(CUDA_ERROR_NOT_READY, "the work has not finished"),
    ROW(CUDA_ERROR_ILLEGAL_ADDRESS, "a kernel used a bad address"),
    ROW(CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES, "the launch needs too much"),
    ROW(CUDA_ERROR_CONTEXT_IS_DESTROYED, "the context is destroyed"),
    ROW(CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED, "the memory is already registered"),
    ROW(CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED, "the memory is not registered"),
    ROW(CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE, "the grid does not fit the card"),
    ROW(CUDA_ERROR_NOT_PERMITTED, "not permitted"),
    ROW(CUDA_ERROR_NOT_SUPPORTED, "not supported"),
    MPS_ROW(MPS_CONNECTION_FAILED, "the MPS server cannot be reached"),
    MPS_ROW(MPS_RPC_FAILURE, "the MPS server has failed"),
    MPS_ROW(MPS_SERVER_NOT_READY, "the MPS server is recovering from a fault"),
    MPS_ROW(MPS_MAX_CLIENTS_REACHED, "the MPS server has too many clients"),
    MPS_ROW(MPS_CLIENT_TERMINATED, "the MPS server has ended this client"),
    ROW(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "not allowed during a capture"),
    ROW(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, "an earlier error spoilt the capture"),
    ROW(CUDA_ERROR_STREAM_CAPTURE_MERGE, "this would merge two captures"),
    ROW(CUDA_ERROR_STREAM_CAPTURE_UNMATCHED, "the capture began on another stream"),
    ROW(CUDA_ERROR_STREAM_CAPTURE_UNJOINED, "a forked stream was not joined"),
    ROW(CUDA_ERROR_STREAM_CAPTURE_ISOLATION, "this depends on work outside the capture"),
    ROW(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, "the legacy stream would join a capture"),
    ROW(CUDA_ERROR_CAPTURED_EVENT, "the event belongs to a capture"),
    ROW(CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD, "the capture began on another thread"),
    ROW(CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE, "the graphs differ too much for an update"),
    ROW(CUDA_ERROR_INVALID_CLUSTER_SIZE, "the cluster does not fit"),
    ROW(CUDA_ERROR_INVALID_RESOURCE_TYPE, "no such kind of resource"),
    ROW(CUDA_ERROR_INVALID_RESOURCE_CONFIGURATION, "the resources do not allow this"),
    ROW(CUDA_ERROR_UNKNOWN, "unknown error"),
};

static CUresult find_text(CUresult code, bool name, const char **text)
{
    TRY(ANSWER(text, NULL));
    for (size_t i = 0; i < COUNT_OF(ERRORS); i++) {
        if (ERRORS[i].code == code)
            *text = name ? ERRORS[i].name : ERRORS[i].description;
    }
    return *text ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult error_name(CUresult code, const char **text)
{
    return find_text(code, true, text);
}

CUresult error_description(CUresult code, const char **text)
{
    return find_text(code, false, text);
}
