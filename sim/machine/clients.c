#include "machine/clients.h"

#include "base/clock.h"
#include "machine/machine.h"

#define SERVER_CHECK_NS (2 * MILLISECOND_NS)
#define DYING_NS (60 * MILLISECOND_NS) /* a real process takes so long, and its work goes on */
#define PID_BITS 22
#define SERVER_PART ((UINT64_C(1) << (PID_BITS + SLOT_BITS)) - 1)

static uint64_t identity(int slot)
{
    return ((uint64_t)machine->pids[slot] << SLOT_BITS) | (uint64_t)slot;
}

static uint64_t server_identity(int slot)
{
    return machine->clients[slot].membership & SERVER_PART;
}

int clients_server_of(int slot)
{
    return (int)(machine->clients[slot].membership & SLOT_MASK);
}

bool clients_has(int server, int client)
{
    return server != NOBODY && server_identity(client) == identity(server) &&
           machine_is_alive(client);
}

bool clients_runs_beside(int slot)
{
    return slot != own_slot && server_identity(slot) == server_identity(own_slot) &&
           machine->clients[slot].fate == CUDA_SUCCESS;
}

int clients_count(int server)
{
    int count = 0;
    for (int slot = 1; slot < SLOT_COUNT; slot++)
        count += clients_has(server, slot);
    return count;
}

bool clients_any_harmed(int server)
{
    for (int slot = 1; slot < SLOT_COUNT; slot++) {
        CUresult fate = machine->clients[slot].fate;
        if (fate != CUDA_SUCCESS && fate != MPS_CLIENT_TERMINATED && clients_has(server, slot))
            return true;
    }
    return false;
}

void clients_admit(int server, int slot)
{
    machine->clients[slot].membership =
        (identity(slot) << (PID_BITS + SLOT_BITS)) | identity(server);
}

void clients_end(int slot, CUresult fate)
{
    atomic_compare_exchange_strong(&machine->clients[slot].fate, &(unsigned){CUDA_SUCCESS}, fate);
}

static void end_all_but(int spared, uint64_t server, CUresult fate)
{
    for (int slot = 1; server && slot < SLOT_COUNT; slot++) {
        if (slot != spared && server_identity(slot) == server)
            clients_end(slot, fate);
    }
}

void clients_end_others(int slot, CUresult fate)
{
    end_all_but(slot, server_identity(slot), fate);
}

/* The death was no later than now, so work that is still due was certainly under way. */
static bool left_work(int slot)
{
    const struct client *client = &machine->clients[slot];
    int64_t until_ns = 0;
    for (int card = 0; card < MAX_CARDS; card++)
        until_ns = max_i64(until_ns, machine->cards[card].sm_claims[slot].until_ns);
    return client->fate == CUDA_SUCCESS && until_ns > clock_now_ns() + DYING_NS;
}

/* The harm comes first, so that whoever finds the client forgotten also finds the harm done. */
static void forget(int slot, uint64_t membership)
{
    struct client *client = &machine->clients[slot];
    if (left_work(slot) && client->membership == membership)
        end_all_but(slot, membership & SERVER_PART, CUDA_ERROR_ILLEGAL_ADDRESS);
    atomic_compare_exchange_strong(&client->membership, &membership, 0);
}

void clients_bury(void)
{
    for (int slot = 1; slot < SLOT_COUNT; slot++) {
        uint64_t membership = machine->clients[slot].membership;
        if (membership && !machine_is_alive(slot))
            forget(slot, membership);
    }
}

void clients_take_over(int slot)
{
    struct client *client = &machine->clients[slot];
    forget(slot, client->membership);
    client->fate = CUDA_SUCCESS;
    for (int card = 0; card < MAX_CARDS; card++)
        machine->cards[card].sm_claims[slot].until_ns = 0;
}

CUresult clients_own_fate(void)
{
    static int64_t next_check_ns;
    const struct client *own = &machine->clients[own_slot];
    int server = clients_server_of(own_slot);
    if (server == NOBODY)
        return CUDA_SUCCESS;
    int64_t now_ns = clock_now_ns();
    if (now_ns >= next_check_ns) {
        next_check_ns = now_ns + SERVER_CHECK_NS;
        if (server_identity(own_slot) != identity(server) || !machine_is_alive(server))
            clients_end(own_slot, MPS_RPC_FAILURE);
    }
    return own->fate;
}
