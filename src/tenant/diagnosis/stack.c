#include "tenant/diagnosis/stack.h"

#include "tenant/diagnosis/words.h"
#include "tenant/memory/limits.h"
#include "tenant/memory/plan.h"

#define N(number) words_number(number).text

static void say_stacks(struct finding *finding, const struct device *device, uint64_t stack_bytes,
                       uint64_t more_bytes)
{
    if (stack_bytes)
        finding_say(finding, "a stack of %s bytes", N(stack_bytes));
    else
        finding_say(finding, "a stack");
    finding_say(finding, " for each of the %s threads that this GPU can hold needs %s more memory",
                N(device->resident_threads), format_bytes(more_bytes).text);
}

bool stack_was_refused(const struct refusal *refusal)
{
    return refusal->request.purpose && strcmp(refusal->request.purpose, LIMITS_FOR_STACKS) == 0;
}

void stack_explain_refusal(struct finding *finding, const struct refusal *refusal,
                           CUfunction function)
{
    const struct request *request = &refusal->request;
    bool for_stacks = stack_was_refused(refusal);
    finding->cause = for_stacks ? CAUSE_STACK_QUOTA : CAUSE_QUOTA;
    finding->is_told = refusal->is_explained && !for_stacks;
    if (for_stacks)
        say_stacks(finding, request->device,
                   plan_kernel_stack_bytes(function, NULL, request->device->ordinal),
                   request->bytes);
    else
        finding_say(finding, "it needs %s%smore memory%s",
                    request->bytes ? format_bytes(request->bytes).text : "",
                    request->bytes ? " " : "", request->purpose ? request->purpose : "");

    const struct account *account = refusal->account;
    finding_say(finding, ", and %s. ", room_describe_holder(account, refusal->held_bytes, "").text);
    /* What the driver keeps for itself differs a little from run to run. */
    uint64_t needed_bytes =
        align_up_u64(refusal->held_bytes + request->bytes + GRACE_BYTES, BLOCK_BYTES);
    if (needed_bytes > account->card_bytes) {
        finding_say(finding, "The whole GPU has only %s, so free some%s.",
                    format_bytes(account->card_bytes).text, for_stacks ? " or use less stack" : "");
        return;
    }
    bool is_own = ledger_spec(&account->presence->ledger).role == ROLE_ORDINARY;
    finding_say(finding, "Tranche's limit is the cause. %s %lluM or more%s.",
                is_own ? "Raise --memory to" : "Ask for a share or ceiling of",
                (unsigned long long)(needed_bytes / MIB_BYTES),
                for_stacks ? ", free some memory, or use less stack" : ", or free some memory");
}

static bool explain_shortage(struct finding *finding, const struct suspect *suspect)
{
    const struct device *device = device_peek(suspect->ordinal);
    uint64_t stack_bytes = suspect->bounds.stack_bytes;
    size_t limit_bytes = 0;
    size_t free_bytes = 0;
    size_t total_bytes = 0;
    if (!device || driver.cuCtxGetLimit(&limit_bytes, CU_LIMIT_STACK_SIZE) != CUDA_SUCCESS ||
        driver.cuMemGetInfo_v2(&free_bytes, &total_bytes) != CUDA_SUCCESS)
        return false;
    uint64_t more_bytes = excess_u64(stack_bytes, limit_bytes) * device->resident_threads;
    if (more_bytes <= free_bytes)
        return false;
    finding->cause = CAUSE_STACK_SHORTAGE;
    say_stacks(finding, device, stack_bytes, more_bytes);
    finding_say(finding, ", and the GPU has %s free. Free some memory, or use less stack.",
                format_bytes(free_bytes).text);
    return true;
}

bool stack_explain(struct finding *finding, const struct suspect *suspect)
{
    uint64_t stack_bytes = suspect->bounds.stack_bytes;
    if (finding->result == CUDA_ERROR_OUT_OF_MEMORY)
        return explain_shortage(finding, suspect);
    if (finding->result != CUDA_ERROR_INVALID_VALUE || stack_bytes <= DEEPEST_STACK_BYTES)
        return false;
    finding->cause = CAUSE_STACK_DEPTH;
    finding_say(finding,
                "each thread needs %s bytes of stack, and CUDA allows no more than %s. Move its "
                "large local arrays to global memory.",
                N(stack_bytes), format_bytes(DEEPEST_STACK_BYTES).text);
    return true;
}
