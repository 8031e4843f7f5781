"""The `hf-lrc` command line.

To keep `--help` fast, these modules import nothing heavy at the top level. The functions of `hf_lrc` are loaded on
first use.
"""

from hf_lrc.cli.entry_point import main

__all__ = ["main"]
