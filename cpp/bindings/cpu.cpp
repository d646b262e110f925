// What this machine offers. It needs no core, so the loader can ask before it imports one.
#include "cpu.hpp"

#include "runtime/cgroups.hpp"

#include <Python.h>

#include <array>

namespace {

/// Those that this CPU runs, best first.
PyObject* instruction_sets(PyObject* /*module*/, PyObject* /*unused*/) {
  switch (best_instruction_set()) {
  case 2:
    return Py_BuildValue("(sss)", "avx512", "avx2", "baseline");
  case 1:
    return Py_BuildValue("(ss)", "avx2", "baseline");
  default:
    return Py_BuildValue("(s)", "baseline");
  }
}

/// The cores and the bytes that the cgroups leave to this process.
PyObject* cgroup_limits(PyObject* /*module*/, PyObject* arguments) {
  const char* root = "";
  if (PyArg_ParseTuple(arguments, "|s", &root) == 0) {
    return nullptr;
  }
  try {
    const meanmap::Cgroups groups(root);
    return Py_BuildValue("(dd)", groups.cores(), groups.free_memory());
  } catch (const std::bad_alloc&) {
    return PyErr_NoMemory();
  }
}

} // namespace

PyMODINIT_FUNC PyInit_cpu() {
  static std::array methods{PyMethodDef{"instruction_sets", instruction_sets, METH_NOARGS, nullptr},
                            PyMethodDef{"cgroup_limits", cgroup_limits, METH_VARARGS, nullptr},
                            PyMethodDef{}};
  static PyModuleDef module{
      PyModuleDef_HEAD_INIT, "cpu", nullptr, 0, methods.data(), nullptr, nullptr, nullptr, nullptr};
  return PyModuleDef_Init(&module);
}
