/*
 * One fully connected layer through the NNAPI C API: build it, compile it, and run it repeatedly.
 *
 *   cc dense.c -lneuralnetworks
 */
#include <android/NeuralNetworksExtensions.h>
#include <stdio.h>
#include <stdlib.h>

/* The library has already written the reason to stderr. */
static void check(int result) {
  if (result != ANEURALNETWORKS_NO_ERROR) exit(EXIT_FAILURE);
}

static void add_tensor(ANeuralNetworksModel* model, uint32_t rank, const uint32_t* dimensions) {
  const ANeuralNetworksOperandType type = {ANEURALNETWORKS_TENSOR_FLOAT32, rank, dimensions, 0, 0};
  check(ANeuralNetworksModel_addOperand(model, &type));
}

/* y = relu(weights * x + bias) */
static ANeuralNetworksModel* build_model(void) {
  static const float weights[2][3] = {{1, 2, 3}, {-1, 0, 1}};
  static const float bias[2] = {0.5F, -1};
  static const int32_t activation = ANEURALNETWORKS_FUSED_RELU;
  const ANeuralNetworksOperandType scalar = {ANEURALNETWORKS_INT32, 0, NULL, 0, 0};
  /* Operands are numbered in the order in which they are added. */
  enum { X, WEIGHTS, BIAS, ACTIVATION, Y };
  const uint32_t inputs[] = {X, WEIGHTS, BIAS, ACTIVATION};
  const uint32_t output = Y;

  ANeuralNetworksModel* model = NULL;
  check(ANeuralNetworksModel_create(&model));
  add_tensor(model, 2, (const uint32_t[]){1, 3});
  add_tensor(model, 2, (const uint32_t[]){2, 3});
  add_tensor(model, 1, (const uint32_t[]){2});
  check(ANeuralNetworksModel_addOperand(model, &scalar));
  add_tensor(model, 2, (const uint32_t[]){1, 2});
  check(ANeuralNetworksModel_setOperandValue(model, WEIGHTS, weights, sizeof weights));
  check(ANeuralNetworksModel_setOperandValue(model, BIAS, bias, sizeof bias));
  check(ANeuralNetworksModel_setOperandValue(model, ACTIVATION, &activation, sizeof activation));
  check(ANeuralNetworksModel_addOperation(model, ANEURALNETWORKS_FULLY_CONNECTED, 4, inputs, 1,
                                          &output));
  check(ANeuralNetworksModel_identifyInputsAndOutputs(model, 1, inputs, 1, &output));
  check(ANeuralNetworksModel_finish(model));
  return model;
}

int main(void) {
  ANeuralNetworksModel* model = build_model();
  ANeuralNetworksCompilation* compilation = NULL;
  check(ANeuralNetworksCompilation_create(model, &compilation));
  check(ANeuralNetworksCompilation_finish(compilation));

  float x[3] = {1, 1, 0};
  float y[2] = {0};
  ANeuralNetworksExecution* execution = NULL;
  check(ANeuralNetworksExecution_create(compilation, &execution));
  check(ANeuralNetworksExecution_setReusable(execution, true));
  check(ANeuralNetworksExecution_setInput(execution, 0, NULL, x, sizeof x));
  check(ANeuralNetworksExecution_setOutput(execution, 0, NULL, y, sizeof y));
  for (int run = 0; run < 3; ++run) {
    x[2] += 2; /* Each run reads the buffer again. */
    check(ANeuralNetworksExecution_compute(execution));
    printf("%g %g %g -> %g %g\n", x[0], x[1], x[2], y[0], y[1]);
  }

  ANeuralNetworksExecution_free(execution);
  ANeuralNetworksCompilation_free(compilation);
  ANeuralNetworksModel_free(model);
  return EXIT_SUCCESS;
}
