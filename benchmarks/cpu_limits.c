// Prints this machine's f32 multiply-add peak in GFLOP/s and its read bandwidth in GB/s, on OpenMP's threads.

#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#if defined(__AVX512F__)
#define BYTES 64
#elif defined(__AVX__)
#define BYTES 32
#else
#define BYTES 16
#endif
typedef float Vector __attribute__((vector_size(BYTES)));

enum { kSums = 12, kRounds = 4000000, kTries = 7 };
static const size_t kVectors = (512 << 20) / BYTES;
volatile float sink = 1e-9f;

static double peak(void) {
  const double start = omp_get_wtime();
#pragma omp parallel
  {
    Vector sums[kSums], factor = (Vector){0} + sink;
    for (int i = 0; i < kSums; ++i) sums[i] = factor + (float)i;
    for (int round = 0; round < kRounds; ++round)
#pragma GCC unroll 12
      for (int i = 0; i < kSums; ++i) sums[i] = sums[i] * factor + 1;
    for (int i = 0; i < kSums; ++i) sink += sums[i][0] * 0;
  }
  return 2e-9 * kRounds * kSums * (BYTES / 4) * omp_get_max_threads() / (omp_get_wtime() - start);
}

// Each thread reads four streams, which is faster than one. They do not cross pages at the same time.
static double bandwidth(const Vector* data) {
  const size_t length = kVectors / 4 - 1280 / BYTES;
  const double start = omp_get_wtime();
#pragma omp parallel
  {
    Vector sums[4] = {0};
#pragma omp for
    for (size_t i = 0; i < length; i += 2)
#pragma GCC unroll 4
      for (int stream = 0; stream < 4; ++stream) sums[stream] += data[stream * length + i] + data[stream * length + i + 1];
    sink += (sums[0] + sums[1] + sums[2] + sums[3])[0];
  }
  return 1e-9 * kVectors * BYTES / (omp_get_wtime() - start);
}

int main(void) {
  Vector* data = aligned_alloc(64, kVectors * BYTES);
  memset(data, 1, kVectors * BYTES);
  double flops = 0, bytes = 0;
  for (int i = 0; i < kTries; ++i) {
    const double computed = peak(), read = bandwidth(data);
    if (computed > flops) flops = computed;
    if (read > bytes) bytes = read;
  }
  printf("%.1f %.1f\n", flops, bytes);
}
