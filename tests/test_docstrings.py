"""The exported names document their arguments, their result and their use."""

import doctest
import inspect
import re

import pytest

import hf_lrc

EXPORTED_NAMES = [name for name in hf_lrc.__all__ if callable(getattr(hf_lrc, name))]
FUNCTION_NAMES = [name for name in EXPORTED_NAMES if inspect.isfunction(getattr(hf_lrc, name))]


@pytest.mark.parametrize("name", FUNCTION_NAMES)
def test_docstring_describes_every_parameter_and_the_result(name):
    function = getattr(hf_lrc, name)
    docstring = inspect.getdoc(function)
    arguments_section = docstring.partition("Args:\n")[2].partition("\n\n")[0]
    documented_names = re.findall(r"^    \**(\w+):", arguments_section, re.MULTILINE)
    assert documented_names == list(inspect.signature(function).parameters)
    assert "\nReturns:\n" in docstring and "\nRaises:\n" in docstring


@pytest.mark.parametrize("name", EXPORTED_NAMES)
def test_docstring_has_example_that_compiles(name):
    examples = doctest.DocTestParser().get_examples(getattr(hf_lrc, name).__doc__)
    assert examples
    for example in examples:
        compile(example.source, name, "exec")
