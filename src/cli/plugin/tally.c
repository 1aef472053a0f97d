#include "cli/plugin/tally.h"

#include "base/clock.h"
#include "cluster/kubelet/pods.h"
#include "cluster/timer.h"

#define PATIENCE_NS (10 * SECOND_NS)

static void on_list(ProtobufCMessage *answer, const struct error *cause, void *data)
{
    struct tally *tally = data;
    struct error error;
    tally->call = NULL;
    trouble_note(&tally->listing, answer ? NULL : cause);
    bool done =
        book_reconcile(&tally->node->book, (Kubelet__PodList *)answer, tally->asked_ns, &error);
    trouble_note(&tally->filing, done ? NULL : &error);
    message_free(answer);
}

static void on_clock(evutil_socket_t fd, short what, void *data)
{
    (void)fd, (void)what;
    struct tally *tally = data;
    const struct node *node = tally->node;
    if (tally->call || !node->inventory.count)
        return;
    struct grpc_question question = pods_question(node->settings->pods_socket, PATIENCE_NS);
    struct error error;
    question.done = on_list;
    question.data = tally;
    tally->asked_ns = clock_now_ns();
    if (!(tally->call = grpc_call_start(node->base, &question, &error)))
        on_list(NULL, &error, tally);
}

bool tally_start(struct tally *tally, struct node *node)
{
    tally->node = node;
    tally->listing.effect = "ended pods' shares stay until their units are used again";
    tally->listing.recovery = "the kubelet lists its pods again";
    tally->filing.effect = "the shares' files are not up to date";
    tally->filing.recovery = "the shares' files are up to date again";
    return (tally->clock = timer_every(node->base, node->settings->interval_ns, on_clock, tally));
}

void tally_stop(struct tally *tally)
{
    grpc_call_cancel(tally->call);
    timer_free(tally->clock);
}
