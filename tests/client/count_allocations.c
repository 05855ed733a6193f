/* Preloaded into a process, counts its allocations in the file that NND_ALLOCATION_COUNTER names.
 */
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

void* __libc_malloc(size_t size);
void* __libc_calloc(size_t count, size_t size);
void* __libc_realloc(void* block, size_t size);
void* __libc_memalign(size_t alignment, size_t size);

static uint64_t before_start;
static uint64_t* counter = &before_start;

__attribute__((constructor)) static void start(void) {
  const char* const path = getenv("NND_ALLOCATION_COUNTER");
  const int fd = path != NULL ? open(path, O_RDWR) : -1;
  counter = mmap(NULL, sizeof *counter, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
  if (counter == MAP_FAILED) abort();
  close(fd);
}

static void* counted(void* block) {
  __atomic_fetch_add(counter, 1, __ATOMIC_RELAXED);
  return block;
}

void* malloc(size_t size) { return counted(__libc_malloc(size)); }
void* calloc(size_t count, size_t size) { return counted(__libc_calloc(count, size)); }
void* realloc(void* block, size_t size) { return counted(__libc_realloc(block, size)); }
void* aligned_alloc(size_t alignment, size_t size) {
  return counted(__libc_memalign(alignment, size));
}
