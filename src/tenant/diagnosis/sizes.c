#include "tenant/diagnosis/sizes.h"

#include "base/units.h"
#include "tenant/diagnosis/journal.h"
#include "tenant/diagnosis/words.h"

#include <stdio.h>

#define N(number) words_number(number).text
#define SHARED_ATTRIBUTE "MaxDynamicSharedMemorySize"
#define NOT_MEMORY " This is not a lack of memory."

enum {
    EXTRA_SIZE = 2, /* the key of the size of the packed arguments */
    MOST_EXTRAS = 16,
    MOST_PARAMETERS = 32764
};

static struct short_text threads_of(const struct shape *shape)
{
    struct short_text out = words_sides(shape->block);
    bool is_flat = shape->block[1] == 1 && shape->block[2] == 1;
    struct short_text count = words_number(shape_volume(shape->block));
    if (!is_flat && shape_volume(shape->block) < UINT16_MAX) {
        struct short_text sides = out;
        (void)snprintf(out.text, sizeof out.text, "%.6s (%.30s)", count.text, sides.text);
    }
    return is_flat ? count : out;
}

static void say_dimensions(struct finding *finding, const struct shape *shape, struct breach breach)
{
    bool of_grid = breach.cause == CAUSE_EMPTY_GRID || breach.cause == CAUSE_GRID_SIDE;
    const char *unit = of_grid ? "blocks" : "threads";
    finding_say(finding, "its %s of %s %s ", of_grid ? "grid" : "block",
                words_sides(of_grid ? shape->grid : shape->block).text, unit);
    if (!breach.asked) {
        finding_say(finding, "is empty. Use at least 1 in each dimension, or skip the launch.");
        return;
    }
    char axis = words_axis(breach.axis);
    finding_say(finding, "has %s in %c, and this GPU allows %s there. Use at most %s %s in %c.",
                N(breach.asked), axis, N(breach.allowed), N(breach.largest), unit, axis);
}

static void say_threads(struct finding *finding, const struct suspect *suspect,
                        struct breach breach)
{
    finding_say(finding, "%s threads a block ", threads_of(&suspect->shape).text);
    if (breach.cause == CAUSE_REGISTERS) {
        finding_say(finding,
                    "at %u registers each need %s registers after rounding, and this GPU allows "
                    "%s. Use at most %s threads, or fewer registers." NOT_MEMORY,
                    suspect->bounds.registers, N(breach.asked), N(breach.allowed),
                    N(breach.largest));
    } else if (breach.cause == CAUSE_LAUNCH_BOUNDS) {
        finding_say(finding,
                    "exceed the launch bounds of %s that it was compiled with. Use at most %s "
                    "threads, or raise its __launch_bounds__." NOT_MEMORY,
                    N(breach.allowed), N(breach.largest));
    } else {
        finding_say(finding, "exceed the %s that this GPU allows. Use at most %s threads%s.",
                    N(breach.allowed), N(breach.largest),
                    breach.largest < breach.allowed ? ", the most for this kernel" : "");
    }
}

static void say_shared(struct finding *finding, const struct suspect *suspect, struct breach breach)
{
    const struct kernel_bounds *bounds = &suspect->bounds;
    finding_say(finding, "it asks for %s bytes of dynamic shared memory a block", N(breach.asked));
    if (bounds->static_shared_bytes)
        finding_say(finding, " beside %s static", N(bounds->static_shared_bytes));
    if (breach.cause == CAUSE_SHARED_SIZE) {
        finding_say(finding, ", and this GPU allows %s in all. Use at most %s bytes",
                    N(breach.allowed), N(breach.largest));
        if (bounds->dynamic_shared_bytes < breach.largest)
            finding_say(finding, ", and opt in to them with its " SHARED_ATTRIBUTE " attribute");
        finding_say(finding, ".");
        return;
    }
    if (breach.cause == CAUSE_SHARED_NOT_OPTED)
        finding_say(finding, ", and may have %s without opting in", N(breach.allowed));
    else
        finding_say(finding, ", and has opted in to only %s", N(breach.allowed));
    finding_say(finding,
                ". Use at most %s bytes, or set its " SHARED_ATTRIBUTE " attribute to %s with "
                "cudaFuncSetAttribute or cuFuncSetAttribute.",
                N(breach.largest), N(breach.asked));
}

