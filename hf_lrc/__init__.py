"""Lexical relation classification. Importing this package registers its pipeline, datasets and metrics."""

import lazy_loader

from hf_lrc import registration

# __init__.pyi lists the exported names. Each is imported on first use, because most of them import PyTorch.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

registration.install_import_hooks()
