/* The machine's GPUs, from NVML, as they are outside any tenant. For the program only. */
#ifndef TRANCHE_DRIVER_NVML_H
#define TRANCHE_DRIVER_NVML_H

#include "base/error.h"
#include "base/format.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    NVML_MOST_CARDS = 64,    /* with their MIG instances */
    NVML_MOST_INSTANCES = 8, /* of one card */
    NVML_TEXT_BYTES = 96
};

enum mig_mode {
    MIG_UNKNOWN, /* also of an instance */
    MIG_UNSUPPORTED,
    MIG_OFF,
    MIG_ON /* programs run on its instances, and nothing can be promised of the card itself */
};

/* What NVML calls a MIG device: a compute instance, in a GPU instance that holds the memory. All
 * zeros for a card. */
struct instance {
    bool exists;
    unsigned index; /* on its card, as `nvidia-smi -L` has it */
    unsigned gpu_instance_id;
    unsigned compute_instance_id;
    unsigned dcgm_id; /* the GPU instance's number in the machine */
    unsigned sms;     /* 0 when unknown */
    char profile[32]; /* the GPU instance's, such as "3g.40gb" */
};

/* A card, or a MIG instance of one. Text that NVML would not give is empty. */
struct card {
    unsigned index; /* NVML's; an instance has its card's. For people, see card_label */
    unsigned place; /* in its list */
    enum mig_mode mig;
    struct instance instance;
    char uuid[NVML_TEXT_BYTES];
    char name[NVML_TEXT_BYTES];
    uint64_t total_bytes;  /* 0 when the memory figures are unknown */
    uint64_t usable_bytes; /* less what the driver reserves: an estimate of CUDA's total */
    uint64_t used_bytes;
    size_t sharer_count; /* the other instances in its GPU instance, whose memory is the same */
    unsigned char sharer_uuids[NVML_MOST_INSTANCES - 1][16];
};

/* In NVML's order, each card followed by its instances. */
struct card_list {
    size_t count;
    struct card cards[NVML_MOST_CARDS]; /* cards[i].place == i */
};

/* "0", or "0:1" for an instance, as --gpu takes it. */
struct short_text gpu_label(unsigned index, const struct instance *instance);

static inline struct short_text card_label(const struct card *card)
{
    return gpu_label(card->index, &card->instance);
}

/* The card itself, or the one that an instance of the list is part of. */
static inline const struct card *card_parent(const struct card *card)
{
    while (card->instance.exists)
        card--;
    return card;
}

static inline bool card_has_instances(const struct card_list *list, const struct card *card)
{
    return card->mig == MIG_ON && card->place + 1 < list->count && card[1].instance.exists;
}

/* Starts NVML, reads every card and stops it again, so that nothing of it outlives an exec. On
 * failure the list is empty. */
bool nvml_list_cards(struct card_list *list, struct error *error);

#define NVML_UNKNOWN_BYTES UINT64_MAX

struct card_process {
    uint32_t pid; /* as NVML numbers it, which in a container may be as the host does */
    uint64_t used_bytes;
    bool is_mps_client;
};

/* A card's compute and graphics processes and MPS clients, each once. */
struct process_list {
    bool known;
    size_t count;
    struct card_process *entries;
};

/* The same, and also each one's processes, by its place. The caller zeroes the NVML_MOST_CARDS
 * lists, and frees their entries. */
bool nvml_list_cards_in_use(struct card_list *list, struct process_list *processes,
                            struct error *error);

/* After a listing that failed, whether the machine has NVML at all. */
bool nvml_is_loaded(void);

#endif
