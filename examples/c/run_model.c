/* Runs a .tflite or .onnx file on zeros, and prints each output's name and shape.
 *
 *   cc run_model.c $(pkg-config --cflags --libs nnd) && ./a.out model.onnx */
#include <inttypes.h>
#include <nnd/c_api.h>
#include <stdio.h>
#include <stdlib.h>

static void check(nnd_error* error) {
  if (error == NULL) return;
  fprintf(stderr, "%s\n", nnd_error_message(error));
  nnd_error_free(error);
  exit(1);
}

static void set_zeros(nnd_runner* runner, size_t index, const nnd_port* port) {
  nnd_array array = {port->type, port->shape, NULL, nnd_element_bytes(port->type)};
  if (array.shape.rank == NND_OPEN) array.shape.rank = 0;
  for (int32_t axis = 0; axis < array.shape.rank; ++axis) {
    if (array.shape.dims[axis] == NND_OPEN) array.shape.dims[axis] = 1;
    array.size_bytes *= (size_t)array.shape.dims[axis];
  }
  void* const zeros = calloc(array.size_bytes + 1, 1);
  array.data = zeros;
  check(nnd_runner_set_input(runner, index, &array));
  free(zeros);
}

int main(int argc, char** argv) {
  if (argc != 2) {
    fprintf(stderr, "usage: %s MODEL\n", argv[0]);
    return 2;
  }
  nnd_model* model = NULL;
  nnd_runner* runner = NULL;
  nnd_port port;
  check(nnd_model_load(argv[1], NULL, &model));
  check(nnd_runner_create(model, &runner));
  for (size_t i = 0; i < nnd_model_input_count(model); ++i) {
    check(nnd_model_input(model, i, &port));
    set_zeros(runner, i, &port);
  }
  check(nnd_runner_run(runner, 0));
  for (size_t i = 0; i < nnd_model_output_count(model); ++i) {
    nnd_array output;
    check(nnd_model_output(model, i, &port));
    check(nnd_runner_output(runner, i, &output));
    printf("%s [", port.name);
    for (int32_t axis = 0; axis < output.shape.rank; ++axis) {
      printf("%s%" PRId64, axis == 0 ? "" : ", ", output.shape.dims[axis]);
    }
    printf("]\n");
  }
  nnd_runner_free(runner);
  nnd_model_free(model);
  return 0;
}
