/* One text as scontrol's answer about a job, as that about a node, as gres.conf, and as a list. */
#include "cluster/slurm/gres.h"
#include "cluster/slurm/words.h"
#include "fuzz.h"

struct listing {
    struct span list;
    int left;
};

static bool expect_listed(const char *name, void *data)
{
    struct listing *listing = data;
    EXPECT(words_list_has(listing->list, name));
    return --listing->left > 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    char *text = fuzz_text(data, bytes);
    struct error error = {""};
    struct shard_holding holding;
    if (fuzz_verdict(gres_read_job(text, "42", "node1", &holding, &error), &error, "scontrol")) {
        EXPECT(holding.gpu_count <= GRES_MOST_GPUS && !holding.gpu_count == !holding.shards);
        for (size_t i = 0; i < holding.gpu_count; i++)
            EXPECT(holding.gpus[i].shards > 0);
    }
    struct node_gres gres;
    if (!fuzz_verdict(gres_read_node(text, &gres, &error), &error, "scontrol"))
        gres = (struct node_gres){.gpus = 2, .shards = 9};
    EXPECT(gres.gpus > 0 && gres.shards > 0);

    /* An input must not choose which of the machine's files is opened. */
    uint32_t total = 0;
    if (!strcasestr(text, "include"))
        fuzz_verdict(
            gres_conf_total(fuzz_file(data, bytes)->path, "node1", &gres, 1, &total, &error),
            &error, "gres.conf");
    struct listing listing = {span_of(text), 8};
    words_expand(listing.list, expect_listed, &listing);
    free(text);
    return 0;
}
