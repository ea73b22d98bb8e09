"""What the kernels stand on: the CPU table, compile-time types, the compiler and the threads."""
