// Fails launches through the runtime API, and prints each result.
#include <cstdio>

namespace sim {
// Volatile loads keep more values alive than it has registers for.
template <int Count> __global__ void __maxnreg__(186) step_medium(volatile float *at)
{
    if (!at)
        return;
    float values[Count];
#pragma unroll
    for (int i = 0; i < Count; i++)
        values[i] = at[i];
#pragma unroll
    for (int i = 0; i < Count; i++)
        at[i] = values[Count - 1 - i];
}
}

__global__ void __launch_bounds__(128) bounded() {}

__global__ void tiled() {}

static void show()
{
    std::printf("%d\n", static_cast<int>(cudaGetLastError()));
}

int main()
{
    sim::step_medium<180><<<1, 300>>>(nullptr);
    show();
    sim::step_medium<180><<<1, 256>>>(nullptr);
    show();
    bounded<<<1, 129>>>();
    show();
    cudaFuncSetAttribute(tiled, cudaFuncAttributeMaxDynamicSharedMemorySize, 1000);
    tiled<<<1, 32, 1001>>>();
    show();
    tiled<<<0, 32>>>();
    show();
    cudaDeviceSynchronize();
}
