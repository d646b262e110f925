// What Python cannot measure: the CPU's peak, and how a call's work would spread over many cores.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <time.h>

enum { kCores = 64, kChains = 12 };

static double now(void) {
  struct timespec t;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &t);
  return t.tv_sec + 1e-9 * t.tv_nsec;
}

// Independent chains of multiply-adds on vectors of BYTES. It returns the operations done.
double multiply_add(long rounds) {
  typedef double Vector __attribute__((vector_size(BYTES)));
  Vector sums[kChains] = {0}, half = (Vector){0} + 0.5;
  for (long round = 0; round < rounds; ++round) {
#pragma GCC unroll kChains
    for (int i = 0; i < kChains; ++i) {
      sums[i] = sums[i] * half + half;
      __asm__ volatile("" : "+v"(sums[i]));
    }
  }
  return 2.0 * rounds * kChains * (BYTES / sizeof(double));
}

// Once preloaded, this file runs each parallel loop on one thread, and times its pieces. Each piece
// is booked to the imagined core that is free first.
static double busy[kCores], last;
double inside, spread;

void meanmap_piece_done(void) {
  int first = 0;
  for (int core = 1; core < kCores; ++core) {
    first = busy[core] < busy[first] ? core : first;
  }
  const double end = now();
  busy[first] += end - last;
  last = end;
}

void GOMP_parallel(void (*body)(void*), void* data, unsigned threads, unsigned flags) {
  static __typeof__(GOMP_parallel)* real;
  real = real ? real : dlsym(dlopen("libgomp.so.1", RTLD_LAZY), "GOMP_parallel");
  const double start = last = now();
  real(body, data, 1, flags);
  inside += now() - start;
  double longest = 0;
  for (int core = 0; core < kCores; ++core) {
    longest = busy[core] > longest ? busy[core] : longest;
    busy[core] = 0;
  }
  spread += longest;
}
