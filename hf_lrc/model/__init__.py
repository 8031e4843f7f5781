"""The config, processor and model classes, and the code that builds, runs, saves and loads them."""
