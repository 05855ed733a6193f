// Float32 kernels over images of either layout. Each takes its buffers, then the number of
// work-items that have work, then the scalars that lowering.cc gives it. The host has checked that
// every index fits an int and lies within its buffer.

// PoCL compiles a kernel again for each work-group size, so there is only one.
#define KERNEL kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1))) void

// Unlike clamp, this keeps NaN.
float activate(float x, float low, float high) { return x < low ? low : (x > high ? high : x); }

// The coordinates of element `i` of a tensor whose last three dimensions are given.
int4 coordinates(int i, int d1, int d2, int d3) {
  return (int4)(i / d3 / d2 / d1, i / d3 / d2 % d1, i / d3 % d2, i % d3);
}

int offset(int4 at, int s0, int s1, int s2, int s3) {
  return at.s0 * s0 + at.s1 * s1 + at.s2 * s2 + at.s3 * s3;
}

// The elements of `a` are `step` apart.
float dot_product(global const float* a, int step, global const float* b, int count) {
  float8 sums = 0;
  int i = 0;
  for (; step == 1 && i + 8 <= count; i += 8) sums += vload8(0, a + i) * vload8(0, b + i);
  float sum = dot(sums.lo + sums.hi, (float4)1);
  for (; i < count; ++i) sum += a[i * step] * b[i];
  return sum;
}

#define WINDOW_PARAMETERS                                                                     \
  int in_h, int in_w, int in_c, int out_h, int out_w, int out_c, int nchw, int size_y,        \
      int stride_y, int dilation_y, int pad_y, int size_x, int stride_x, int dilation_x,      \
      int pad_x, float low, float high

// The (batch, y, x, channel) of output element `i`.
#define OUTPUT_AT(i) \
  (nchw ? coordinates(i, out_c, out_h, out_w).s0231 : coordinates(i, out_h, out_w, out_c))
// The distance between the channels of an input pixel.
#define CHANNEL_STEP (nchw ? in_h * in_w : 1)

// Runs its statement for each tap (ky, kx) of the window of output `at` that lies on the image.
// `pixel` is the offset of the input pixel under it.
#define FOR_EACH_TAP(at)                                                                      \
  for (int ky = 0, y = at.s1 * stride_y - pad_y; ky < size_y; ++ky, y += dilation_y)          \
    for (int kx = 0, x = at.s2 * stride_x - pad_x, pixel; kx < size_x; ++kx, x += dilation_x) \
      if (y >= 0 && y < in_h && x >= 0 && x < in_w &&                                         \
          (pixel = at.s0 * in_h * in_w * in_c + (y * in_w + x) * (nchw ? 1 : in_c), true))

// The filter is [out_c, size_y, size_x, in_c / groups].
KERNEL convolve(global const float* in, global const float* filter, global const float* bias,
                global float* out, int count, WINDOW_PARAMETERS, int groups) {
  const int i = get_global_id(0);
  if (i >= count) return;
  const int4 at = OUTPUT_AT(i);
  const int depth = in_c / groups;
  in += at.s3 / (out_c / groups) * depth * CHANNEL_STEP;
  filter += at.s3 * size_y * size_x * depth;
  float sum = 0;
  FOR_EACH_TAP(at) {
    sum += dot_product(in + pixel, CHANNEL_STEP, filter + (ky * size_x + kx) * depth, depth);
  }
  out[i] = activate(sum + bias[at.s3], low, high);
}

// The filter is [1, size_y, size_x, out_c].
KERNEL depthwise(global const float* in, global const float* filter, global const float* bias,
                 global float* out, int count, WINDOW_PARAMETERS) {
  const int i = get_global_id(0);
  if (i >= count) return;
  const int4 at = OUTPUT_AT(i);
  in += at.s3 / (out_c / in_c) * CHANNEL_STEP;
  float sum = 0;
  FOR_EACH_TAP(at) sum += in[pixel] * filter[(ky * size_x + kx) * out_c + at.s3];
  out[i] = activate(sum + bias[at.s3], low, high);
}

KERNEL pool(global const float* in, global float* out, int count, WINDOW_PARAMETERS, int average) {
  const int i = get_global_id(0);
  if (i >= count) return;
  const int4 at = OUTPUT_AT(i);
  in += at.s3 * CHANNEL_STEP;
  float sum = 0;
  float largest = -INFINITY;
  int taps = 0;
  FOR_EACH_TAP(at) {
    sum += in[pixel];
    largest = fmax(largest, in[pixel]);
    ++taps;
  }
  out[i] = activate(average ? sum / taps : largest, low, high);
}

// One work-item for each lane of a tensor seen as [outer, size, inner].
KERNEL mean(global const float* in, global float* out, int count, int size, int inner) {
  const int i = get_global_id(0);
  if (i >= count) return;
  in += i / inner * size * inner + i % inner;
  float sum = 0;
  for (int k = 0; k < size; ++k) sum += in[k * inner];
  out[i] = sum / size;
}

KERNEL softmax(global const float* in, global float* out, int count, int size, int inner,
               float beta) {
  const int i = get_global_id(0);
  if (i >= count) return;
  const int first = i / inner * size * inner + i % inner;
  const int end = first + size * inner;
  float largest = -INFINITY;
  for (int k = first; k < end; k += inner) largest = fmax(largest, in[k]);
  float sum = 0;
  for (int k = first; k < end; k += inner) sum += out[k] = exp((in[k] - largest) * beta);
  for (int k = first; k < end; k += inner) out[k] /= sum;
}

// `function` is a UnaryFunction of lowering.cc.
KERNEL unary(global const float* in, global float* out, int count, int function, float low,
             float high) {
  const int i = get_global_id(0);
  if (i >= count) return;
  float x = in[i];
  switch (function) {
    case 1: x = 1 / (1 + exp(-x)); break;
    case 2: x = tanh(x); break;
    case 3: x *= activate(x + 3, 0, 6) / 6; break;
  }
  out[i] = activate(x, low, high);
}

// `function` is a BinaryFunction of lowering.cc. A broadcast axis has stride 0.
KERNEL binary(global const float* a, global const float* b, global float* out, int count, int d1,
              int d2, int d3, int a0, int a1, int a2, int a3, int b0, int b1, int b2, int b3,
              int function, float low, float high) {
  const int i = get_global_id(0);
  if (i >= count) return;
  const int4 at = coordinates(i, d1, d2, d3);
  const float y = b[offset(at, b0, b1, b2, b3)];
  float x = a[offset(at, a0, a1, a2, a3)];
  switch (function) {
    case 0: x += y; break;
    case 1: x -= y; break;
    case 2: x *= y; break;
    case 3: x /= y; break;
    case 4: x = fmax(x, y); break;
    case 5: x = fmin(x, y); break;
    case 6: x = x < 0 ? x * y : x; break;
  }
  out[i] = activate(x, low, high);
}

// Copies a box of [count / (d1 * d2 * d3), d1, d2, d3] elements between two layouts.
KERNEL move(global const float* in, global float* out, int count, int d1, int d2, int d3, int i0,
            int i1, int i2, int i3, int o0, int o1, int o2, int o3, int first) {
  const int i = get_global_id(0);
  if (i >= count) return;
  const int4 at = coordinates(i, d1, d2, d3);
  out[first + offset(at, o0, o1, o2, o3)] = in[offset(at, i0, i1, i2, i3)];
}

KERNEL zero(global float* out, int count) {
  const int i = get_global_id(0);
  if (i < count) out[i] = 0;
}
