// What a translated kernel needs besides CUDA's own functions. WGSL's functions have the names of naga's `MathFunction`
// and `RelationalFunction`. Those that work on each component take scalars, because the translation splits vectors.

#define INLINE __device__ __forceinline__

template <class T, int N> struct alignas(sizeof(T) * (N == 2 ? 2 : 4)) Vector { T at[N]; };
template <class T, int N> struct Array { T at[N]; };

template <class To, class From> INLINE To Bitcast(From from) {
    To to;
    memcpy(&to, &from, sizeof(To));
    return to;
}

template <class T> INLINE T Modulo(T a, T b) { return a % b; }
INLINE float Modulo(float a, float b) { return a - b * truncf(a / b); }

template <class T> INLINE T Abs(T x) { return abs(x); }
INLINE unsigned Abs(unsigned x) { return x; }
template <class T> INLINE T Min(T a, T b) { return min(a, b); }
template <class T> INLINE T Max(T a, T b) { return max(a, b); }
template <class T> INLINE T Clamp(T x, T low, T high) { return min(max(x, low), high); }
template <class T> INLINE T Sign(T x) { return T(x > 0) - T(x < 0); }

INLINE float Ceil(float x) { return ceilf(x); }
INLINE float Floor(float x) { return floorf(x); }
INLINE float Fract(float x) { return x - floorf(x); }
INLINE float Round(float x) { return rintf(x); }
INLINE float Trunc(float x) { return truncf(x); }
INLINE float Fma(float a, float b, float c) { return fmaf(a, b, c); }
INLINE float Mix(float a, float b, float share) { return a + (b - a) * share; }
INLINE float Sqrt(float x) { return sqrtf(x); }
INLINE float InverseSqrt(float x) { return rsqrtf(x); }
INLINE float Pow(float x, float power) { return powf(x, power); }
INLINE float Ldexp(float x, int power) { return ldexpf(x, power); }
INLINE float Exp(float x) { return expf(x); }
INLINE float Exp2(float x) { return exp2f(x); }
INLINE float Log(float x) { return logf(x); }
INLINE float Log2(float x) { return log2f(x); }
INLINE float Cos(float x) { return cosf(x); }
INLINE float Sin(float x) { return sinf(x); }
INLINE float Tan(float x) { return tanf(x); }
INLINE float Atan2(float y, float x) { return atan2f(y, x); }
INLINE float Cosh(float x) { return coshf(x); }
INLINE float Sinh(float x) { return sinhf(x); }
INLINE float Tanh(float x) { return tanhf(x); }

INLINE unsigned CountLeadingZeros(unsigned x) { return __clz(x); }
INLINE unsigned CountTrailingZeros(unsigned x) { return __clz(__brev(x)); }
INLINE unsigned CountOneBits(unsigned x) { return __popc(x); }
INLINE unsigned FirstLeadingBit(unsigned x) { return 31 - __clz(x); }
INLINE unsigned FirstTrailingBit(unsigned x) { return __ffs(x) - 1; }
INLINE unsigned ReverseBits(unsigned x) { return __brev(x); }

template <class T, int N> INLINE T Dot(Vector<T, N> a, Vector<T, N> b) {
    T sum = a.at[0] * b.at[0];
    for (int i = 1; i < N; i++) sum += a.at[i] * b.at[i];
    return sum;
}

template <int N> INLINE float Length(Vector<float, N> a) { return sqrtf(Dot(a, a)); }

template <int N> INLINE bool All(Vector<bool, N> a) {
    bool all = true;
    for (int i = 0; i < N; i++) all &= a.at[i];
    return all;
}

template <int N> INLINE bool Any(Vector<bool, N> a) {
    bool any = false;
    for (int i = 0; i < N; i++) any |= a.at[i];
    return any;
}
