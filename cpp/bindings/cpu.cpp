// The instruction sets that this CPU runs, best first. The loader asks before it imports a core.
#include <Python.h>

#include <array>

namespace {

PyObject* instruction_sets(PyObject* /*module*/, PyObject* /*unused*/) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
      __builtin_cpu_supports("bmi2")) {
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl")) {
      return Py_BuildValue("(sss)", "avx512", "avx2", "baseline");
    }
    return Py_BuildValue("(ss)", "avx2", "baseline");
  }
#endif
  return Py_BuildValue("(s)", "baseline");
}

} // namespace

PyMODINIT_FUNC PyInit_cpu() {
  static std::array methods{PyMethodDef{"instruction_sets", instruction_sets, METH_NOARGS, nullptr},
                            PyMethodDef{}};
  static PyModuleDef module{
      PyModuleDef_HEAD_INIT, "cpu", nullptr, 0, methods.data(), nullptr, nullptr, nullptr, nullptr};
  return PyModuleDef_Init(&module);
}
