// Generates and compares a problem's data on the device. on_device.rs fills in the structures.
// This is CUDA, HIP and, given a few macros, C: threads share nothing, so tests run it on the host.

typedef unsigned long long word;
typedef struct { double re, im; } number;

enum action { WRITE, COMPARE, COUNT_CHANGED, ERASE, COUNT_STRAYS };
enum source { TABLE, POINTS, FREQUENCIES };
enum encoding { SINGLE, DOUBLE, F16, BF16, I8, U8, I16, U16 };
enum { MOST_AXES = 8 };

typedef struct {
  word source, length, levels;
  const number *entries; // The table, or a cascade's matrices.
  double junk;
} axis;

typedef struct {
  word rank, dimensions; // The axes come first, and then the loops.
  word lengths[2 * MOST_AXES], strides[2 * MOST_AXES];
  char *parts[2];
  word encoding;
  const number *dense;
  word real_items, fraction_mask;
  const number *filter_gains; // Of the output of a convolution.
  word filter_count, item_steps[MOST_AXES];
  axis axes[MOST_AXES];
  double gain, scale, error_unit;
  const double *weights; // Of the error of each output, if they differ.
} device_array;

typedef struct {
  double compared, squared_error, squared_norm, worst_squared_error, changed_inputs, stray_words;
  word checksum;
} findings;

static __device__ number make(double re, double im) {
  number result = {re, im};
  return result;
}

static __device__ number plus(number a, number b) { return make(a.re + b.re, a.im + b.im); }

// Fused explicitly, so that a value has the same bits wherever the compiler inlines this.
static __device__ number times(number a, number b) {
  return make(fma(a.re, b.re, -(a.im * b.im)), fma(a.re, b.im, a.im * b.re));
}

static __device__ word scramble(word key) {
  word bits = (key + 1) * 0x9e3779b97f4a7c15ull;
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9ull;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebull;
  return bits ^ (bits >> 31);
}

static __device__ double noise_part(word key, word fraction_mask) {
  word bits = scramble(key);
  double size = 0.5 + (double)(bits >> 12 & fraction_mask) / 9007199254740992.0;
  return (bits & 1) ? -size : size;
}

// exp(-2 pi i exponent / order), with the angle reduced in integers to an eighth of a turn.
static __device__ number unit_root(word exponent, word order) {
  word eighths = 8 * exponent;
  int quarter = (eighths > order) + (eighths > 3 * order) + (eighths > 5 * order) + (eighths > 7 * order);
  double sine, cosine;
  sincospi((double)(long long)(4 * exponent - quarter * order) / (double)(2 * order), &sine, &cosine);
  number root = (quarter & 1) ? make(-sine, -cosine) : make(cosine, -sine);
  return (quarter & 2) ? make(-root.re, -root.im) : root;
}

static __device__ number extend(const number *row, number ending_in_0, number ending_in_1) {
  return plus(times(row[0], ending_in_0), times(row[1], ending_in_1));
}

// signal.rs explains cascades.
static __device__ number frequency(const axis *of, word index) {
  number zero = make(0, 0), all_0 = make(1, 0), all_1 = zero, below_0 = zero, below_1 = zero;
  word exponent = index;
  for (word level = 0; level < of->levels; ++level) {
    const number *row_0 = of->entries + 4 * level, *row_1 = row_0 + 2;
    number root = unit_root(exponent, of->length), next_0 = extend(row_0, all_0, all_1);
    if ((of->length >> level) & 1) {
      below_1 = times(root, extend(row_1, below_0, below_1));
      below_0 = next_0;
    } else {
      below_0 = extend(row_0, below_0, below_1);
      below_1 = zero;
    }
    all_1 = times(root, extend(row_1, all_0, all_1));
    all_0 = next_0;
    exponent = 2 * exponent < of->length ? 2 * exponent : 2 * exponent - of->length;
  }
  int is_own_mirror = index == 0 || 2 * index == of->length;
  return plus(plus(below_0, below_1), make(0, is_own_mirror ? of->junk : 0));
}

static __device__ number factor(const axis *of, word index) {
  if (of->source == TABLE) return of->entries[index];
  if (of->source == FREQUENCIES) return frequency(of, index);
  number product = make(1, 0);
  for (word level = 0; level < of->levels; ++level) {
    word digit = (index >> level) & 1, previous = (2 * index >> level) & 1;
    product = times(product, of->entries[4 * level + 2 * digit + previous]);
  }
  return product;
}

// An f16 has the bits of a float that is 2^112 times smaller, with the exponent's top bits left out.
#define F16_SCALE 5192296858534827628530496329220096.0
typedef union { float value; unsigned bits; } single;

