"""Tools for people who keep a vocabulary."""
