// Says which vector instructions this processor and its operating system offer: 1 for yes, 0 for no.
void vector_extensions(int* avx2, int* avx512) {
#ifdef __x86_64__
  *avx2 = __builtin_cpu_supports("avx2") != 0;
  *avx512 = __builtin_cpu_supports("avx512f") != 0;
#else
  *avx2 = *avx512 = 0;
#endif
}
