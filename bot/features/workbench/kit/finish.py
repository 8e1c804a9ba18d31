"""Run by the sandbox's own Python, in the folder of the downloaded libraries."""

import compileall
import py_compile
import shutil
from pathlib import Path

from fontTools.ttLib import TTCollection

for tests in [
    *Path("pandas").glob("tests"),
    *Path("numpy").rglob("tests"),
    *Path("matplotlib").glob("tests"),
]:
    shutil.rmtree(tests, ignore_errors=True)
# The folder is read-only in use, so bytecode could not be cached then.
compileall.compile_dir(".", quiet=2, invalidation_mode=py_compile.PycInvalidationMode.UNCHECKED_HASH)

for library in ("docx", "fpdf", "matplotlib.figure", "openpyxl", "pandas", "PIL.Image", "pptx"):
    __import__(library)

[collection] = Path().glob("noto*/**/*.ttc")
for font in TTCollection(collection, lazy=True):
    if font["name"].getBestFamilyName() == "Noto Sans CJK SC":  # it has Japanese too
        font.save("matplotlib/mpl-data/fonts/ttf/NotoSansCJK.otf")
collection.unlink()
