"""The settings of the manual's site, which `make docs` builds."""

import dasklinalg

project = "dasklinalg"
release = dasklinalg.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
default_role = "py:obj"
myst_heading_anchors = 3
autodoc_typehints = "none"
napoleon_google_docstring = False
napoleon_use_rtype = False
html_theme = "furo"
html_show_copyright = False
