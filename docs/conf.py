"""The site: ``pip install -e ".[docs]"``, then ``sphinx-build -W docs OUT``. It needs no network.

The pages are plain Markdown. The modules in ``_extensions`` add what a repository cannot show, and
write their pages to ``generated``, which is not under version control.
"""

import sys
from importlib.resources import files
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent / "_extensions"))

project = html_title = "mtrlcvx"
extensions = ["myst_nb", "sphinx.ext.autodoc", "numpydoc", "mathml", "pages", "reference"]

myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 4
nb_execution_mode = "off"  # The notebooks keep their outputs, and the tests run them.
nb_merge_streams = True
nb_code_prompt_show, nb_code_prompt_hide = "Show the answer", "Hide the answer"

default_role = "py:obj"
autodoc_member_order = "bysource"
autodoc_typehints = "none"  # The docstrings give the types, in words.
numpydoc_show_class_members = False
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_math_renderer = "mathml"
html_show_copyright = html_copy_source = False
# Not every system has a font for mathematics. ziamath installs STIX Two Math.
html_static_path = ["_static", str(files("ziamath") / "fonts" / "STIXTwoMath-Regular.ttf")]
html_css_files = ["site.css"]
