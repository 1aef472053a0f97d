/* A treap whose priorities are hashes of the addresses. */
#include "cuda/ranges.h"

#include "base/map.h"
#include "engine/storage.h"

#include <stdlib.h>

struct range_node {
    struct range range;
    struct range_node *left, *right;
    uint64_t low, high, widest_gap; /* of the subtree */
};

static uint64_t end_of(const struct range_node *node)
{
    return node->range.start + node->range.bytes;
}

static uint64_t larger(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

static struct range_node *summarise(struct range_node *node)
{
    const struct range_node *left = node->left;
    const struct range_node *right = node->right;
    node->low = left ? left->low : node->range.start;
    node->high = right ? right->high : end_of(node);
    node->widest_gap = larger(left ? larger(left->widest_gap, node->range.start - left->high) : 0,
                              right ? larger(right->widest_gap, right->low - end_of(node)) : 0);
    return node;
}

static struct range_node *join(struct range_node *lower, struct range_node *upper)
{
    if (!lower || !upper)
        return lower ? lower : upper;
    if (hash_u64(lower->range.start) > hash_u64(upper->range.start)) {
        lower->right = join(lower->right, upper);
        return summarise(lower);
    }
    upper->left = join(lower, upper->left);
    return summarise(upper);
}

static void split(struct range_node *node, uint64_t start, struct range_node **lower,
                  struct range_node **upper)
{
    if (!node) {
        *lower = *upper = NULL;
    } else if (node->range.start < start) {
        split(node->right, start, &node->right, upper);
        *lower = summarise(node);
    } else {
        split(node->left, start, lower, &node->left);
        *upper = summarise(node);
    }
}

void ranges_add(struct ranges *ranges, struct range range)
{
    struct range_node *node = must_allocate(sizeof *node);
    struct range_node *lower = NULL;
    struct range_node *upper = NULL;
    node->range = range;
    split(ranges->root, range.start, &lower, &upper);
    ranges->root = join(join(lower, summarise(node)), upper);
}

static struct range_node *without(struct range_node *node, uint64_t start)
{
    if (node->range.start == start) {
        struct range_node *rest = join(node->left, node->right);
        free(node);
        return rest;
    }
    struct range_node **side = start < node->range.start ? &node->left : &node->right;
    *side = without(*side, start);
    return summarise(node);
}

void ranges_remove(struct ranges *ranges, uint64_t start)
{
    ranges->root = without(ranges->root, start);
}

const struct range *ranges_next(const struct ranges *ranges, uint64_t address)
{
    const struct range *found = NULL;
    for (const struct range_node *node = ranges->root; node;) {
        if (end_of(node) > address) {
            found = &node->range;
            node = node->left;
        } else {
            node = node->right;
        }
    }
    return found;
}

void *ranges_find(const struct ranges *ranges, uint64_t start, uint64_t bytes)
{
    const struct range *range = ranges_next(ranges, start);
    return range && (range->start <= start || range->start - start < bytes) ? range->owner : NULL;
}

uint64_t ranges_first_gap(const struct ranges *ranges, uint64_t low, uint64_t bytes)
{
    for (const struct range_node *node = ranges->root; node && node->low - low < bytes;) {
        const struct range_node *left = node->left;
        if (left && left->widest_gap >= bytes) {
            node = left;
        } else if (left && node->range.start - left->high >= bytes) {
            return left->high;
        } else {
            low = end_of(node);
            node = node->right;
        }
    }
    return low;
}

static void consider_gap(struct range *best, uint64_t start, uint64_t end, uint64_t bytes)
{
    if (end - start >= bytes && end - start < best->bytes)
        *best = (struct range){start, end - start, NULL};
}

static void search_gaps(const struct range_node *node, uint64_t bytes, struct range *best)
{
    if (!node || node->widest_gap < bytes || best->bytes == bytes)
        return;
    search_gaps(node->left, bytes, best);
    if (node->left)
        consider_gap(best, node->left->high, node->range.start, bytes);
    if (node->right)
        consider_gap(best, end_of(node), node->right->low, bytes);
    search_gaps(node->right, bytes, best);
}

uint64_t ranges_smallest_gap(const struct ranges *ranges, uint64_t low, uint64_t bytes)
{
    if (!ranges->root)
        return low;
    struct range best = {ranges->root->high, UINT64_MAX, NULL};
    consider_gap(&best, low, ranges->root->low, bytes);
    search_gaps(ranges->root, bytes, &best);
    return best.start;
}
