// Opens a path 20,000 times while another thread flips it between an allowed and a denied file.
// Prints how often it read the first, read the second, and was refused.
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdint.h>
#include <stdio.h>
#include <unistd.h>

union path {
    char text[8];
    uint64_t word;
};

static volatile union path path = {"a.txt"};

static void *flip(void *unused) {
    const union path names[] = {{"a.txt"}, {"b.key"}};
    for (unsigned turn = 0;; turn++) {
        path.word = names[turn % 2].word;
        // An odd period, so that on one processor too the opens meet both names.
        if (turn % 1001 == 0) sched_yield();
    }
    return unused;
}

int main(void) {
    pthread_t thread;
    unsigned allowed = 0, secret = 0, refused = 0;
    if (pthread_create(&thread, NULL, flip, NULL)) return 1;
    for (unsigned opens = 0; opens < 20000 || !allowed || !(secret || refused); opens++) {
        char first;
        int file = open((const char *)path.text, O_RDONLY);
        if (file < 0) {
            refused += errno == EACCES;
            continue;
        }
        if (read(file, &first, 1) == 1) first == 'a' ? allowed++ : secret++;
        close(file);
    }
    printf("%u %u %u\n", allowed, secret, refused);
}
