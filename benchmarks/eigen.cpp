// Eigen's fixed-size determinant and inverse over a C-ordered stack, for benchmarks/eigen.py.
#include <Eigen/Core>
#include <Eigen/LU>

// Read by columns, each matrix is its transpose. That changes neither result, and is Eigen's default.
template <typename T, int N> using Matrix = Eigen::Matrix<T, N, N>;

template <typename T, int N> void det(const T *__restrict a, T *__restrict out, long count) {
    for (long i = 0; i < count; i++)
        out[i] = Eigen::Map<const Matrix<T, N>>(a + i * N * N).determinant();
}

template <typename T, int N> void inv(const T *__restrict a, T *__restrict out, long count) {
    for (long i = 0; i < count; i++)
        Eigen::Map<Matrix<T, N>>(out + i * N * N) =
            Eigen::Map<const Matrix<T, N>>(a + i * N * N).inverse();
}

#define EXPORT(FUNCTION, DTYPE, T, N)                                                              \
    extern "C" void FUNCTION##_##DTYPE##_##N(const T *a, T *out, long count) {                     \
        FUNCTION<T, N>(a, out, count);                                                             \
    }
#define EXPORT_SIZES(...) EXPORT(__VA_ARGS__, 2) EXPORT(__VA_ARGS__, 3) EXPORT(__VA_ARGS__, 4)

EXPORT_SIZES(det, float32, float)
EXPORT_SIZES(det, float64, double)
EXPORT_SIZES(inv, float32, float)
EXPORT_SIZES(inv, float64, double)
