// A stand-in cuBLAS whose GEMM takes modelled time and computes nothing. It is compiled against the
// real header, and so checks the constants that the backend declares for itself.

#include <cublas_v2.h>

#include "tests/standins/cuda/runtime.h"

struct cublasContext {
  int device;
  cudaStream_t stream = nullptr;
};

using namespace weft::standin;

cublasStatus_t cublasCreate_v2(cublasHandle_t* handle) {
  *handle = new cublasContext{current_device()};
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasDestroy_v2(cublasHandle_t handle) {
  delete handle;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetStream_v2(cublasHandle_t handle, cudaStream_t streamId) {
  handle->stream = streamId;
  return streamId->device == handle->device ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_INVALID_VALUE;
}

cublasStatus_t cublasGemmEx(cublasHandle_t handle, cublasOperation_t transa,
                            cublasOperation_t transb, int m, int n, int k, const void* /*alpha*/,
                            const void* A, cudaDataType Atype, int lda, const void* B,
                            cudaDataType Btype, int ldb, const void* /*beta*/, void* C,
                            cudaDataType Ctype, int ldc, cublasComputeType_t computeType,
                            cublasGemmAlgo_t algo) {
  constexpr double kFlopsPerSecond = 500e12;
  const auto holds = [&](const void* matrix, cudaDataType type, size_t rows, size_t columns) {
    return type == CUDA_R_16F &&
           find_device_memory(matrix, 2 * rows * columns, handle->device) != nullptr;
  };
  if (transa != CUBLAS_OP_T || transb != CUBLAS_OP_N || computeType != CUBLAS_COMPUTE_32F ||
      algo != CUBLAS_GEMM_DEFAULT || !holds(A, Atype, lda, m) || !holds(B, Btype, ldb, n) ||
      !holds(C, Ctype, ldc, n)) {
    return CUBLAS_STATUS_NOT_SUPPORTED;
  }
  enqueue(handle->stream, [=, device = handle->device](double& clock, bool) {
    clock += 2.0 * m * n * k / kFlopsPerSecond / fault_of(device).share("slow-compute");
    return true;
  });
  return CUBLAS_STATUS_SUCCESS;
}
