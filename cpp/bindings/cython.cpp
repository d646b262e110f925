// The functions behind `cimport meanmap`, as meanmap/_native/__init__.pxd declares them.
// Cython finds them in `__pyx_capi__`, and refuses at import any whose signature has changed.
#include "casters.hpp"
#include "meanmap/meanmap.hpp"

#include <array>
#include <cmath>

namespace meanmap::python {
namespace {

struct Matrix {
  const void* data;
  Py_ssize_t item_size;
  Py_ssize_t rows;
  Py_ssize_t cols;
  Py_ssize_t row_stride;
  Py_ssize_t col_stride;

  [[nodiscard]] bool single() const { return item_size == sizeof(float); }
};

/// A kernel as a Python object that can be read without the GIL.
struct Prepared {
  PyObject head;
  const Kernel* kernel;
  Index cols;
};

void destroy(PyObject* self) {
  PyTypeObject* type = Py_TYPE(self);
  delete reinterpret_cast<Prepared*>(self)->kernel;
  type->tp_free(self);
  Py_DECREF(type);
}

const Prepared& prepared(PyObject* kernel) {
  if (Py_TYPE(kernel)->tp_dealloc != destroy) {
    throw py::type_error("the kernel must come from meanmap.prepare");
  }
  return *reinterpret_cast<const Prepared*>(kernel);
}

Sample rows_for(const Prepared& kernel, const Matrix& x) {
  if (x.cols != kernel.cols) {
    throw py::value_error("the kernel was prepared for " + std::to_string(kernel.cols) +
                          " columns, but a sample has " + std::to_string(x.cols));
  }
  return meanmap::view(Dense{x.data, x.single() ? Scalar::f32 : Scalar::f64, x.rows, x.cols,
                             x.row_stride, x.col_stride});
}

double finite(double value) {
  if (!std::isfinite(value)) {
    throw std::overflow_error("the kernel overflows on these samples: rescale them or the kernel");
  }
  return value;
}

void set_python_error(const std::exception_ptr& failure) {
  try {
    std::rethrow_exception(failure);
  } catch (py::error_already_set& error) {
    error.restore();
  } catch (const py::builtin_exception& error) {
    error.set_error();
  } catch (const std::bad_alloc&) {
    PyErr_NoMemory();
  } catch (const std::overflow_error& error) {
    PyErr_SetString(PyExc_OverflowError, error.what());
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_ValueError, error.what());
  }
}

/// What call(control) returns, or -1 with a Python exception set.
template <class Call> double guarded(int threads, const Call& call) {
  try {
    return call(Control{threads, [](double) { with_gil(check_signals); }});
  } catch (const std::exception&) {
    with_gil([failure = std::current_exception()] { set_python_error(failure); });
    return -1;
  }
}

int gram_block(PyObject* handle, Matrix x, Matrix y, Matrix out, int threads) {
  return static_cast<int>(guarded(threads, [&](const Control& control) {
    const Prepared& k = prepared(handle);
    if (out.rows != x.rows || out.cols != y.rows) {
      throw py::value_error("out needs a row for each row of x, and a column for each row of y");
    }
    const auto fill = [&]<class T>(T) {
      const std::span values(static_cast<T*>(const_cast<void*>(out.data)), out.rows * out.cols);
      const Sample columns = rows_for(k, y);
      gram(*k.kernel, rows_for(k, x), &columns, values, control);
      std::ranges::for_each(values, finite);
    };
    out.single() ? fill(float{}) : fill(double{});
    return 0;
  }));
}

double mmd2_value(PyObject* handle, Matrix x, Matrix y, int unbiased, int threads) {
  return guarded(threads, [&](const Control& control) {
    const Prepared& k = prepared(handle);
    MmdOptions options;
    options.estimator =
        unbiased != 0 ? MmdOptions::Estimator::unbiased : MmdOptions::Estimator::biased;
    options.precision = precision(x.single());
    return finite(mmd2(*k.kernel, rows_for(k, x), rows_for(k, y), options, control));
  });
}

double hsic_value(PyObject* x_handle, PyObject* y_handle, Matrix x, Matrix y, int unbiased,
                  int threads) {
  return guarded(threads, [&](const Control& control) {
    const Prepared& k = prepared(x_handle);
    const Prepared& l = prepared(y_handle);
    if (unbiased != 0 && x.rows < 4) {
      throw py::value_error("the unbiased estimator needs at least four rows");
    }
    const Hsic result =
        hsic(*k.kernel, *l.kernel, rows_for(k, x), rows_for(l, y), precision(x.single()), control);
    return finite(unbiased != 0 ? result.unbiased : result.biased);
  });
}

py::object owned(PyObject* made) {
  if (made == nullptr) {
    throw py::error_already_set();
  }
  return py::reinterpret_steal<py::object>(made);
}

template <class Function> py::capsule exported(Function* function, const char* signature) {
  return py::capsule(reinterpret_cast<void*>(function), signature);
}

} // namespace

void bind_cython(py::module_& module) {
  static std::array slots{PyType_Slot{Py_tp_dealloc, reinterpret_cast<void*>(destroy)},
                          PyType_Slot{}};
  static PyType_Spec spec{"meanmap.PreparedKernel", sizeof(Prepared), 0,
                          Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots.data()};
  module.def("prepare", [type = owned(PyType_FromSpec(&spec))](const Kernel& kernel, Index cols) {
    py::object handle = owned(PyType_GenericAlloc(reinterpret_cast<PyTypeObject*>(type.ptr()), 0));
    auto* fields = reinterpret_cast<Prepared*>(handle.ptr());
    fields->kernel = new Kernel(kernel);
    fields->cols = cols;
    return handle;
  });

  const py::dict functions;
  functions["gram"] =
      exported(gram_block, "int (PyObject *, meanmap_matrix, meanmap_matrix, meanmap_matrix, int)");
  functions["mmd2"] =
      exported(mmd2_value, "double (PyObject *, meanmap_matrix, meanmap_matrix, int, int)");
  functions["hsic"] = exported(
      hsic_value, "double (PyObject *, PyObject *, meanmap_matrix, meanmap_matrix, int, int)");
  module.attr("__pyx_capi__") = functions;
}

} // namespace meanmap::python
