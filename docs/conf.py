"""The manual's site, which `make docs` builds without a network."""

import inspect

import meanmap as mm

project = "meanmap"
release = mm.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.autosummary", "numpydoc"]
default_role = "py:obj"
templates_path = ["templates"]
exclude_patterns = ["templates"]
myst_heading_anchors = 3
smartquotes = False  # they would turn --flags into dashes

html_theme = "furo"
html_title = f"meanmap {release}"
html_show_copyright = False
html_static_path = ["static"]
html_css_files = ["manual.css"]

autodoc_typehints = "none"
numpydoc_show_class_members = False


def hide_private_constructors(app, what, name, value, options, signature, annotation):
    """Users build kernels, estimators and losses. Other classes are what functions return."""
    if what == "class":
        built = issubclass(value, mm.Kernel) or name.split(".")[1] in ("learn", "torch")
        return None if built else ("", None)
    return None


def skip_foreign_members(app, what, name, value, skip, options):
    """What scikit-learn and PyTorch give their subclasses is in their own manuals."""
    function = value.fget if isinstance(value, property) else getattr(value, "func", value)
    ours = inspect.isfunction(function) and function.__module__.startswith("meanmap")
    if name == "__call__":
        return not (ours and function.__doc__)
    return skip or not (ours and function.__doc__)


def setup(app):
    app.connect("autodoc-process-signature", hide_private_constructors, priority=400)
    app.connect("autodoc-skip-member", skip_foreign_members)
