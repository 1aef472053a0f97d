/* Calls that load code or make streams, and so take memory without a size. The table in
 * driver/hooks.h describes each with one of these functions. */
#ifndef TRANCHE_TENANT_MEMORY_INTAKE_H
#define TRANCHE_TENANT_MEMORY_INTAKE_H

#include "tenant/memory/measure.h"

struct intake {
    enum intake_kind {
        INTAKE_NONE,
        INTAKE_MODULE,
        INTAKE_LIBRARY,
        INTAKE_STREAM,
        INTAKE_LOOKUP, /* it loads lazily the first time, which cannot be undone */
        INTAKE_UNLOAD
    } kind;
    union {
        CUmodule *module;
        CUlibrary *library;
        CUstream *stream;
        CUfunction *function; /* or NULL */
    } made;
    const void *handle; /* a module that is unloaded or, with `name`, what is looked up */
    const char *name;
    const void *image; /* or `path`: what is loaded */
    const char *path;
    bool is_preserved; /* the image stays until the library is unloaded */
    CUlibrary library; /* or `kernel`: whose variables a lookup may take */
    CUkernel kernel;

    uint64_t variable_bytes;
    uint64_t key;
    unsigned epoch;
    struct measure measure;
    struct measure *elsewhere; /* on the other devices, whose contexts a library is in too */
    int elsewhere_count;
};

static inline struct intake intake_module(CUmodule *module, const void *image, const char *path)
{
    return (struct intake){.kind = module ? INTAKE_MODULE : INTAKE_NONE,
                           .made.module = module,
                           .image = image,
                           .path = path};
}

static inline struct intake intake_library(CUlibrary *library, const void *image, const char *path)
{
    return (struct intake){.kind = library ? INTAKE_LIBRARY : INTAKE_NONE,
                           .made.library = library,
                           .image = image,
                           .path = path};
}

static inline struct intake intake_with_options(struct intake intake,
                                                const CUlibraryOption *options, void *const *values,
                                                unsigned count)
{
    for (unsigned i = 0; options && values && i < count; i++)
        intake.is_preserved |= options[i] == CU_LIBRARY_BINARY_IS_PRESERVED && values[i];
    return intake;
}

static inline struct intake intake_stream(CUstream *stream)
{
    return (struct intake){.kind = stream ? INTAKE_STREAM : INTAKE_NONE, .made.stream = stream};
}

static inline struct intake intake_lookup(const void *handle, const char *name)
{
    return (struct intake){
        .kind = handle && name ? INTAKE_LOOKUP : INTAKE_NONE, .handle = handle, .name = name};
}

static inline struct intake intake_in_library(CUlibrary library, const char *name)
{
    struct intake intake = intake_lookup(library, name);
    intake.library = library;
    return intake;
}

static inline struct intake intake_function(CUfunction *function, const void *handle,
                                            const char *name)
{
    struct intake intake = intake_lookup(handle, name);
    intake.made.function = function;
    return intake;
}

static inline struct intake intake_kernel(CUfunction *function, CUkernel kernel)
{
    struct intake intake = intake_function(function, kernel, "");
    intake.kernel = kernel;
    return intake;
}

static inline struct intake intake_unload_module(CUmodule module)
{
    return (struct intake){.kind = INTAKE_UNLOAD, .handle = module};
}

static inline struct intake intake_unload_library(CUlibrary library)
{
    return (struct intake){.kind = INTAKE_UNLOAD, .library = library};
}

/* After an error the call is refused, and intake_end is not called. */
CUresult intake_begin(struct intake *intake);
CUresult intake_end(struct intake *intake, CUresult result);

CUresult intake_destroy_stream(cuStreamDestroy_v2_fn real, CUstream stream);

#endif
