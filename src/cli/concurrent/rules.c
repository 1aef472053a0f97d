#include "cli/concurrent/rules.h"

#include "cli/sentence.h"
#include "config/text.h"

bool rules_check_terms(const struct terms *terms, const struct tenant_spec *tenant,
                       struct error *error)
{
    static const size_t kept_by_turns[] = {LIMIT_GUARANTEE, LIMIT_PRIORITY};
    for (size_t i = 0; tenant->concurrent && i < COUNT_OF(kept_by_turns); i++) {
        const char *source = terms->sources[kept_by_turns[i]];
        if (!source || terms->is_default[kept_by_turns[i]] ||
            !limit_is_set(&limit_options[kept_by_turns[i]], &terms->limits))
            continue;
        fail(error, "%s is kept by taking turns, and ", source);
        if (tenant->name[0])
            sentence_add(error, "tenant %s is --concurrent, so it", quote(tenant->name).text);
        else
            sentence_add(error, "a --concurrent tenant");
        sentence_add(error, " takes none with your other concurrent ones; reserve SMs with --sms "
                            "instead, or run without --concurrent");
        return false;
    }
    return true;
}

bool rules_check_entry(const struct terms *terms, bool concurrent, const struct tenant_spec *tenant,
                       struct error *error)
{
    if (concurrent && !tenant->concurrent)
        return fail(error,
                    "--concurrent: tenant %s was started without it, and all that runs in a tenant "
                    "takes turns alike; leave it out, or start a tenant of another name from "
                    "outside that one",
                    quote(tenant->name).text);
    return rules_check_terms(terms, tenant, error);
}
