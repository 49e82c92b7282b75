#pragma once

namespace bennu {

#if defined(__x86_64__)
template <class Loop>
[[gnu::target("avx2"), gnu::flatten]] auto run_with_avx2(Loop loop) {
  return loop();
}
#endif

// Runs a loop in the widest vector instructions that this processor has; the results are the same in all of them.
// The loop should capture by value, or the compiler must assume that its stores change what it captured.
template <class Loop>
auto vectorised(Loop loop) {
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx2")) return run_with_avx2(loop);
#endif
  return loop();
}

}  // namespace bennu
