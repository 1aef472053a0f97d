#include "tenant/diagnosis/loads.h"

#include "base/log.h"
#include "base/symbol.h"
#include "tenant/diagnosis/notes.h"
#include "tenant/diagnosis/suspect.h"
#include "tenant/memory/variables.h"

#include <errno.h>

static bool may_be_foreign(CUresult result)
{
    return result == CUDA_ERROR_NO_BINARY_FOR_GPU || result == CUDA_ERROR_INVALID_PTX ||
           result == CUDA_ERROR_INVALID_IMAGE || result == CUDA_ERROR_UNSUPPORTED_PTX_VERSION;
}

/* Of the current GPU, or of the only one; 0 otherwise. */
static unsigned architecture(void)
{
    CUdevice ordinal = 0;
    int count = 0;
    if (driver.cuCtxGetDevice(&ordinal) != CUDA_SUCCESS &&
        (driver.cuDeviceGetCount(&count) != CUDA_SUCCESS || count != 1))
        return 0;
    return (10 * suspect_card_value(ordinal, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)) +
           suspect_card_value(ordinal, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
}

static void say_targets(struct finding *finding, const struct targets *targets)
{
    for (int i = 0; i < targets->count; i++) {
        const struct target *target = &targets->list[i];
        const char *last_gap = i + 1 == targets->count ? " and " : ", ";
        finding_say(finding, "%s%s_%u%s", i ? last_gap : "", target->is_ptx ? "compute" : "sm",
                    target->architecture, target->is_specific ? "a" : "");
    }
}

/* Only CUDA_ERROR_NO_BINARY_FOR_GPU says as much by itself. Bad PTX has many causes. */
static bool explain(struct finding *finding, const struct targets *targets)
{
    unsigned own = architecture();
    bool is_foreign = own && targets->count && !targets_run_on(targets, own);
    if (is_foreign) {
        finding_say(finding, "it was built for ");
        say_targets(finding, targets);
        finding_say(finding, ", and this GPU is sm_%u. ", own);
    } else if (finding->result == CUDA_ERROR_UNSUPPORTED_PTX_VERSION) {
        finding_say(finding, "its PTX is from a newer toolkit than this driver can compile. Update "
                             "the driver, or use an older toolkit. ");
    } else if (finding->result == CUDA_ERROR_NO_BINARY_FOR_GPU) {
        finding_say(finding, "it was built for another architecture than this GPU's. ");
    } else {
        return false;
    }
    finding->cause = CAUSE_ARCHITECTURE;
    if (own)
        finding_say(finding, "Build it for sm_%u, as with nvcc -arch=sm_%u.", own, own);
    else
        finding_say(finding, "Build it for this GPU, as with nvcc -arch=native.");
    return true;
}

static CUlibrary library_of(CUkernel kernel)
{
    CUlibrary library = NULL;
    bool found = kernel && driver.cuKernelGetLibrary &&
                 driver.cuKernelGetLibrary(&library, kernel) == CUDA_SUCCESS;
    return found ? library : NULL;
}

bool loads_explain(struct finding *finding, CUfunction function)
{
    if (!may_be_foreign(finding->result))
        return false;
    struct targets targets = notes_targets(library_of((CUkernel)function));
    return explain(finding, &targets);
}

/* Loading eagerly, the runtime offers the driver all of a program's code, and minds a refusal only
 * if that code is ever used. */
static bool is_mere_offer(const struct intake *intake)
{
    return intake->is_preserved && variables_load_eagerly();
}

__attribute__((cold, noinline)) static void diagnose(const struct intake *intake, CUresult result)
{
    int saved_errno = errno;
    struct finding finding;
    finding_begin(&finding, result, "failed to load: ");
    struct targets targets;
    CUlibrary library = NULL;
    if (intake->kind == INTAKE_LOOKUP) {
        library = intake->library ? intake->library : library_of(intake->kernel);
        targets = notes_targets(library);
        finding_name(&finding, intake->name);
        notes_name(&finding, intake->kernel);
    } else {
        targets = image_targets((struct image_source){intake->image, intake->path, false});
        finding_name(&finding, intake->path);
    }
    if (!is_mere_offer(intake) && explain(&finding, &targets)) {
        /* NCCL looks up its kernels for every GPU, to learn which it can use. */
        if (notes_has_sibling_for(library, architecture()))
            log_line(LOG_INFO, "%s %s", symbol_show(finding.text.kernel, NULL).text,
                     finding.text.reason);
        else
            finding_announce(&finding, "GPU code");
    }
    errno = saved_errno;
}

void loads_review(const struct intake *intake, CUresult result)
{
    bool loads = intake->kind == INTAKE_MODULE || intake->kind == INTAKE_LIBRARY;
    if (result != CUDA_SUCCESS) {
        if (may_be_foreign(result) && (loads || intake->kind == INTAKE_LOOKUP))
            diagnose(intake, result);
    } else if (intake->kind == INTAKE_LIBRARY) {
        notes_add_library(*intake->made.library,
                          (struct image_source){intake->image, intake->path, intake->is_preserved});
    } else if (intake->kind == INTAKE_LOOKUP && intake->made.function && intake->kernel) {
        notes_copy_name(*intake->made.function, intake->kernel);
    } else if (intake->kind == INTAKE_LOOKUP && intake->made.function) {
        notes_add_name(*intake->made.function, intake->name);
    }
}

CUresult loads_get_kernel(cuLibraryGetKernel_fn real, CUkernel *kernel, CUlibrary library,
                          const char *name)
{
    CUresult result = real(kernel, library, name);
    if (result == CUDA_SUCCESS) {
        notes_add_name(*kernel, name);
    } else {
        struct intake lookup = intake_in_library(library, name);
        loads_review(&lookup, result);
    }
    return result;
}
