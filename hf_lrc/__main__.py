"""The entry point for `python -m hf_lrc` and `torchrun -m hf_lrc`."""

from hf_lrc.cli import main

raise SystemExit(main())
