/* Runs .tflite and .onnx models from C, and from whatever can call C. Link with -lnnd.
 *
 * A function that can fail returns NULL on success, and otherwise an error that the caller frees.
 * After an error, every object is as usable as before. A null pointer is an error, never a crash,
 * and freeing NULL does nothing. Objects may be freed in any order.
 *
 * Any thread may use a model or a memory. Options and runners serve one thread at a time, except
 * for nnd_runner_cancel. nnd/runner.h says what happens at a fork. */
#ifndef NND_C_API_H
#define NND_C_API_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* NOLINTBEGIN */

typedef struct nnd_error nnd_error;
typedef struct nnd_options nnd_options;
typedef struct nnd_model nnd_model;
typedef struct nnd_runner nnd_runner;
typedef struct nnd_memory nnd_memory;

/* The codes of errors. Later releases may add more. */
enum {
  NND_OUT_OF_MEMORY = 1,
  NND_UNEXPECTED_NULL = 3,
  NND_BAD_DATA = 4,
  NND_OP_FAILED = 5,
  NND_BAD_STATE = 6,
  NND_UNMAPPABLE = 7,
  NND_OUTPUT_INSUFFICIENT_SIZE = 8,
  NND_UNAVAILABLE_DEVICE = 9,
  NND_MISSED_DEADLINE_TRANSIENT = 10,
  NND_MISSED_DEADLINE_PERSISTENT = 11,
  NND_RESOURCE_EXHAUSTED_TRANSIENT = 12,
  NND_RESOURCE_EXHAUSTED_PERSISTENT = 13,
  NND_DEAD_OBJECT = 14,
  NND_CANCELLED = 100,
  NND_PERMISSION_DENIED = 101,
  NND_UNSUPPORTED = 102
};

/* Element types. */
enum {
  NND_BOOL = 0,
  NND_INT8 = 1,
  NND_INT16 = 2,
  NND_INT32 = 3,
  NND_INT64 = 4,
  NND_UINT8 = 5,
  NND_UINT16 = 6,
  NND_UINT32 = 7,
  NND_UINT64 = 8,
  NND_FLOAT16 = 9,
  NND_FLOAT32 = 10,
  NND_FLOAT64 = 11
};

enum { NND_PRIORITY_LOW = 90, NND_PRIORITY_MEDIUM = 100, NND_PRIORITY_HIGH = 110 };

/* NND_OPEN is a rank or a dimension that is not fixed. */
enum { NND_MAX_RANK = 10, NND_OPEN = -1 };

typedef struct nnd_shape {
  int32_t rank;
  int64_t dims[NND_MAX_RANK];
} nnd_shape;

/* An input or output. `name` lives as long as the model. */
typedef struct nnd_port {
  const char* name;
  int32_t type;
  nnd_shape shape;
  float scale; /* 0, unless real values are scale * (stored - zero_point). */
  int32_t zero_point;
} nnd_port;

/* A tensor in C order. */
typedef struct nnd_array {
  int32_t type;
  nnd_shape shape;
  const void* data;
  size_t size_bytes;
} nnd_array;

/* 0, and "", for NULL. The message names the cause, and lives as long as the error. */
int32_t nnd_error_code(const nnd_error* error);
const char* nnd_error_message(const nnd_error* error);
void nnd_error_free(nnd_error* error);

/* 0 for a value that is not a type. */
size_t nnd_element_bytes(int32_t type);

nnd_error* nnd_options_create(nnd_options** options);
/* If any devices are named, no others are used. */
nnd_error* nnd_options_add_device(nnd_options* options, const char* name);
/* Caps the CPU threads of one run; 0 leaves it to the daemon. */
nnd_error* nnd_options_set_threads(nnd_options* options, uint32_t threads);
nnd_error* nnd_options_set_priority(nnd_options* options, int32_t priority);
/* The TFLite signature to run. */
nnd_error* nnd_options_set_signature(nnd_options* options, const char* name);
/* Replaces the shape that the file gives an input. "" names a model's only input. */
nnd_error* nnd_options_set_input_shape(nnd_options* options, const char* name,
                                       const nnd_shape* shape);
/* Feeds outputs back to inputs, as the model's state. A '*' in both names stands for the same text.
 * NULL for both is "past_key_values.*" and "present.*". */
