"""Training pairs sampled from wordnets and vocabularies."""
