"""Downloads, loads, splits and generates datasets of labeled term pairs."""
