"""One loading script per dataset. This directory is installed as `hf_lrc.dataset_scripts`."""