static bool say(struct finding *finding, const struct suspect *suspect, struct breach breach)
{
    finding->cause = breach.cause;
    switch (breach.cause) {
    case CAUSE_UNKNOWN:
        return false;
    case CAUSE_BLOCK_THREADS:
    case CAUSE_REGISTERS:
    case CAUSE_LAUNCH_BOUNDS:
        say_threads(finding, suspect, breach);
        return true;
    case CAUSE_SHARED_NOT_OPTED:
    case CAUSE_SHARED_SETTING:
    case CAUSE_SHARED_SIZE:
        say_shared(finding, suspect, breach);
        return true;
    default:
        say_dimensions(finding, &suspect->shape, breach);
        return true;
    }
}

static bool explain_required_block(struct finding *finding, const struct suspect *suspect)
{
    uint32_t required[SHAPE_AXES];
    if (!journal_required_block(suspect->shape.block, required))
        return false;
    finding->cause = CAUSE_REQUIRED_BLOCK;
    finding_say(finding,
                "its block of %s threads is not the one that it was compiled for. Use a block of "
                "%s.",
                words_sides(suspect->shape.block).text, words_sides(required).text);
    return true;
}

static size_t given_argument_bytes(void *const *extra)
{
    for (int i = 0; extra && i < MOST_EXTRAS && extra[i]; i += 2) {
        if ((uintptr_t)extra[i] == EXTRA_SIZE && extra[i + 1])
            return *(const size_t *)extra[i + 1];
    }
    return 0;
}

static bool explain_arguments(struct finding *finding, const struct suspect *suspect)
{
    size_t given_bytes = given_argument_bytes(suspect->extra);
    size_t offset = 0;
    size_t bytes = 0;
    size_t taken_bytes = 0;
    if (!given_bytes || !driver.cuFuncGetParamInfo)
        return false;
    for (size_t i = 0; i < MOST_PARAMETERS; i++) {
        if (driver.cuFuncGetParamInfo(suspect->function, i, &offset, &bytes) != CUDA_SUCCESS)
            break;
        taken_bytes = max_u64(taken_bytes, offset + bytes);
    }
    if (!taken_bytes || given_bytes <= taken_bytes)
        return false;
    finding->cause = CAUSE_ARGUMENTS;
    finding_say(finding,
                "it was given %s bytes of arguments, and takes %s. Pass those that its signature "
                "names." NOT_MEMORY,
                N(given_bytes), N(taken_bytes));
    return true;
}

/* Within this, a block has room whatever its kernel's attribute says. */
static bool needs_opting_in(const struct suspect *suspect)
{
    return (uint64_t)suspect->shape.shared_bytes + suspect->bounds.static_shared_bytes >
           suspect->card.shared_bytes;
}

/* The driver checks registers last. For a cooperative grid, and for a graph that it checks again,
 * it has one code for all that leaves no room for a block. */
bool sizes_explain(struct finding *finding, const struct suspect *suspect)
{
    const struct shape *shape = &suspect->shape;
    struct breach block = {0};
    if (suspect->knows_block)
        block = shape_check_block(shape, &suspect->card, &suspect->bounds);
    struct breach shared = shape_check_shared(shape, &suspect->card, &suspect->bounds);

    switch (finding->result) {
    case CUDA_ERROR_INVALID_VALUE:
        return say(finding, suspect, shape_check_grid(shape, &suspect->card)) ||
               (block.cause != CAUSE_REGISTERS && say(finding, suspect, block)) ||
               say(finding, suspect, shared) || explain_required_block(finding, suspect);
    case CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES:
        return say(finding, suspect, block) || explain_arguments(finding, suspect) ||
               (needs_opting_in(suspect) && say(finding, suspect, shared));
    case CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE:
        return shape->cooperative &&
               (say(finding, suspect, block) || say(finding, suspect, shared));
    default:
        return false;
    }
}
