/* The baseline: an interpreter of prefix programs on 64-bit words, as in Poli and Langdon's chapter,
 * with its inputs packed beforehand and a hardware population count.
 *
 * The chapter's is recursive. This one is over twice as fast: it reads a program backwards, with
 * the top of its stack in a register, and chooses by plain tests, which a CPU predicts better than
 * a switch's indirect jump. */
#include <stdint.h>

enum { AND, OR, XOR, NOT, IF, FIRST_INPUT };

static inline uint64_t run(const uint8_t *start, const uint8_t *end, const uint64_t *inputs,
                           uint64_t *stack) {
    uint64_t top = 0;
#pragma GCC unroll 4
    while (end > start) {
        int64_t op = *--end;
        if (op >= FIRST_INPUT) {
            *++stack = top;
            top = inputs[op - FIRST_INPUT];
        } else if (op == AND) {
            top &= *stack--;
        } else if (op == OR) {
            top |= *stack--;
        } else if (op == XOR) {
            top ^= *stack--;
        } else if (op == NOT) {
            top = ~top;
        } else {
            top = (top & stack[0]) | (~top & stack[-1]);
            stack -= 2;
        }
    }
    return top;
}

/* Program p is code[starts[p]] up to code[starts[p + 1]]. `cases` has a row for each word: its
 * inputs, then its target. */
void count_errors(const uint8_t *code, const int64_t *starts, int64_t n_programs,
                  const uint64_t *cases, int64_t n_words, int64_t n_inputs, int64_t *errors) {
    for (int64_t p = 0; p < n_programs; p++) {
        const uint8_t *start = code + starts[p];
        const uint8_t *end = code + starts[p + 1];
        uint64_t stack[end - start + 1];
        int64_t wrong = 0;
        for (int64_t w = 0; w < n_words; w++) {
            const uint64_t *inputs = cases + w * (n_inputs + 1);
            wrong += __builtin_popcountll(run(start, end, inputs, stack) ^ inputs[n_inputs]);
        }
        errors[p] = wrong;
    }
}

/* The most that one core can do: logic on vector registers, with no memory traffic. Returns the
 * number of bit operations that it did. */
#if defined(__AVX512F__)
#define BYTES 64
#elif defined(__AVX2__)
#define BYTES 32
#else
#define BYTES 16
#endif
#if defined(__aarch64__)
#define REGISTER "+w"
#else
#define REGISTER "+x"
#endif
typedef uint64_t vector __attribute__((vector_size(BYTES)));

#define STEP(v) v ^= mask; __asm__ volatile("" : REGISTER(v));

int64_t peak(int64_t rounds) {
    vector mask = {rounds}, a = {1}, b = {2}, c = {3}, d = {4}, e = {5}, f = {6}, g = {7}, h = {8};
    for (int64_t i = 0; i < rounds; i++) {
        STEP(a) STEP(b) STEP(c) STEP(d) STEP(e) STEP(f) STEP(g) STEP(h)
        STEP(a) STEP(b) STEP(c) STEP(d) STEP(e) STEP(f) STEP(g) STEP(h)
    }
    return rounds * 16 * BYTES * 8;
}