nnd_error* nnd_options_tie_state(nnd_options* options, const char* inputs, const char* outputs);
void nnd_options_free(nnd_options* options);

/* These block until the model is compiled, and read nothing after that. `options` may be NULL. */
nnd_error* nnd_model_load(const char* path, const nnd_options* options, nnd_model** model);
nnd_error* nnd_model_from_bytes(const void* data, size_t size_bytes, const nnd_options* options,
                                nnd_model** model);
/* 0 for NULL. */
size_t nnd_model_input_count(const nnd_model* model);
size_t nnd_model_output_count(const nnd_model* model);
nnd_error* nnd_model_input(const nnd_model* model, size_t index, nnd_port* port);
nnd_error* nnd_model_output(const nnd_model* model, size_t index, nnd_port* port);
nnd_error* nnd_model_input_index(const nnd_model* model, const char* name, size_t* index);
nnd_error* nnd_model_output_index(const nnd_model* model, const char* name, size_t* index);
/* The value lives as long as the model, and is followed by a zero byte. */
nnd_error* nnd_model_metadata(const nnd_model* model, const char* key, const char** value,
                              size_t* size_bytes);
void nnd_model_free(nnd_model* model);

/* Zeroed memory that devices read and write in place. */
nnd_error* nnd_memory_allocate(uint64_t size_bytes, nnd_memory** memory);
/* Maps a duplicate of `fd`. A dma-buf, or a memfd that allows sealing, is used in place. */
nnd_error* nnd_memory_from_fd(int fd, uint64_t offset, uint64_t size_bytes, int writable,
                              nnd_memory** memory);
/* NULL for NULL. */
void* nnd_memory_data(const nnd_memory* memory);
void nnd_memory_free(nnd_memory* memory);

/* A runner holds one set of a model's inputs, outputs and state. */
nnd_error* nnd_runner_create(const nnd_model* model, nnd_runner** runner);
/* Copies the array, which serves every run until it is replaced. What its shape leaves open is
 * taken from the port. */
nnd_error* nnd_runner_set_input(nnd_runner* runner, size_t index, const nnd_array* array);
/* Each run reads the input from `memory`. `shape` may be NULL if the port's is fixed. */
nnd_error* nnd_runner_set_input_memory(nnd_runner* runner, size_t index, const nnd_memory* memory,
                                       uint64_t offset, uint64_t size_bytes,
                                       const nnd_shape* shape);
/* Each run writes the output to `memory`. With NULL, it goes back to the runner's own memory,
 * which grows to fit it. */
nnd_error* nnd_runner_set_output_memory(nnd_runner* runner, size_t index, const nnd_memory* memory,
                                        uint64_t offset, uint64_t size_bytes);
/* Blocks until the end, and advances the state. A timeout of 0 is none. */
nnd_error* nnd_runner_run(nnd_runner* runner, uint64_t timeout_ns);
/* Starts a run that begins once all of `fences` are readable; they stay the caller's. Unless `done`
 * is NULL, it is given a descriptor, to close, that becomes readable when the run has ended. */
nnd_error* nnd_runner_start(nnd_runner* runner, const int* fences, size_t fence_count,
                            uint64_t timeout_ns, int* done);
/* Blocks until the run that was last started has ended, and returns how. */
nnd_error* nnd_runner_wait(nnd_runner* runner);
/* From any thread: ends the run in progress, if there is one, with NND_CANCELLED. */
void nnd_runner_cancel(nnd_runner* runner);
/* Of the last run, which must have succeeded. The data is valid until the next run begins, or the
 * runner is freed. */
nnd_error* nnd_runner_output(const nnd_runner* runner, size_t index, nnd_array* array);
/* Makes the next run start from the model's initial state. */
nnd_error* nnd_runner_reset_state(nnd_runner* runner);
/* How many positions, such as tokens, a state that grows holds. */
nnd_error* nnd_runner_state_length(const nnd_runner* runner, uint64_t* length);
/* Forgets all but the first `length` of those. */
nnd_error* nnd_runner_truncate_state(nnd_runner* runner, uint64_t length);
/* Cancels a run that has been started, and waits for that. */
void nnd_runner_free(nnd_runner* runner);

/* NOLINTEND */

#ifdef __cplusplus
}
#endif

#endif /* NND_C_API_H */
