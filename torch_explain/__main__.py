import sys

from torch_explain.cli import main

sys.exit(main())
