/* The libraries that discovery.c opens in place of NVIDIA's have no code, only dependencies. */
typedef int front_needs_a_declaration;