static __device__ double load(const device_array *of, int part, word address) {
  if (!of->parts[part]) return 0;
  if (of->encoding == DOUBLE) return ((double *)of->parts[part])[address];
  if (of->encoding == SINGLE) return ((float *)of->parts[part])[address];
  if (of->encoding == I8) return ((signed char *)of->parts[part])[address];
  if (of->encoding == U8) return ((unsigned char *)of->parts[part])[address];
  if (of->encoding == I16) return ((short *)of->parts[part])[address];
  unsigned half = ((unsigned short *)of->parts[part])[address];
  if (of->encoding == U16) return half;
  single wide;
  wide.bits = half << 16;
  if (of->encoding == BF16) return wide.value;
  int is_finite = (half & 0x7c00) != 0x7c00;
  wide.bits = is_finite ? (half & 0x8000) << 16 | (half & 0x7fff) << 13 : ~0u;
  return wide.value * F16_SCALE;
}

// A storage of 8 or 16 bits only gets values that it holds exactly.
static __device__ void store(const device_array *of, int part, word address, double value) {
  if (!of->parts[part]) return;
  single wide = {(float)(of->encoding == F16 ? value / F16_SCALE : value)};
  unsigned half = of->encoding == F16 ? (wide.bits >> 16 & 0x8000) | (wide.bits >> 13 & 0x7fff) : wide.bits >> 16;
  if (of->encoding == DOUBLE) ((double *)of->parts[part])[address] = value;
  else if (of->encoding == SINGLE) ((float *)of->parts[part])[address] = wide.value;
  else if (of->encoding == I8 || of->encoding == U8) ((unsigned char *)of->parts[part])[address] = (unsigned char)(int)value;
  else if (of->encoding == I16 || of->encoding == U16) ((unsigned short *)of->parts[part])[address] = (unsigned short)(int)value;
  else ((unsigned short *)of->parts[part])[address] = (unsigned short)half;
}

static __device__ void erase(const device_array *of, int part, word address) {
  if (!of->parts[part]) return;
  if (of->encoding == DOUBLE) ((word *)of->parts[part])[address] = ~0ull;
  else if (of->encoding == SINGLE) ((unsigned *)of->parts[part])[address] = ~0u;
  else if (of->encoding == I8 || of->encoding == U8) ((unsigned char *)of->parts[part])[address] = 0xff;
  else ((unsigned short *)of->parts[part])[address] = 0xffff;
}

static __device__ void visit(word action, const device_array *of, word element, findings *found) {
  word rest = element, address = 0, key = 0, filter = 0;
  number value = make(1, 0);
  for (word at = 0; at < of->dimensions; ++at) {
    if (at == of->rank) key = 2 * rest;
    word coordinate = rest;
    if (at + 1 < of->dimensions) coordinate = rest % of->lengths[at], rest /= of->lengths[at];
    address += coordinate * of->strides[at];
    if (at >= of->rank) filter += coordinate * of->item_steps[at - of->rank];
    if (at < of->rank && action != ERASE && !of->dense) value = times(value, factor(of->axes + at, coordinate));
  }
  number item = make(noise_part(key, of->fraction_mask), of->real_items ? 0 : noise_part(key + 1, of->fraction_mask));
  value = of->dense ? of->dense[element] : times(value, item);
  if (of->filter_gains) value = times(value, of->filter_gains[filter % of->filter_count]);
  if (!of->parts[1]) value.im = 0;

  int changed = 0;
  double squared_error = 0;
  for (int part = 0; part < 2; ++part) {
    double wanted = part ? value.im : value.re;
    if (action == WRITE) store(of, part, address, wanted);
    if (action == ERASE) erase(of, part, address);
    if (action == COUNT_CHANGED) changed |= load(of, part, address) != (of->encoding == DOUBLE ? wanted : (float)wanted);
    if (action == COMPARE) {
      union { double value; word bits; } output = {load(of, part, address)};
      found->checksum += scramble(output.bits ^ scramble(2 * address + part));
      double error = (output.value - wanted * (of->gain * of->scale)) * of->error_unit;
      double size = wanted * of->gain;
      if (of->weights) {
        double weight = of->weights[element];
        error = weight == 0 ? 0 : error * weight;
        size = part == 0 && weight != 0;
      }
      squared_error += error * error;
      found->squared_norm += size * size;
    }
  }
  found->compared += action == COMPARE;
  found->changed_inputs += changed;
  found->squared_error += squared_error;
  found->worst_squared_error = fmax(found->worst_squared_error, squared_error);
}

// The subject is a device_array with `count` elements, or for COUNT_STRAYS a buffer of 32-bit words.
#ifdef __cplusplus
extern "C"
#endif
__global__ void __launch_bounds__(256) fftune_kernel(word action, const void *subject, word count, findings *all) {
  word thread = (word)blockIdx.x * blockDim.x + threadIdx.x, threads = (word)gridDim.x * blockDim.x;
  findings found = all[thread];
  if (action == COUNT_STRAYS) {
    word strays = 0;
    for (word at = thread; at < count; at += threads) strays += ((const unsigned *)subject)[at] != ~0u;
    found.stray_words += (double)strays;
  } else {
    for (word at = thread; at < count; at += threads) visit(action, (const device_array *)subject, at, &found);
  }
  all[thread] = found;
}
