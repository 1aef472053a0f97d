#include "cuda/memory/layout.h"

#include "base/units.h"
#include "cuda/memory/space.h"

enum {
    LONGEST_SIDE = 131072,
    FLAG_LAYERED = 1,
    FLAG_CUBEMAP = 4,
    KNOWN_FLAGS = 0x1ff,
    TILE_WIDTH_BYTES = 64,
    TILE_ROWS = 8,
    MOST_STACKED_TILES = 16
};

/* An element of a compressed format is a square of `side` texels. */
struct format {
    unsigned first, last;
    unsigned channels; /* 0 for any of 1, 2 and 4, when `bytes` is that of each */
    unsigned bytes, side;
};

// clang-format off
static const struct format FORMATS[] = {
    /* Integers and floats. */
    {0x01, 0x01, 0, 1, 1}, {0x02, 0x02, 0, 2, 1}, {0x03, 0x03, 0, 4, 1}, {0x08, 0x08, 0, 1, 1},
    {0x09, 0x09, 0, 2, 1}, {0x0a, 0x0a, 0, 4, 1}, {0x10, 0x10, 0, 2, 1}, {0x20, 0x20, 0, 4, 1},
    /* Normalised integers. */
    {0xc0, 0xc2, 0, 1, 1}, {0xc3, 0xc5, 0, 2, 1}, {0xc6, 0xc8, 0, 1, 1}, {0xc9, 0xcb, 0, 2, 1},
    /* BC1 to BC7. */
    {0x91, 0x92, 4, 8, 4}, {0x93, 0x96, 4, 16, 4}, {0x97, 0x98, 1, 8, 4}, {0x99, 0x9a, 2, 16, 4},
    {0x9b, 0x9c, 3, 16, 4}, {0x9d, 0x9e, 4, 16, 4},
};
// clang-format on

static const struct format *format_of(const CUDA_ARRAY3D_DESCRIPTOR *shape)
{
    unsigned channels = shape->NumChannels;
    bool usual = channels == 1 || channels == 2 || channels == 4;
    for (const struct format *format = FORMATS; format < FORMATS + COUNT_OF(FORMATS); format++) {
        if (shape->Format >= format->first && shape->Format <= format->last)
            return (format->channels ? channels == format->channels : usual) ? format : NULL;
    }
    return NULL;
}

/* Tiles are stacked by a power of two, and a side is padded to whole stacks. */
static uint64_t stacked(uint64_t tiles)
{
    uint64_t stack = 1;
    while (stack < tiles && stack < MOST_STACKED_TILES)
        stack *= 2;
    return round_up(tiles, stack);
}

static size_t side_at(size_t side, unsigned level, unsigned texels)
{
    return side >> level ? round_up(side >> level, texels) / texels : 1;
}

CUresult layout_of(const CUDA_ARRAY3D_DESCRIPTOR *shape, unsigned levels, struct layout *layout)
{
    const unsigned unbacked = CUDA_ARRAY3D_SPARSE | CUDA_ARRAY3D_DEFERRED_MAPPING;
    const struct format *format = shape ? format_of(shape) : NULL;
    if (!format || shape->Width == 0 || shape->Width > LONGEST_SIDE ||
        shape->Height > LONGEST_SIDE || shape->Depth > LONGEST_SIDE || shape->Flags > KNOWN_FLAGS ||
        (shape->Flags & unbacked) == unbacked)
        return CUDA_ERROR_INVALID_VALUE;
    bool layered = shape->Flags & (FLAG_LAYERED | FLAG_CUBEMAP);
    size_t sides = shape->Width | shape->Height | (layered ? 0 : shape->Depth);
    *layout = (struct layout){.element_bytes = (size_t)format->bytes *
                                               (format->channels ? 1 : shape->NumChannels)};
    for (unsigned level = 0; level == 0 || (level < levels && sides >> level); level++) {
        struct extent extent = {side_at(shape->Width, level, format->side) * layout->element_bytes,
                                side_at(shape->Height, level, format->side),
                                side_at(shape->Depth, layered ? 0 : level, 1)};
        uint64_t tile_rows = round_up(extent.rows, TILE_ROWS) / TILE_ROWS;
        uint64_t rows = TILE_ROWS * (layered || !shape->Depth ? stacked(tile_rows) : tile_rows);
        layout->padded_bytes += round_up(extent.width_bytes, TILE_WIDTH_BYTES) * rows *
                                (layered ? extent.layers : stacked(extent.layers));
        if (level == 0)
            layout->extent = extent;
    }
    return CUDA_SUCCESS;
}
