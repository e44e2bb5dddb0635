"""`python -m laughtorch`, which is also what `torchrun -m laughtorch` starts."""

import sys

from laughtorch.cli import main

if __name__ == "__main__":
    sys.exit(main())
