/* The baseline: a recursive interpreter of prefix programs on 64-bit words, the design of Poli and
 * Langdon's chapter, with its inputs packed beforehand and a hardware population count. */
#include <stdint.h>

enum { AND, OR, XOR, NOT, IF, FIRST_INPUT };

static const uint8_t *next;
static const uint64_t *inputs;

static uint64_t run(void) {
    uint64_t a, b, c;
    uint8_t op = *next++;
    switch (op) {
    case AND: a = run(); b = run(); return a & b;
    case OR: a = run(); b = run(); return a | b;
    case XOR: a = run(); b = run(); return a ^ b;
    case NOT: return ~run();
    case IF: a = run(); b = run(); c = run(); return (a & b) | (~a & c);
    default: return inputs[op - FIRST_INPUT];
    }
}

/* `cases` has a row for each word: its inputs, then its target. */
void count_errors(const uint8_t *code, const int64_t *starts, int64_t n_programs,
                  const uint64_t *cases, int64_t n_words, int64_t n_inputs, int64_t *errors) {
    for (int64_t p = 0; p < n_programs; p++) {
        int64_t wrong = 0;
        for (int64_t w = 0; w < n_words; w++) {
            next = code + starts[p];
            inputs = cases + w * (n_inputs + 1);
            wrong += __builtin_popcountll(run() ^ inputs[n_inputs]);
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
