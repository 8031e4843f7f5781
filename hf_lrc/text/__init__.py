"""Text processing that does not depend on a model."""
