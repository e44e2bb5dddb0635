"""Train and test a model: `python train.py model=gmm_plp`, the same as `laughtorch train`."""

import sys

from laughtorch.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
